import multiprocessing

import pytest

from polarsky.threads import in_parallel, thread_count, together


def test_outcomes_keep_their_order_and_nested_calls_take_one_thread():
    assert in_parallel(lambda n: in_parallel(lambda m: n * m * thread_count(), range(3)), range(9)) == [
        [0, n, 2 * n] for n in range(9)
    ]


@pytest.mark.parametrize("jobs", [(int, lambda: 1 / 0), (lambda: 1 / 0, int)])
def test_an_error_in_any_job_reaches_the_caller(jobs):
    with pytest.raises(ZeroDivisionError):
        together(*jobs)


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_process_does_not_wait_for_its_parents_threads():
    in_parallel(abs, range(-9, 0))
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(in_parallel, (abs, [-1, -2])).get(timeout=30) == [1, 2]
