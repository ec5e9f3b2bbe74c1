"""The likelihood of the band powers above the reionization bump, with the residual's amplitudes marginalised."""

import numpy as np

from polarsky.inference.calibration import CalibratedSpectrum
from polarsky.sphere.harmonics import Array


def peak_log_likelihood(spectrum: CalibratedSpectrum, r: Array | float, a_lens: Array | float) -> Array:
    chi_squared, log_determinant = peak_misfit(spectrum, r, a_lens)
    return -(chi_squared + log_determinant) / 2


def peak_misfit(spectrum: CalibratedSpectrum, r: Array | float, a_lens: Array | float) -> tuple[Array, Array]:
    """Chi-squared and the log determinant of the cube roots, which are Gaussian to high accuracy (Wilson-Hilferty)."""
    peak = spectrum.above_bump
    expected = spectrum.expected(r, a_lens)[..., peak]
    sampling = 2 / (9 * spectrum.modes[peak])
    leverage = spectrum.doubtful[peak] / (3 * expected)
    covariance = leverage[..., None] * spectrum.covariance[np.ix_(peak, peak)] * leverage[..., None, :]
    np.einsum("...ii->...i", covariance)[...] += sampling + spectrum.noise_variance[peak] / (3 * expected) ** 2
    misfit = np.cbrt(spectrum.measured[peak] / expected) - (1 - sampling)
    chi_squared = np.sum(misfit * np.linalg.solve(covariance, misfit[..., None])[..., 0], axis=-1)
    return chi_squared, np.linalg.slogdet(covariance)[1] + 2 / 3 * np.sum(np.log(expected), axis=-1)
