"""How many threads the libraries use."""

import operator
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any

import ducc0
from threadpoolctl import ThreadpoolController

_TURN = threading.Lock()
_SHARING = ContextVar("sharing", default=False)
_HELPERS = ThreadPoolExecutor(thread_name_prefix="polarsky")


@contextmanager
def one_thread() -> Iterator[None]:
    """For a task in a worker process. PyTorch's seed belongs to the process, so its tasks take turns."""
    with _TURN:
        os.environ["OMP_NUM_THREADS"] = "1"  # For PyTorch, if it is yet to be imported.
        ducc0.misc.resize_thread_pool(1)
        with ThreadpoolController().limit(limits=1):
            yield


@contextmanager
def serial_blas() -> Iterator[None]:
    """For small matrices, where threads that wait for work only slow the transforms."""
    with _libraries().limit(limits=1, user_api="blas"):
        yield


def thread_count() -> int:
    """That the caller may use: one, inside `in_parallel`."""
    return 1 if _SHARING.get() else ducc0.misc.thread_pool_size()


def in_parallel[Task, Outcome](work: Callable[[Task], Outcome], tasks: Iterable[Task]) -> list[Outcome]:
    """For work that spends its time in NumPy or ducc0, which let other threads run."""
    waiting = deque(enumerate(tasks))
    outcomes: list[Any] = [None] * len(waiting)

    def drain() -> None:
        sharing = _SHARING.set(True)
        try:
            while task := _next_of(waiting):
                outcomes[task[0]] = work(task[1])
        finally:
            waiting.clear()  # After an error, the other threads stop too.
            _SHARING.reset(sharing)

    helpers = [_HELPERS.submit(drain) for _ in range(min(thread_count(), len(waiting)) - 1)]
    # The caller works too and waits for no helper that has not started, so this survives a fork.
    drain()
    for helper in helpers:
        if not helper.cancel():
            helper.result()
    return outcomes


def _next_of[Task](waiting: deque[Task]) -> Task | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None


def together(*jobs: Callable[[], Any]) -> list[Any]:
    """As `in_parallel`, for unlike jobs."""
    return in_parallel(operator.call, jobs)


@cache
def _libraries() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  It brings a BLAS of its own, which must be loaded to be found.

    return ThreadpoolController()
