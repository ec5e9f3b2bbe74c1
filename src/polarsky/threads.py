"""How many threads the libraries use."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

import ducc0
from threadpoolctl import ThreadpoolController

Task = TypeVar("Task")
Outcome = TypeVar("Outcome")
_TURN = threading.Lock()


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
    return ducc0.misc.thread_pool_size()


def in_parallel(work: Callable[[Task], Outcome], tasks: Iterable[Task]) -> list[Outcome]:
    """For work that spends its time in NumPy or ducc0, which let other threads run."""
    with ThreadPoolExecutor(thread_count()) as pool:
        return list(pool.map(work, tasks))


@cache
def _libraries() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  It brings a BLAS of its own, which must be loaded to be found.

    return ThreadpoolController()
