"""PUREPath-B's Eq. 9: a factor on each C_l that is linear in the power of the reionization bump."""

import logging
from dataclasses import dataclass

import numpy as np

from polarsky.inference.bandpowers import Bandpowers
from polarsky.inference.posterior import LensingPrior
from polarsky.sky.cmb import lensing_bb, tensor_bb
from polarsky.sphere.harmonics import Array

_log = logging.getLogger(__name__)
_AMPLITUDE = slice(2, 11)
# Far from the calibration's amplitudes the line would pass through zero.
_LEAST_FACTOR = 0.5
_WIDENINGS = np.geomspace(1, 100, 100)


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


@dataclass(frozen=True)
class Correction:
    line: Array
    """(2, l): m and c, from l = 2."""
    widening: Array
    """A factor on the network's error: Eq. 9 errs alike at every l, and Eq. 10 takes them singly."""

    def factor(self, predicted: Array) -> Array:
        amplitude = predicted[..., _AMPLITUDE].mean(axis=-1, keepdims=True)
        return np.maximum(self.line[0] * amplitude + self.line[1], _LEAST_FACTOR)


def fit_correction(predicted: Array, error: Array, true: Array, r: Array) -> Correction:
    """From (sky, l) spectra. The widening is the least that puts 95% of these skies' r within two deviations."""
    line = np.polyfit(predicted[:, _AMPLITUDE].mean(axis=1), true[:, 2:] / predicted[:, 2:], 1)
    factor, lmax = Correction(line, np.ones(())).factor(predicted), predicted.shape[1] - 1
    templates = np.array([tensor_bb(lmax), lensing_bb(lmax)])[:, 2:]
    theory = np.outer(r, templates[0]) + templates[1]
    for widening in _WIDENINGS:
        weights = 1 / (theory**2 / (np.arange(2, lmax + 1) + 0.5) + (widening * factor * error[:, 2:]) ** 2)
        fisher = np.einsum("nl,il,jl->nij", weights, templates, templates) + np.diag(
            [0, LensingPrior().deviation ** -2]
        )
        of_r = np.linalg.inv(fisher)[:, 0]
        misses = np.einsum("ni,il,nl->n", of_r, templates, weights * (factor * predicted[:, 2:] - theory))
        if np.quantile(np.abs(misses) / np.sqrt(of_r[:, 0]), 0.95) < 1.96:
            break
    else:
        _log.warning("no widening makes the intervals cover, so do not trust them; train for longer")
    return Correction(line, np.array(widening))


def correct_spectrum(predicted: Array, error: Array, correction: Correction) -> CorrectedSpectrum:
    factor, lmax = correction.factor(predicted), len(predicted) - 1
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
        network_error=correction.widening * factor * error[2:],
    )
