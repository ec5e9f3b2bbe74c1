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
    variance = sampling + spectrum.noise_variance[peak] / (3 * expected) ** 2
    misfit = np.cbrt(spectrum.measured[peak] / expected) - (1 - sampling)
    leverage, variance, misfit = (np.moveaxis(array, -1, 0).copy() for array in (leverage, variance, misfit))
    covariance = np.einsum("ij,i...,j...->ij...", spectrum.covariance[np.ix_(peak, peak)], leverage, leverage)
    # Each band is conditioned on those before it, for every r at once. LAPACK would take the small matrices singly.
    for band in range(len(misfit)):
        later = slice(band + 1, None)
        variance[band] += covariance[band, band]
        gains = covariance[later, band] / variance[band]
        misfit[later] -= gains * misfit[band]
        covariance[later, later] -= gains[:, None] * covariance[band, later]
    log_determinant = np.log(variance).sum(axis=0) + 2 / 3 * np.log(expected).sum(axis=-1)
    return np.sum(misfit**2 / variance, axis=0), log_determinant
