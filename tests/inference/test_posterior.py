import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from polarsky.inference.posterior import LensingPrior, map_posterior


@given(st.floats(-3, 0), st.floats(0.02, 0.15))
def test_a_gaussian_gives_its_intervals(log_r, relative):
    r, sigma = 10**log_r, 10**log_r * relative
    found = map_posterior(lambda x, a: -(((x - r) / sigma) ** 2) / 2 + 0 * a, LensingPrior(0.5, 0.02))
    steps = np.array([0, -1, 1, -1.96, 1.96])
    assert list(vars(found.r).values()) == pytest.approx(r + sigma * steps, abs=0.01 * sigma)
    assert list(vars(found.a_lens).values()) == pytest.approx(0.5 + 0.02 * steps, abs=3e-4)


def test_a_falling_posterior_gives_an_upper_limit():
    found = map_posterior(lambda r, a: -r / 1e-4 - ((a - 2) / 0.1) ** 2, LensingPrior(1, np.inf))
    assert (found.r.best, found.r.low95) == (0, 0)
    assert found.r.high95 == pytest.approx(-1e-4 * np.log(0.05), rel=0.005)
    assert found.a_lens.best == pytest.approx(2, abs=0.002)
