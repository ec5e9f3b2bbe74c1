import numpy as np
import pytest

from polarsky.inference.bandpowers import EDGES, Window, band_edges
from polarsky.sky.cmb import cmb_power
from polarsky.sphere.cells import CELLS
from polarsky.sphere.harmonics import random_alm
from polarsky.sphere.masks import MASK_GRID
from polarsky.sphere.survey import Survey


def test_band_powers_on_a_cut_sky_have_the_predicted_mean_and_scatter(rng):
    x, _, z = MASK_GRID.directions.T
    window = Window(np.clip((np.abs(z) - 0.3 - 0.1 * x) / 0.15, 0, 1), np.linspace(1, 0.6, 144), EDGES, Survey())
    power = cmb_power(0.01, 1, 143)[1]
    measured, expected = window.power(window.weigh(random_alm(np.tile(power, (300, 1)), rng))), window.responses @ power
    deviation = expected * np.sqrt(2 / window.modes(expected, np.zeros((1, *CELLS.shape)), np.zeros((1, 144))))
    assert np.all(np.abs(measured.mean(axis=0) - expected) < 3.5 * deviation / np.sqrt(300))
    assert (measured.std(axis=0) / deviation)[3:] == pytest.approx(0.95, abs=0.15)


def test_bands_span_the_multipoles_asked_for_and_never_split_the_bump():
    assert band_edges(2, 128).tolist() == EDGES.tolist()
    assert band_edges(5, 128)[:2].tolist() == [13, 20]
    assert band_edges(40, 300)[[0, 1, -2, -1]].tolist() == [40, 56, 242, 301]
