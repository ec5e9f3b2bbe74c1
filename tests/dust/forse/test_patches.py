import numpy as np
import pytest

from polarsky.dust.forse import patches, scaling
from polarsky.sphere.harmonics import beam_at, gauss_grid, unit_vectors


def test_174_patches_give_the_sky_back():
    def sky(colatitude, longitude):
        return np.sin(unit_vectors(colatitude, longitude) @ [9, 5, -7])

    tiles, grid = patches.sky_tiles(), gauss_grid(90)
    sums = np.zeros((2, *grid.shape))
    for tile in tiles:
        colatitude, east = tile.angles()
        where, piece = patches.tapered_on_grid(sky(colatitude, tile.longitude + east)[None], tile, grid)
        sums[:, *where] += piece
    assert len(tiles) == 174
    assert np.abs(sums[0] / sums[1] - sky(grid.colatitude, grid.longitude)).max() < 1e-3


def test_49_sub_patches_give_the_patch_back(rng):
    image = rng.standard_normal((1280, 1280), np.float32)
    assert patches.divide(image).shape == (49, 320, 320)
    assert np.allclose(patches.compose(patches.divide(image)), image, atol=1e-5)


def test_enlarging_adds_a_beam_of_16_arcmin():
    point = np.zeros((320, 320))
    point[160, 160] = 1
    profile, arcmin = patches.enlarged(point).sum(axis=0), (np.arange(1280) - 641.5) * 3.75 / 4
    assert np.sqrt(8 * np.log(2) * np.average(arcmin**2, weights=profile)) == pytest.approx(16, rel=0.02)


def test_the_small_scales_multiply_the_large_and_have_the_power_asked_for(rng):
    large = np.tile(np.linspace(-1, 3, 321, dtype=np.float32)[:320], (320, 1))
    fluctuation = 5 + rng.standard_normal((320, 320), np.float32)
    small = scaling.multiplied(large, fluctuation, patches.PIXEL, lambda ell: 2.0 * ((ell > 300) & (ell < 900)))
    assert np.abs(small[:, 80]).max() < 1e-4 * small.std()
    assert np.std(small[:, 100:] / large[:, 100:]) ** 2 * np.average(large[0] ** 2, weights=np.hanning(320) ** 2) == (
        pytest.approx(2 * (900**2 - 300**2) / (4 * np.pi), rel=0.06)
    )


def test_the_fitted_amplitude_is_unbiased(rng):
    def shape(ell):
        return np.maximum(ell, 1) ** -2.42 * beam_at(120, ell) ** 2

    ell = np.hypot(*np.meshgrid(*[2 * np.pi * np.fft.fftfreq(320, patches.PIXEL)] * 2))
    images = (
        np.fft.ifft2(np.fft.fft2(rng.standard_normal((80, 320, 320))) * np.sqrt(3 * shape(ell))).real / patches.PIXEL
    )
    assert np.mean([scaling.fit_amplitude(image, patches.PIXEL, shape) for image in images]) == pytest.approx(
        3, rel=0.08
    )
