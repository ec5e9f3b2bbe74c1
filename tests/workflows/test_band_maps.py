from dataclasses import replace

import healpy as hp
import numpy as np
import pytest

from polarsky import Band, InputError, Instrument, SkyMap, clean
from polarsky.sky.emission import rayleigh_jeans_to_cmb
from polarsky.sky.presets import PRESETS
from polarsky.sphere.harmonics import analyze, gaussian_beam, healpix_grid, scale, spectrum, synthesize
from polarsky.sphere.pixel_window import pixel_window
from polarsky.workflows.band_headers import list_maps
from polarsky.workflows.band_maps import band_harmonics
from polarsky.workflows.band_matching import match_band
from polarsky.workflows.band_reading import Reading

EIGHT = PRESETS["litebird-8"]


def named(name, frequency=None):
    return SkyMap({"Q": np.ones(12)}, frequency_ghz=frequency, name=name)


@pytest.mark.parametrize(
    ("name", "frequency", "expected"),
    [
        ("run_100/band_040GHz.fits", None, 40),
        ("seed100_78.0 ghz_nside128.fits", None, 78),
        ("litebird_195_v2.fits.gz", None, 195),
        ("sky.100GHz.fits", None, 100),
        ("band_040GHz.fits", 402.0, 402),
    ],
)
def test_a_band_is_matched_by_the_header_and_else_by_the_name(name, frequency, expected):
    assert match_band(named(name, frequency), EIGHT).frequency_ghz == expected


@pytest.mark.parametrize(("name", "frequency"), [("sim_100_140.fits", None), ("map.fits", None), ("100.fits", 119.0)])
def test_a_band_is_never_guessed(name, frequency):
    with pytest.raises(InputError, match=f"{name}: .* set FREQ"):
        match_band(named(name, frequency), EIGHT)


def test_arrays_at_one_frequency_are_told_apart_by_name_or_beam_and_never_guessed():
    arrays = Instrument("two", (Band(100, 30, 5, "LFT"), Band(100, 38, 9, "MFT")))
    assert match_band(named("sim_mft_100.fits"), arrays).name == "MFT"
    assert match_band(replace(named("100.fits"), fwhm_arcmin=30), arrays).name == "LFT"
    assert (
        match_band(named("100_MF-2.fits"), Instrument("", (Band(100, 9, 5, "MF"), Band(100, 9, 7, "MF-2")))).name
        == "MF-2"
    )
    with pytest.raises(InputError, match=r"array's name in the file's name \(LFT, MFT\)"):
        match_band(named("100.fits"), arrays)


def read(maps, instrument=EIGHT, **reading):
    return band_harmonics(list_maps([maps], instrument, Reading(**reading)))


@pytest.fixture(scope="module")
def tidy(sky):
    return read(sky.maps)


def over_noise(found, tidy):
    """The power of the difference in each band's B-modes over that of its noise, from l = 2 to 128."""
    return np.mean((spectrum(found.alms[0, :, 1] - tidy.alms[0, :, 1]) / tidy.noise.T)[:, 2:129], axis=1)


def test_order_ordering_and_unit_change_nothing(sky, tidy):
    def in_nested_kelvin_rj(band):
        factor = 1e-6 / rayleigh_jeans_to_cmb(band.frequency_ghz)
        fields = {name: factor * hp.reorder(values, r2n=True) for name, values in band.fields.items()}
        return replace(band, fields=fields, nested=True, unit=None, frame=None)

    assert np.allclose(read(map(in_nested_kelvin_rj, sky.maps[::-1]), unit="K_RJ").alms, tidy.alms, rtol=0, atol=1e-10)


def redrawn(band, nside=128, window=1.0, **changes):
    alm = analyze(np.array([band["Q"], band["U"]]), healpix_grid(128), 191, spin=2, iterations=3)
    q, u = synthesize(
        scale(alm, window * pixel_window(nside, 191) / pixel_window(128, 191)), healpix_grid(nside), spin=2
    )
    return replace(band, fields={"Q": q, "U": u}, **changes)


def test_each_band_may_have_its_own_nside(sky, tidy):
    maps = [redrawn(band, nside) for band, nside in zip(sky.maps, (64, 128, 256, 512, 128, 128, 192, 256), strict=True)]
    assert over_noise(read(maps), tidy).max() < 0.01


@pytest.mark.parametrize("stated", [True, False])
def test_maps_at_a_common_beam_read_as_those_at_their_own(sky, tidy, stated):
    windows = gaussian_beam(80, 191) / EIGHT.beams(191)
    maps = [
        redrawn(band, window=w, fwhm_arcmin=80 if stated else None) for band, w in zip(sky.maps, windows, strict=True)
    ]
    found = read(maps, common_fwhm_arcmin=None if stated else 80)
    assert over_noise(found, tidy).max() < 0.01
    assert np.array_equal(found.noise, tidy.noise)


def test_a_preset_goes_on_with_the_bands_that_have_maps_and_an_own_instrument_does_not(sky, tidy, caplog):
    assert np.array_equal(read(sky.maps, PRESETS["litebird"]).alms, tidy.alms)
    assert "no map for 50, 60, 68, 89, 119, 166, 235 GHz" in caplog.text
    with pytest.raises(InputError, match="no map for 40 GHz"):
        read(sky.maps[1:], replace(EIGHT, name="mine"))


def with_holes(band, holes, value=np.nan):
    return replace(band, fields={name: np.where(holes, value, q) for name, q in band.fields.items()})


def tapered(band, width):
    taper = np.sin(np.pi / 2 * np.clip((healpix_grid(128).directions[:, 0] - 0.6) / width, 0, 1)) ** 2
    return replace(band, fields={name: q * taper for name, q in band.fields.items()})


@pytest.mark.parametrize("value", [np.nan, np.float32(hp.UNSEEN), 0])
def test_scattered_dead_pixels_hardly_change_the_result(sky, results, rng, value):
    off_plane = np.abs(healpix_grid(128).directions[:, 2]) > 0.3
    maps = [with_holes(band, off_plane & (rng.random(len(off_plane)) < 0.002), value) for band in sky.maps]
    found, tidy = clean(maps, EIGHT, results["nilc"].mask, "nilc").b_map, results["nilc"].b_map
    assert np.std(((found["B"] - tidy["B"]) / tidy["SIGMA_TOTAL"])[results["nilc"].mask["MASK"] > 0.5]) < 0.2


def test_a_gap_in_one_band_is_cut_from_all(sky):
    plane = np.abs(healpix_grid(128).directions[:, 2]) < 0.2
    found = read([with_holes(sky.maps[0], plane), *sky.maps[1:]])
    assert over_noise(found, read([with_holes(band, plane) for band in sky.maps])).max() < 0.02
    assert found.survey.missing.mean() == pytest.approx(0.2, abs=0.01)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda band: with_holes(band, True), "every pixel is UNSEEN"),
        (lambda band: with_holes(band, np.arange(12 * 128**2) % 9 == 0), "scattered holes"),
        (lambda band: replace(band, frame=None), "says nothing but .* says galactic"),
        (lambda band: tapered(band, 0.04), "as if tapered"),
        (lambda band: tapered(band, 0.3), "as if tapered"),
        (lambda band: replace(band, fwhm_arcmin=120), "FWHM is 120"),
        (lambda band: replace(band, frame="ecliptic"), "says ecliptic but .* says galactic"),
        (lambda band: replace(band, fields={"Q": np.ones(48), "U": np.ones(48)}), "Nside 2 "),
    ],
)
def test_a_map_that_would_be_misread_is_refused(sky, spoil, message):
    with pytest.raises(InputError, match=f"band_040GHz.*{message}"):
        read([spoil(sky.maps[0]), *sky.maps[1:]])
