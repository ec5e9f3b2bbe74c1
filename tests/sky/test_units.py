import pytest
from astropy import units
from hypothesis import given
from hypothesis import strategies as st

from polarsky import InputError
from polarsky.sky.emission import CMB_KELVIN
from polarsky.sky.units import microkelvin_per_unit


@given(st.floats(10, 900))
def test_conversions_match_astropy(ghz):
    to_cmb = units.thermodynamic_temperature(ghz * units.GHz, CMB_KELVIN * units.K)
    intensity = (1 * units.mK).to(units.MJy / units.sr, units.brightness_temperature(ghz * units.GHz))
    expected = intensity.to_value(units.uK, to_cmb)
    assert microkelvin_per_unit("mK_RJ", None, ghz) == pytest.approx(expected)
    assert microkelvin_per_unit("mJy/sr", None, ghz) * intensity.value == pytest.approx(expected / 1e9)
    assert microkelvin_per_unit("MJy/sr", None, ghz) * intensity.value == pytest.approx(expected)


@pytest.mark.parametrize(
    ("unit", "fallback", "factor"),
    [
        ("K_CMB", None, 1e6),
        ("Kcmb", None, 1e6),
        ("mK,thermodynamic", None, 1e3),
        ("µK_CMB", "uK_CMB", 1),
        ("mK", "mK_CMB", 1e3),
        ("unknown", "uK_CMB", 1),
        (None, "K_CMB", 1e6),
    ],
)
def test_spellings(unit, fallback, factor):
    assert microkelvin_per_unit(unit, fallback, 100) == factor


@pytest.mark.parametrize(
    ("unit", "fallback", "message"),
    [
        (None, None, "no unit; pass --unit"),
        ("furlong", None, "unknown unit"),
        ("K", None, "--unit K_CMB or K_RJ"),
        ("K_CMB", "uK_CMB", "was given"),
        ("mK", "K_CMB", "was given"),
        (None, "uK", "not a full one"),
    ],
)
def test_a_unit_is_never_guessed(unit, fallback, message):
    with pytest.raises(InputError, match=message):
        microkelvin_per_unit(unit, fallback, 100)
