from dataclasses import replace

import healpy as hp
import numpy as np
import pytest

from polarsky import InputError, SkyMap
from polarsky.sky.emission import rayleigh_jeans_to_cmb
from polarsky.sky.instrument import PRESETS
from polarsky.workflows.band_maps import band_harmonics, match_band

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


def test_order_ordering_and_unit_change_nothing(sky):
    def in_nested_kelvin_rj(band):
        factor = 1e-6 / rayleigh_jeans_to_cmb(band.frequency_ghz)
        fields = {name: factor * hp.reorder(values, r2n=True) for name, values in band.fields.items()}
        return replace(band, fields=fields, nested=True, unit=None, frame=None)

    found = band_harmonics(map(in_nested_kelvin_rj, sky.maps[::-1]), EIGHT, unit="K_RJ")
    assert np.allclose(found.alms, band_harmonics(sky.maps, EIGHT).alms, rtol=0, atol=1e-10)


def with_holes(band, value):
    return replace(band, fields={name: np.where(np.arange(len(q)) < 50, value, q) for name, q in band.fields.items()})


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda band: with_holes(band, np.nan), "50 pixels"),
        (lambda band: with_holes(band, np.float32(hp.UNSEEN)), "50 pixels"),
        (lambda band: with_holes(band, 0), "50 pixels"),
        (lambda band: replace(band, fwhm_arcmin=120), "FWHM is 120"),
        (lambda band: replace(band, frame="ecliptic"), "says ecliptic but .* says galactic"),
        (lambda band: replace(band, fields={"Q": np.ones(48), "U": np.ones(48)}), "Nside 2 "),
    ],
)
def test_a_map_that_would_be_misread_is_refused(sky, spoil, message):
    with pytest.raises(InputError, match=f"band_040GHz.*{message}"):
        band_harmonics([spoil(sky.maps[0]), *sky.maps[1:]], EIGHT)
