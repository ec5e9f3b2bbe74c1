"""Run PyTorch on many small images at once."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import torch

from polarsky.threads import thread_count


def on_threads[Outcome](work: Callable[..., Outcome], *arguments: Iterable[Any]) -> Iterator[Outcome]:
    """Like `map`. One thread to a task is faster, and makes the result the same for any number of threads."""
    threads = torch.get_num_threads()
    pool = ThreadPoolExecutor(thread_count(), initializer=torch.set_num_threads, initargs=(1,))
    try:
        yield from pool.map(work, *arguments)
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(threads)
