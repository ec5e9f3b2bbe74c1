"""Random streams that depend on what they are for, and never on the order of the work."""

import numpy as np

from polarsky.errors import InputError


def stream(seed: int, purpose: str, index: int = 0) -> np.random.Generator:
    """The generator for the `index`-th use of `purpose` under `seed`."""
    if seed < 0:
        raise InputError(f"the seed is {seed}; give a whole number of 0 or more")
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(index, *purpose.encode())))
