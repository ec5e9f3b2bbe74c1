"""Run PyTorch on many small images at once."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import ducc0
import torch

Outcome = TypeVar("Outcome")


def thread_count() -> int:
    return ducc0.misc.thread_pool_size()


def on_threads(work: Callable[..., Outcome], *arguments: Iterable[Any]) -> Iterator[Outcome]:
    """Like `map`. One thread to a task is faster, and makes the result the same for any number of threads."""
    threads = torch.get_num_threads()
    pool = ThreadPoolExecutor(thread_count(), initializer=torch.set_num_threads, initargs=(1,))
    try:
        yield from pool.map(work, *arguments)
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)
