import numpy as np
import pytest

from polarsky.inference.bandpowers import Bandpowers
from polarsky.inference.calibration import Trial, calibrate, fit_calibration


def test_a_known_loss_bias_and_scatter_are_recovered(rng):
    ones, modes, trials = np.ones(11), np.geomspace(40, 4000, 11), []
    for _ in range(3000):
        fraction, residual = rng.uniform(0.4, 0.9), rng.lognormal(3, 0.5) * ones
        cmb, loss = 2 * ones, 0.03 / fraction
        error = (1 + 1.5 * residual * rng.lognormal(0, 0.3)) * rng.chisquare(modes) / modes
        stated = Bandpowers(ones, ones, ones, ones, residual, modes, fraction, None)
        trials.append(Trial(stated, cmb, error + loss * cmb, -loss * cmb))
    calibration = fit_calibration(trials)
    assert calibration.loss == pytest.approx(0.03)
    assert calibration.covariance == pytest.approx(np.full((11, 11), 0.09), abs=0.012)
    corrected = calibrate(Bandpowers(ones, ones, ones, ones, 20 * ones, modes, 0.6, None), calibration)
    assert corrected.transfer == pytest.approx(0.95)
    assert corrected.residual == pytest.approx(30, rel=0.04)
