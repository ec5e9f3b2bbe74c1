"""The one Monte Carlo runner. Tasks carry their own seeds, so the number of workers changes no result."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import TypeVar

from threadpoolctl import threadpool_limits
from tqdm import tqdm

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")


def run_tasks(
    work: Callable[[Task], Outcome], tasks: Sequence[Task], label: str, workers: int = 1
) -> Iterator[Outcome]:
    """Yield `work(task)` in order, under a progress bar. More than one worker needs a picklable `work`."""
    bar = {"desc": label, "total": len(tasks), "unit": "sky", "delay": 2}
    if min(workers, len(tasks)) <= 1:
        yield from tqdm((_on_one_thread(work, task) for task in tasks), **bar)
        return
    pool = ProcessPoolExecutor(workers, mp_context=get_context("spawn"))
    try:
        yield from tqdm(pool.map(_on_one_thread, [work] * len(tasks), tasks), **bar)
    finally:
        pool.shutdown(cancel_futures=True)


def _on_one_thread(work: Callable[[Task], Outcome], task: Task) -> Outcome:
    with threadpool_limits(1):
        return work(task)
