import numpy as np
import pytest

from polarsky.cleaning.error_model import fit_error_model


def test_the_fit_recovers_known_coefficients(rng):
    tracers = np.array([[np.ones(40_000), *rng.lognormal(0, 2, (2, 40_000))]])
    powers = np.array([1.5, 0.2, 0]) @ tracers * rng.chisquare(1, 40_000)
    assert fit_error_model(tracers, powers, np.ones(40_000))[0] == pytest.approx([1.5, 0.2, 0], rel=0.05, abs=0.003)
