"""The CMB's polarization for any r and A_lens, from stored CAMB spectra."""

from functools import cache
from importlib.resources import files

import numpy as np

from polarsky.errors import InputError
from polarsky.sphere.harmonics import Array


def cmb_power(r: float, a_lens: float, lmax: int) -> Array:
    """EE and BB in uK^2, with shape (2, lmax + 1). A_lens scales the lensing B-modes."""
    for name, value in (("r", r), ("A_lens", a_lens)):
        if not 0 <= value < np.inf:
            raise InputError(f"{name} is {value}; give a number of 0 or more")
    lensed, tensor = _templates()[..., : lmax + 1]
    return np.asarray(lensed * [[1], [a_lens]] + r * tensor)


def tensor_bb(lmax: int) -> Array:
    """The BB of primordial gravitational waves with r = 1."""
    return cmb_power(1, 0, lmax)[1]


def lensing_bb(lmax: int) -> Array:
    """The BB of lensing with A_lens = 1."""
    return cmb_power(0, 1, lmax)[1]


@cache
def _templates() -> Array:
    with files("polarsky").joinpath("data/cmb_templates.csv").open() as table:
        return np.loadtxt(table, delimiter=",").T[1:].reshape(2, 2, -1)
