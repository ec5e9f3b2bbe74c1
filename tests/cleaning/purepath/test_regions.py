import healpy as hp
import numpy as np

from polarsky.cleaning.purepath.regions import LMAX, from_regions, region_pixels, to_regions
from polarsky.sphere.harmonics import random_alm


def test_the_regions_hold_every_pixel_once():
    assert region_pixels().shape == (4, 32, 96)
    assert np.array_equal(np.sort(region_pixels(), axis=None), np.arange(12 * 32**2))


def test_neighbours_in_a_region_are_neighbours_on_the_sky():
    for region in (*region_pixels(), *region_pixels().swapaxes(1, 2)):
        around = hp.get_all_neighbours(32, region[:, :-1].ravel())
        assert (around == region[:, 1:].ravel()).any(axis=0).all()


def test_the_images_are_the_map_at_1_83_degrees_and_give_it_back(rng):
    alm = random_alm(1.0 * (np.arange(LMAX + 1) > 1), rng)
    expected = hp.alm2map(alm.copy(), 32, fwhm=np.radians(1.83))
    assert np.allclose(to_regions(alm), expected[region_pixels()], atol=1e-4)
    assert np.abs(from_regions(to_regions(alm)) - alm).max() < 0.01
