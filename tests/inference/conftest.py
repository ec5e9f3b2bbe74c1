import numpy as np
import pytest

from polarsky.inference.bandpowers import EDGES
from polarsky.inference.calibration import Calibration
from polarsky.inference.estimate import Estimate
from polarsky.sky.cmb import cmb_power
from polarsky.sphere.cells import CELLS
from polarsky.sphere.harmonics import random_alm
from polarsky.sphere.needlets import needlet_family

LMAX, BANDS = 143, len(EDGES) - 1
NEEDLETS = needlet_family((3, 7, 13, 23, 40, 70, 120), LMAX)


@pytest.fixture
def ideal_estimate(rng):
    """Makes the CMB plus white errors of 1.5e-6 uK^2, a third of which are called residual."""

    def make(r):
        unit, even = np.full(LMAX + 1, 1e-3), np.ones((len(NEEDLETS), *CELLS.shape))
        e, b = random_alm(cmb_power(r, 1, LMAX) + 1.5 * unit**2 * (np.arange(LMAX + 1) > 1), rng)
        return Estimate(e, b, even, even / 2, NEEDLETS, unit)

    return make


@pytest.fixture
def no_doubt():
    no_symptoms = np.zeros((2, 2, 0)), np.zeros((0, BANDS))
    return Calibration(
        np.zeros(BANDS), np.zeros((2, BANDS)), *no_symptoms, 1e-12 * np.eye(BANDS), np.ones(BANDS), np.array(0.1)
    )
