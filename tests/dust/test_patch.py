import numpy as np
import pytest
from astropy.io import fits
from astropy.wcs import WCS
from scipy.ndimage import gaussian_filter

from polarsky import InputError, grow_dust_patch
from polarsky.sphere.harmonics import unit_vectors


@pytest.fixture(scope="module")
def patch(blurred):
    return grow_dust_patch(blurred, 12, longitude=200, latitude=55, side=20, seed=1)


def test_a_patch_blurs_to_the_input_where_its_header_says_that_it_is(blurred, patch, tmp_path):
    patch.write(tmp_path / "patch.fits")
    image, header = fits.getdata(tmp_path / "patch.fits", "I_STOKES", header=True)
    longitude, latitude = np.radians(WCS(header).pixel_to_world_values(*np.indices(image.shape)[::-1]))
    colatitude, east = patch.tile.angles()
    directions = unit_vectors(np.pi / 2 - latitude, longitude)
    assert np.allclose(directions, unit_vectors(colatitude, patch.tile.longitude + east))
    smooth = gaussian_filter(image.astype(float), np.sqrt(80**2 - 12**2) / 2.355 / 3.75)
    assert np.std((smooth / blurred["I"][blurred.pixels_at(directions)] - 1)[30:-30, 30:-30]) < 0.06


def test_a_patch_has_the_full_skys_polarized_spectra(patch, grown):
    size = patch.tile.shape[0]
    waves, taper = 2 * np.pi * np.fft.fftfreq(size, patch.tile.pixel), np.outer(*[np.hanning(size)] * 2)
    waves = waves[:, None] + 1j * waves
    band = (np.abs(waves) > 200) & (np.abs(waves) < 500)
    eb = np.fft.ifft2(
        np.fft.fft2((patch.fields["Q"] + 1j * patch.fields["U"]) * taper) * band * np.exp(-2j * np.angle(waves))
    )
    t = np.fft.ifft2(np.fft.fft2(patch.fields["I"] * taper) * band).real
    assert eb.imag.var() / eb.real.var() == pytest.approx(0.53, abs=0.17)
    assert np.corrcoef(t.ravel(), eb.real.ravel())[0, 1] == pytest.approx(0.4, abs=0.2)

    colatitude, east = patch.tile.angles()
    pixels = grown.pixels_at(unit_vectors(colatitude, patch.tile.longitude + east))
    theirs = np.abs(np.fft.fft2(grown["Q"][pixels] * taper)[band]) ** 2
    ours = np.abs(np.fft.fft2(gaussian_filter(patch.fields["Q"], 16 / 2.355 / 3.75) * taper)[band]) ** 2
    assert ours.sum() / theirs.sum() == pytest.approx(1, abs=0.35)


def test_a_patch_at_the_pole_is_seeded_and_physical(blurred):
    first, again, other = (grow_dust_patch(blurred, 12, 0, 90, 4, seed).fields for seed in (1, 1, 2))
    assert np.array_equal(first["U"], again["U"]) and not np.allclose(first["U"], other["U"], rtol=0.01)
    assert np.all(np.hypot(first["Q"], first["U"]) < first["I"])


def test_one_seed_gives_each_place_a_texture_of_its_own(blurred):
    images = (np.log(grow_dust_patch(blurred, 20, *place, 10).fields["I"]) for place in ((200, 45), (30, -60)))
    assert abs(np.corrcoef([(image - gaussian_filter(image, 3)).ravel() for image in images])[0, 1]) < 0.15


def test_a_patch_too_large_to_be_flat_is_refused(blurred):
    with pytest.raises(InputError, match="to 30 degrees"):
        grow_dust_patch(blurred, 12, 0, 0, 60)


def test_cropping_the_canvas_for_the_finest_octaves_keeps_the_coarser_ones(blurred):
    wide, fine = (grow_dust_patch(blurred, fwhm, 200, 55, 4, seed=1) for fwhm in (12, 3))
    half = len(wide.fields["I"]) // 2 - 8
    for field, image in wide.fields.items():
        smoothed = gaussian_filter(fine.fields[field], np.sqrt(12**2 - 3**2) / 2.355 / (3.75 / 4))
        steps = np.arange(-half, half + 1)
        expected = image[np.ix_(*[len(image) // 2 + steps] * 2)]
        found = smoothed[np.ix_(*[len(smoothed) // 2 + 4 * steps] * 2)]
        assert np.std(found - expected) < 0.1 * np.std(expected - gaussian_filter(expected, 9))


def test_a_device_that_is_not_there_is_refused(blurred):
    with pytest.raises(InputError, match="cannot use the device 'cuda:99'"):
        grow_dust_patch(blurred, 12, 0, 0, 5, device="cuda:99")
