"""The likelihood of the band powers above the reionization bump, with the residual's amplitudes marginalised."""

import numpy as np

from polarsky.inference.bandpowers import BUMP_BANDS
from polarsky.inference.calibration import CalibratedSpectrum
from polarsky.sphere.harmonics import Array

_PEAK = slice(BUMP_BANDS, None)


def peak_log_likelihood(spectrum: CalibratedSpectrum, r: Array | float, a_lens: Array | float) -> Array:
    chi_squared, log_determinant = peak_misfit(spectrum, r, a_lens)
    return -(chi_squared + log_determinant) / 2


def peak_misfit(spectrum: CalibratedSpectrum, r: Array | float, a_lens: Array | float) -> tuple[Array, Array]:
    """Chi-squared and the log determinant of the cube roots, which are Gaussian to high accuracy (Wilson-Hilferty)."""
    expected = spectrum.expected(r, a_lens)[..., _PEAK]
    sampling = 2 / (9 * spectrum.modes[_PEAK])
    leverage = spectrum.doubtful[_PEAK] / (3 * expected)
    covariance = np.diag(sampling) + leverage[..., None] * spectrum.covariance[_PEAK, _PEAK] * leverage[..., None, :]
    misfit = np.cbrt(spectrum.measured[_PEAK] / expected) - (1 - sampling)
    chi_squared = np.sum(misfit * np.linalg.solve(covariance, misfit[..., None])[..., 0], axis=-1)
    return chi_squared, np.linalg.slogdet(covariance)[1] + 2 / 3 * np.sum(np.log(expected), axis=-1)
