import numpy as np
import pytest

from polarsky.sky.galaxy import random_galaxy
from polarsky.sphere.harmonics import gauss_grid, synthesize

GHZ, GRID = np.array([30.0, 80, 353]), gauss_grid(64)


def galaxy(seed):
    return random_galaxy(GHZ, 63, np.random.default_rng(seed)).alms


def test_each_seed_has_its_own_sky():
    assert np.array_equal(galaxy(1), galaxy(1))
    assert np.linalg.norm(galaxy(1) - galaxy(2)) > 0.3 * np.linalg.norm(galaxy(1))


@pytest.mark.parametrize("seed", range(8))
def test_it_has_a_bright_plane_and_a_foreground_minimum(seed):
    polarized = np.hypot(*synthesize(galaxy(seed), GRID, spin=2).swapaxes(0, 1))
    height = np.abs(np.cos(GRID.colatitude))
    low, middle, high = np.median(polarized[:, height > 0.5], axis=1)
    assert low > 3 * middle < high
    assert 0.1 < middle < 3
    assert np.median(polarized[2, height < 0.1]) > 2 * high


def test_calm_skies_keep_closer_to_one_law():
    def departure(dust):
        """Of the map at 220 GHz from a multiple of that at 353 GHz."""
        low, high = dust.alms.reshape(2, -1)
        return np.linalg.norm(low - high * np.vdot(high, low).real / np.vdot(high, high)) / np.linalg.norm(low)

    skies = [random_galaxy(np.array([220.0, 353]), 31, np.random.default_rng(seed)) for seed in range(60)]
    calm, others = ([departure(sky) for sky in skies if ("calm" in sky.traits) == wanted] for wanted in (True, False))
    assert np.median(calm) < 0.7 * np.median(others)
