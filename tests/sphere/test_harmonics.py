import healpy as hp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from polarsky.sphere import harmonics as sh


def random_eb(lmax, rng):
    return sh.random_alm(np.tile(np.arange(lmax + 1) > 1, (2, 1)) * 1.0, rng)


def test_synthesis_and_analysis_match_healpy(rng):
    scalar, eb, grid = sh.random_alm(np.ones(41), rng), random_eb(40, rng), sh.healpix_grid(16)
    expected = hp.alm2map([scalar, *eb], 16)
    assert sh.synthesize(scalar, grid) == pytest.approx(expected[0], abs=1e-10)
    assert sh.synthesize(eb, grid, spin=2) == pytest.approx(expected[1:], abs=1e-10)
    analysed = hp.map2alm(expected, lmax=40, iter=2)
    assert sh.analyze(expected[1:], grid, 40, spin=2, iterations=2) == pytest.approx(analysed[1:], abs=1e-10)


def test_spectra_beams_and_directions_match_healpy(rng):
    first, second = random_eb(30, rng)
    assert sh.spectrum(first, second) == pytest.approx(hp.alm2cl(first, second))
    assert sh.gaussian_beam(70, 200) == pytest.approx(hp.gauss_beam(np.radians(70 / 60), 200))
    assert pytest.approx(np.array(hp.pix2vec(4, np.arange(192)))) == sh.healpix_grid(4).directions.T


def test_e_modes_alone_give_no_b(rng):
    eb, grid = random_eb(128, rng) * [[1], [0]], sh.healpix_grid(128)
    ee, bb = sh.spectrum(sh.analyze(sh.synthesize(eb, grid, spin=2), grid, 191, spin=2, iterations=3))
    assert bb.max() < 1e-9 * ee[2:129].min()


@given(st.integers(2, 24), st.integers(0, 2**32))
def test_a_gauss_grid_is_exact(lmax, seed):
    eb, grid = random_eb(lmax, np.random.default_rng(seed)), sh.gauss_grid(lmax + 1)
    assert sh.analyze(sh.synthesize(eb, grid, spin=2), grid, lmax, spin=2) == pytest.approx(eb, abs=1e-10)


@given(st.integers(2, 20), st.integers(2, 20))
def test_resize_matches_healpy(old, new):
    alm = sh.random_alm(np.ones(old + 1), np.random.default_rng(old))
    assert np.array_equal(sh.resize(alm, new), hp.resize_alm(alm, old, old, new, new))


def test_random_fields_have_the_power_asked_for(rng):
    power = np.linspace(1, 5, 9)
    assert sh.spectrum(sh.random_alm(np.tile(power, (8000, 1)), rng)).mean(axis=0) == pytest.approx(power, rel=0.05)
