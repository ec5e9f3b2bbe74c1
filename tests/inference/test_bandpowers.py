import numpy as np
import pytest

from polarsky.inference.bandpowers import Window
from polarsky.sky.cmb import cmb_power
from polarsky.sphere.harmonics import random_alm
from polarsky.sphere.masks import MASK_GRID


def test_band_powers_on_a_cut_sky_have_the_predicted_mean_and_scatter(rng):
    x, _, z = MASK_GRID.directions.T
    window = Window(np.clip((np.abs(z) - 0.3 - 0.1 * x) / 0.15, 0, 1), np.linspace(1, 0.6, 144))
    power = cmb_power(0.01, 1, 143)[1]
    measured, expected = window.power(window.weigh(random_alm(np.tile(power, (300, 1)), rng))), window.responses @ power
    deviation = expected * np.sqrt(2 / window.modes)
    assert np.all(np.abs(measured.mean(axis=0) - expected) < 3.5 * deviation / np.sqrt(300))
    assert (measured.std(axis=0) / deviation)[3:] == pytest.approx(0.95, abs=0.15)
