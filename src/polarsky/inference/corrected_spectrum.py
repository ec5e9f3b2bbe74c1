"""PUREPath-B's Eq. 9: a factor on each C_l that is linear in the power of the reionization bump."""

from dataclasses import dataclass

import numpy as np

from polarsky.inference.bandpowers import Bandpowers
from polarsky.sky.cmb import lensing_bb, tensor_bb
from polarsky.sphere.harmonics import Array

_AMPLITUDE = slice(2, 11)
# Far from the calibration's amplitudes the line would pass through zero.
_LEAST_FACTOR = 0.5


@dataclass(frozen=True)
class CorrectedSpectrum(Bandpowers):
    """One band for each l from 2, on the full sky. Nothing is subtracted."""

    transfer: Array
    network_error: Array
    """Of `cmb`."""

    @property
    def cmb(self) -> Array:
        return self.measured / self.transfer

    def cmb_covariance(self, r: float, a_lens: float) -> Array:
        """Of `cmb` for a sky with these parameters, cosmic variance included."""
        return np.diag(2 * (r * self.tensor + a_lens * self.lensing) ** 2 / self.modes + self.network_error**2)


def fit_correction(predicted: Array, true: Array) -> Array:
    """The slope and intercept at each l from 2, for spectra of shape (sky, l)."""
    return np.polyfit(predicted[:, _AMPLITUDE].mean(axis=1), true[:, 2:] / predicted[:, 2:], 1)


def correct_spectrum(predicted: Array, error: Array, correction: Array) -> CorrectedSpectrum:
    factor, lmax = np.maximum(np.polyval(correction, predicted[_AMPLITUDE].mean()), _LEAST_FACTOR), len(predicted) - 1
    return CorrectedSpectrum(
        edges=np.arange(2, lmax + 2),
        measured=predicted[2:],
        tensor=tensor_bb(lmax)[2:],
        lensing=lensing_bb(lmax)[2:],
        noise=np.zeros(lmax - 1),
        residual=np.zeros(lmax - 1),
        modes=2.0 * np.arange(2, lmax + 1) + 1,
        sky_fraction=1.0,
        windows=np.eye(lmax + 1)[2:],
        transfer=1 / factor,
        network_error=factor * error[2:],
    )
