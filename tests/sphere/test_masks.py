import healpy as hp
import numpy as np
import pytest

from polarsky import InputError, SkyMap
from polarsky.sphere.frames import rotation
from polarsky.sphere.harmonics import healpix_grid
from polarsky.sphere.masks import MASK_GRID, faintest_skies, resample_mask

HEIGHT = np.abs(MASK_GRID.directions[:, 2])


@pytest.mark.parametrize("nside", [16, 64, 256])
def test_resampling_matches_healpy(nside, rng):
    weights = rng.random(12 * nside**2)
    nested = SkyMap({"MASK": hp.reorder(weights, r2n=True)}, nested=True)
    assert resample_mask(nested, "galactic") == pytest.approx(hp.ud_grade(weights, 64))


def test_a_mask_is_turned_into_the_frame_asked_for():
    height = np.abs(healpix_grid(128).directions @ rotation("equatorial", "galactic")[2])
    assert resample_mask(SkyMap({"MASK": height}, frame="equatorial"), "galactic") == pytest.approx(HEIGHT, abs=0.01)


def test_a_map_that_is_no_mask_is_refused():
    with pytest.raises(InputError, match="from 0 to 1"):
        resample_mask(SkyMap({"HITS": np.arange(48.0)}), "galactic")


def test_the_faintest_sky_is_tapered_inwards():
    (mask,) = faintest_skies(1 / (HEIGHT + 0.1), [0.7])
    assert not mask[HEIGHT < 0.29].any()
    assert mask[HEIGHT > 0.5] == pytest.approx(1, abs=0.01)
