import numpy as np
import pytest
from scipy import integrate, stats

from polarsky.inference.corrected_spectrum import correct_spectrum, fit_correction
from polarsky.inference.two_regime_likelihood import TwoRegimeLikelihood
from polarsky.sky.cmb import cmb_power

THEORY = cmb_power(0.01, 1.1, 64)[1]


def one_multipole(ell, power, error):
    return TwoRegimeLikelihood(np.array([ell]), np.array([power]), np.array([error]))(0.01, 1.1)


def cosmic(ell):
    return stats.gamma(ell + 0.5, scale=THEORY[ell] / (ell + 0.5))


def test_a_small_network_error_leaves_the_gamma():
    power = 1.3 * THEORY[5]
    assert one_multipole(5, power, 0.19 * cosmic(5).std()) == pytest.approx(cosmic(5).logpdf(power))


@pytest.mark.parametrize(("ell", "share"), [(2, 0.25), (4, 3), (12, 0.9), (29, 30)])
def test_a_large_one_is_convolved_with_it(ell, share):
    power, error = 1.3 * THEORY[ell], share * cosmic(ell).std()
    points = np.linspace(0, 12 * THEORY[ell], 20_000)
    expected = integrate.trapezoid(cosmic(ell).pdf(points) * stats.norm.pdf(power, points, error), points)
    assert one_multipole(ell, power, error) == pytest.approx(np.log(expected), abs=0.005)


def test_from_30_it_is_a_gaussian_with_both_variances():
    power, error = 1.3 * THEORY[30], 0.2 * THEORY[30]
    expected = stats.norm.logpdf(power, THEORY[30], np.hypot(cosmic(30).std(), error))
    assert one_multipole(30, power, error) == pytest.approx(expected)


def test_the_correction_undoes_a_loss_that_is_linear_in_the_amplitude(rng):
    predicted = rng.uniform(0.2, 3, (20, 1)) * THEORY * rng.uniform(0.9, 1.1, (20, 65))
    factors = np.linspace(3, 2, 65) - 3e3 * predicted[:, 2:11].mean(axis=1, keepdims=True)
    correction = fit_correction(predicted[1:], predicted[1:], (factors * predicted)[1:], np.full(19, 0.01))
    found = correct_spectrum(predicted[0], 0.1 * predicted[0], correction)
    assert found.cmb == pytest.approx((factors * predicted)[0, 2:], rel=1e-6)
    assert found.network_error == pytest.approx(0.1 * correction.widening * found.cmb, rel=1e-6)


def test_only_an_error_that_every_multipole_shares_widens_the_likelihood(rng):
    shape = np.arange(65) + 0.5
    true = THEORY * rng.gamma(shape, 1 / shape, (400, 65))
    tilt = np.exp(0.2 * rng.standard_normal((400, 1)) * (np.arange(65) > 12))
    error, r = np.tile(0.7 * THEORY / np.sqrt(shape), (400, 1)), np.full(400, 0.01)
    exact, scattered = (fit_correction(predicted, error, true, r).widening for predicted in (true, true * tilt))
    assert exact < 2 < 3 < scattered
