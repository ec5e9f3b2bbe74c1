import numpy as np
import pytest

from polarsky.sky.cmb import cmb_power
from polarsky.sphere.gaps import Purifier, filled
from polarsky.sphere.harmonics import analyze, fade, healpix_grid, random_alm, scale, spectrum, synthesize
from polarsky.sphere.masks import MASK_GRID, inward_taper

GRID, LMAX = healpix_grid(128), 179


def test_a_fill_keeps_the_data_and_follows_them_into_small_holes(rng):
    smooth = GRID.directions.T[:2] + 2
    holes = (rng.random(GRID.size) < 0.02) | (GRID.directions[:, 2] > 0.2)
    found = filled(np.where(holes, np.nan, smooth), holes)
    assert np.array_equal(found[:, ~holes], smooth[:, ~holes])
    assert np.abs(found - smooth)[:, GRID.directions[:, 2] < 0.19].max() < 0.01
    assert smooth.min() <= found.min() < found.max() <= smooth.max()


@pytest.mark.parametrize("observed", [lambda x, z: x > 0.8, lambda x, z: z < -0.8, lambda x, z: np.abs(z) > 0.25])
def test_e_modes_stay_out_of_b_and_b_modes_stay_in(observed, rng):
    sky, holes = random_alm(cmb_power(0, 1, 300), rng), ~observed(*GRID.directions.T[::2])
    parts = [
        analyze(filled(synthesize(sky * part, GRID, 2), holes), GRID, LMAX, 2) for part in ([[1], [0]], [[0], [1]])
    ]
    mask = inward_taper(1.0 * observed(*MASK_GRID.directions.T[::2]), 420)

    def bands(b):
        maps = synthesize(scale(b, fade(128, 144, 300)), MASK_GRID) * mask
        return np.add.reduceat(spectrum(analyze(maps, MASK_GRID, 128)), [30, 45, 70, 100])

    leaked, kept = (bands(alm[1]) / bands(sky[1]) for alm in Purifier(1.0 * holes[None], LMAX)(np.array(parts)))
    assert bands(parts[0][1])[0] > 0.1 * bands(sky[1])[0]
    assert leaked.max() < 0.01
    assert 0.93 < kept.min() < kept.max() < 1.01


def test_purification_is_linear_so_foregrounds_still_cancel(rng):
    first, second = random_alm(np.ones((2, 2, LMAX + 1)), rng).astype(np.complex64)
    found = Purifier(1.0 * (GRID.directions[None, :, 0] < 0.5), LMAX)(np.array([first, second, 3 * first - second]))
    assert spectrum(3 * found[0] - found[1] - found[2])[:, :144].max() < 1e-8 * spectrum(found[2]).max()
