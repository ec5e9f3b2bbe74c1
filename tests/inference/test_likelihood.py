from dataclasses import replace

import numpy as np
import pytest

from polarsky.inference.bandpowers import EDGES, measure_bandpowers, weighted_window
from polarsky.inference.bump_likelihood import bump_likelihood
from polarsky.inference.calibration import calibrate
from polarsky.inference.measurement import measure
from polarsky.inference.posterior import LensingPrior, map_posterior
from polarsky.sky.cmb import lensing_bb, tensor_bb
from polarsky.sphere.harmonics import analyze, degrees, spectrum, synthesize
from polarsky.sphere.masks import MASK_GRID

FULL_SKY = np.ones(MASK_GRID.size)
CUT_SKY = np.clip((np.abs(MASK_GRID.directions[:, 2]) - 0.3) / 0.15, 0, 1)


def exact_full_sky(estimate, lmax):
    """The product of chi-squared distributions that a full sky has."""
    ell, observed = np.arange(2, lmax + 1), spectrum(estimate.b)[2 : lmax + 1]

    def log_likelihood(r, a_lens):
        power = r[..., None] * tensor_bb(lmax)[2:] + a_lens[..., None] * lensing_bb(lmax)[2:] + 1.5e-6
        return -(observed / power + np.log(power)) @ (ell + 0.5)

    return log_likelihood


@pytest.mark.parametrize("r", [0, 0.01])
def test_the_bump_is_the_exact_likelihood_on_a_full_sky(r, ideal_estimate, no_doubt):
    estimate, grid = ideal_estimate(r), np.linspace(0, 0.03, 30)
    stated = measure_bandpowers(estimate, window := weighted_window(estimate, FULL_SKY))
    found = bump_likelihood(estimate, window, calibrate(stated, no_doubt, estimate.symptoms), 1.0)(grid)
    expected = exact_full_sky(estimate, 12)(grid, np.array(1.0))
    assert found - found.max() == pytest.approx(expected - expected.max(), rel=1e-3, abs=0.01)


@pytest.mark.parametrize("r", [0, 0.003, 0.05])
def test_the_posterior_is_the_exact_one_on_a_full_sky(r, ideal_estimate, no_doubt):
    estimate = ideal_estimate(r)
    found = measure(estimate, FULL_SKY, EDGES, no_doubt, LensingPrior()).posterior
    expected = map_posterior(exact_full_sky(estimate, 128), LensingPrior())
    for ours, exact in ((found.r, expected.r), (found.a_lens, expected.a_lens)):
        assert vars(ours) == pytest.approx(vars(exact), abs=0.15 * (exact.high68 - exact.low68))


def test_intervals_cover_on_a_cut_sky(ideal_estimate, no_doubt):
    found = [measure(ideal_estimate(0.005), CUT_SKY, EDGES, no_doubt, LensingPrior()).posterior.r for _ in range(24)]
    pulls = np.array([(r.best - 0.005) / (r.high68 - r.low68) * 2 for r in found])
    assert abs(pulls.mean()) < 0.6
    assert 0.6 < pulls.std() < 1.4


def failed(estimate, calibration):
    return {
        check.name
        for check in measure(estimate, CUT_SKY, EDGES, calibration, LensingPrior()).checks
        if not check.passed
    }


def test_each_check_catches_its_fault(ideal_estimate, no_doubt):
    sound, ell = ideal_estimate(0), degrees(143)
    assert failed(sound, no_doubt) == set()
    assert "polarization_angle" in failed(replace(sound, b=sound.b + np.radians(2) * sound.e), no_doubt)
    assert "e_modes" in failed(replace(sound, e=sound.e * 1.2), no_doubt)
    assert "spectrum_fit" in failed(replace(sound, b=sound.b * np.where(ell > 90, 1.2, 1)), no_doubt)
    assert "scales_agree" in failed(replace(sound, b=sound.b * np.where(ell < 6, 10, 1)), no_doubt)
    north = synthesize(ideal_estimate(0.1).b, MASK_GRID) * np.clip(5 * MASK_GRID.directions[:, 2], 0, 1)
    assert "zones_agree" in failed(replace(sound, b=sound.b + analyze(north, MASK_GRID, 143) / 2), no_doubt)
    assert "familiar_sky" in failed(replace(sound, residual=3 * sound.residual), no_doubt)
