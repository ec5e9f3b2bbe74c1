"""The one Monte Carlo runner. Tasks carry their own seeds, so where they run changes no result."""

import logging
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from functools import partial
from multiprocessing import get_context
from pathlib import Path

from tqdm import tqdm

from polarsky.errors import InputError
from polarsky.threads import one_thread

type Workers = int | str
"""A number of local processes, or a Dask scheduler's address or scheduler file."""

_log = logging.getLogger(__name__)
_RESTARTS, _CONNECT_SECONDS = 3, 10


def run_tasks[Task, Outcome](
    work: Callable[[Task], Outcome], tasks: Sequence[Task], label: str, workers: Workers = 1
) -> Iterator[Outcome]:
    """Yield `work(task)` in order, under a progress bar. A task whose worker dies is run again.

    With more than one worker, each task has one thread, and `work` must be importable.
    """
    if isinstance(workers, str):
        outcomes = _on_dask(partial(_on_one_thread, work), tasks, workers)
    elif min(workers, len(tasks)) > 1:
        outcomes = _on_processes(partial(_on_one_thread, work), tasks, workers)
    else:
        outcomes = map(work, tasks)
    yield from tqdm(outcomes, label, len(tasks), unit="task", delay=2)


def _on_processes[Task, Outcome](
    work: Callable[[Task], Outcome], tasks: Sequence[Task], workers: int
) -> Iterator[Outcome]:
    done = 0
    for _ in range(_RESTARTS + 1):
        pool = ProcessPoolExecutor(workers, mp_context=get_context("spawn"))
        try:
            for outcome in pool.map(work, tasks[done:]):
                done += 1
                yield outcome
            return
        except BrokenProcessPool:
            _log.warning("a worker died; starting the unfinished tasks again")
        finally:
            pool.shutdown(cancel_futures=True)
    raise InputError("the workers keep dying, most likely for lack of memory; give fewer --workers")


def _on_dask[Task, Outcome](
    work: Callable[[Task], Outcome], tasks: Sequence[Task], scheduler: str
) -> Iterator[Outcome]:
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise InputError("a scheduler needs Dask; install polarsky[dask], here and on the workers") from error
    where = {"scheduler_file" if Path(scheduler).is_file() else "address": scheduler}
    try:
        client = Client(**where, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {scheduler}; give its address, as tcp://host:8786") from error
    with client:
        if not client.scheduler_info()["workers"]:
            _log.info("waiting for workers to join %s", scheduler)
        futures = client.map(work, tasks, pure=False)[::-1]
        try:
            while futures:
                yield futures.pop().result()
        except KilledWorker as error:
            raise InputError("the workers keep dying, most likely for lack of memory; give each more") from error


def _on_one_thread[Task, Outcome](work: Callable[[Task], Outcome], task: Task) -> Outcome:
    with one_thread():
        return work(task)
