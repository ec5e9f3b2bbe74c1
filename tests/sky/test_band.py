import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from polarsky import Band, InputError
from polarsky.sky.emission import modified_blackbody, rayleigh_jeans_to_cmb
from polarsky.sky.units import microkelvin_per_unit
from polarsky.sphere.harmonics import gaussian_beam


def lopsided(centre):
    ghz = centre * np.linspace(0.8, 1.25, 400)
    return ghz, np.exp(-(((ghz / centre - 1) / 0.13) ** 4)) * (2 + np.sin(40 * ghz / centre))


@given(st.floats(20, 800))
def test_five_frequencies_integrate_dust_as_the_whole_table_does(centre):
    ghz, response = lopsided(centre)
    band = Band(centre, 30, 5, bandpass=(ghz, response))
    dust = np.trapezoid(response * ghz**2 * modified_blackbody(ghz, 353, 1.6, 20), ghz)
    expected = dust / np.trapezoid(response * ghz**2 / rayleigh_jeans_to_cmb(ghz), ghz)
    nodes = band.passband[0]
    found = band.cmb_weights @ (modified_blackbody(nodes, 353, 1.6, 20) * rayleigh_jeans_to_cmb(nodes))
    assert found == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("unit", ["uK_RJ", "MJy/sr"])
def test_units_go_through_the_bandpass_as_in_pysm(unit):
    pysm3 = pytest.importorskip("pysm3")
    ghz, response = lopsided(280)
    expected = pysm3.bandpass_unit_conversion(
        ghz * pysm3.units.GHz, response, pysm3.units.uK_CMB, pysm3.units.Unit(unit)
    )
    found = microkelvin_per_unit(unit, None, *Band(280, 30, 5, bandpass=(ghz, response)).passband)
    assert found == pytest.approx(expected.value, rel=1e-4)


def test_a_top_hat_is_its_table():
    table = Band(100, 30, 5, bandpass=(np.linspace(88, 112, 500), np.ones(500)))
    assert np.array(Band(100, 30, 5, bandwidth_ghz=24).passband) == pytest.approx(np.array(table.passband), rel=1e-3)


def test_a_sparse_table_of_a_gaussian_beam_is_that_beam_even_past_its_end():
    ell = np.arange(0, 201, 20)
    assert Band(100, 0, 5, beam=(ell, gaussian_beam(40, 200)[ell])).window(300) == pytest.approx(
        gaussian_beam(40, 300), rel=1e-5
    )


@pytest.mark.parametrize(
    ("key", "table", "message"),
    [
        ("bandpass", (lopsided(100)[0] * 1e9, lopsided(100)[1]), "first column in GHz"),
        ("bandpass", lopsided(100)[::-1], "GHz"),
        ("bandpass", (lopsided(100)[0], 10 * np.log10(lopsided(100)[1] / 3)), "decibels"),
        ("bandpass", (*lopsided(100), lopsided(100)[1]), "has 3 columns"),
        ("beam", (np.linspace(0, 3, 50), np.linspace(1, 0, 50)), "not a profile"),
        ("beam", 100 * gaussian_beam(30, 200), "starts near 1"),
    ],
)
def test_a_table_that_would_be_misread_is_refused(key, table, message):
    with pytest.raises(InputError, match=f"{key}: .*{message}"):
        Band(100, 30, 5, **{key: table})
