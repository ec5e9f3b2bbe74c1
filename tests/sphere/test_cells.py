import numpy as np
import pytest

from polarsky.sphere.cells import CELLS, blur, pool, sampler, spread
from polarsky.sphere.harmonics import gauss_grid, healpix_grid


def test_blur_is_the_weighted_mean_over_the_sphere(rng):
    cells = rng.standard_normal(CELLS.shape)
    angles = np.degrees(np.arccos(np.clip(CELLS.directions @ CELLS.directions[9, 50], -1, 1)))
    weights = np.exp(-(angles**2) / (2 * 20**2)) * CELLS.area
    assert blur(cells, 20)[9, 50] == pytest.approx(np.average(cells, weights=weights))


def test_a_hole_leaves_a_cell_out_of_its_own_mean():
    spike = np.zeros(CELLS.shape)
    spike[16, 3] = 1
    blurred = blur(spike, 30, hole_degrees=8)
    assert abs(blurred[16, 3]) < 1e-9 * blurred[16, 6]


def test_a_smooth_map_survives_each_resampling():
    axis, fine, points = np.array([0.5, -0.7, 0.4]), gauss_grid(80), healpix_grid(8).directions
    assert spread(CELLS.directions @ axis, fine) == pytest.approx(fine.directions @ axis, abs=0.05)
    assert pool(fine.directions @ axis, fine) == pytest.approx(CELLS.directions @ axis, abs=0.02)
    assert sampler(points) @ (CELLS.directions @ axis).ravel() == pytest.approx(points @ axis, abs=0.01)
