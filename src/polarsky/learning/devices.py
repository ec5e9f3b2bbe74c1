"""Where the networks run."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from polarsky.errors import InputError


def check_device(device: str) -> torch.device:
    try:
        return torch.ones(1, device=device).cpu().to(device).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise InputError(f"PyTorch cannot use the device {device!r} here; give cpu, or one that it can") from error


@contextmanager
def full_precision() -> Iterator[None]:
    """By default a GPU's convolutions keep ten bits, which will do for training but not for a result."""
    with torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
        yield
