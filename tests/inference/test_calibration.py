import numpy as np
import pytest

from polarsky.inference.bandpowers import Bandpowers
from polarsky.inference.calibration import Trial, calibrate, fit_calibration

ONES, MODES = np.ones(11), np.geomspace(40, 4000, 11)
STATED = Bandpowers(ONES, ONES, ONES, ONES, 20 * ONES, MODES, 0.6, None)
MEAN_RESIDUAL = 1.5 * 20 * np.exp(0.3**2 / 2)


def trials(rng, count, symptom_count, slope):
    """The residual is 1.5 times the stated one, scatters by 0.3, and grows with the first symptom."""
    for _ in range(count):
        fraction, residual = rng.uniform(0.4, 0.9), rng.lognormal(3, 0.5) * ONES
        cmb, loss, symptoms = 2 * ONES, 0.03 / fraction, rng.standard_normal(symptom_count)
        error = (1 + 1.5 * residual * rng.lognormal(slope * symptoms[:1].sum(), 0.3)) * rng.chisquare(MODES) / MODES
        stated = Bandpowers(ONES, ONES, ONES, ONES, residual, MODES, fraction, None)
        yield Trial(stated, np.array([symptoms, symptoms]), cmb, error + loss * cmb, -loss * cmb)


def test_a_known_loss_bias_and_scatter_are_recovered(rng):
    calibration = fit_calibration(list(trials(rng, 3000, 0, slope=0)))
    assert calibration.loss == pytest.approx(0.03)
    assert calibration.covariance == pytest.approx(np.full((11, 11), 0.09), abs=0.012)
    corrected = calibrate(STATED, calibration, np.zeros((2, 0)))
    assert corrected.transfer == pytest.approx(0.95)
    assert corrected.residual == pytest.approx(MEAN_RESIDUAL, rel=0.03)


def test_a_symptom_corrects_the_residual_but_only_as_far_as_it_was_seen(rng):
    calibration = fit_calibration(list(trials(rng, 3000, 1, slope=0.4)))
    assert np.diag(calibration.covariance) == pytest.approx(0.09, abs=0.015)
    mild, wild = (calibrate(STATED, calibration, np.full((2, 1), value)).residual for value in (1, 100))
    assert mild == pytest.approx(MEAN_RESIDUAL * np.exp(0.4), rel=0.06)
    assert wild == pytest.approx(MEAN_RESIDUAL * np.exp(0.4 * 3), rel=0.15)


def test_symptoms_that_say_nothing_do_not_narrow_the_doubt(rng):
    fits = [fit_calibration(list(trials(rng, 60, 30, slope=0))) for _ in range(5)]
    assert np.mean([np.diag(fit.covariance) for fit in fits]) > 0.09
