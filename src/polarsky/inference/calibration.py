"""What simulations say of a cleaner's band powers: the signal that it loses, and how far its stated errors hold."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.linalg import block_diag

from polarsky.inference.bandpowers import BUMP_BANDS, EDGES, Bandpowers, measure_bandpowers, weighted_window
from polarsky.inference.estimate import Estimate
from polarsky.sphere.harmonics import Array

# The least is for what simulations lack: nobody knows their noise to better than a percent or two.
_DOUBTFUL_SHARES = (0.04, 0.06, 0.1, 0.15, 0.25)
# A sky tells of the residual only where the lost signal is below this share of it.
_LOST_SHARE = 0.25
# So many skies vote for a slope of zero on each symptom. No symptom counts beyond so many deviations from its mean.
_SHRINKAGE, _FURTHEST = 15.0, 3.0


@dataclass(frozen=True)
class Calibration:
    loss: Array
    """The share of each band's signal that is lost, times the sky fraction: a fit eats a fixed number of modes."""
    log_bias: Array
    """(2, band): the log of the true over the stated error, when that is all noise and all residual."""
    usual_symptoms: Array
    """(mean or deviation, bump or peak, symptom)."""
    slopes: Array
    """(symptom, band): the change in the log of the doubtful error for one deviation of each."""
    covariance: Array
    """(band, band): the scatter from sky to sky that is left in that log."""
    residual_limit: Array
    """The largest residual over noise in each band among the skies behind this calibration."""
    doubtful_share: Array
    """The share of the noise that is as doubtful as the residual, since the gains that shape it are fitted."""

    def for_bands(self, edges: Array) -> "Calibration":
        """Bands beyond the calibrated ones take after the last, but their fits have more modes and so lose less.

        Their residual rests on a power law that is carried ever further, so its doubt grows.
        """
        centres = (edges[1:] + edges[:-1]) / 2
        rows, beyond = np.searchsorted(EDGES[1:-1], centres), np.maximum(centres / EDGES[-2:].mean(), 1)
        return Calibration(
            self.loss[rows] / beyond**2,
            self.log_bias[:, rows],
            self.usual_symptoms,
            self.slopes[:, rows],
            self.covariance[np.ix_(rows, rows)] + self.covariance[-1, -1] * np.outer(beyond**2 - 1, beyond**2 - 1),
            self.residual_limit[rows],
            self.doubtful_share,
        )


@dataclass(frozen=True)
class CalibratedSpectrum(Bandpowers):
    """Band powers whose noise and residual are corrected, with all that a likelihood needs."""

    transfer: Array
    residual_boost: Array
    """The factor by which the calibration raised the residual."""
    doubtful: Array
    """The part of the noise and the residual whose log has `covariance`."""
    covariance: Array
    noise_variance: Array
    """Of a noise that was measured on splits."""

    def expected(self, r: Array | float, a_lens: Array | float) -> Array:
        """The mean of `measured`, with a last axis of bands after those of r and A_lens."""
        signal = np.multiply.outer(r, self.tensor) + np.multiply.outer(a_lens, self.lensing)
        return self.transfer * signal + self.noise + self.residual

    @property
    def cmb(self) -> Array:
        """The unbiased estimate of the CMB's band powers."""
        return (self.measured - self.noise - self.residual) / self.transfer

    def cmb_covariance(self, r: float, a_lens: float) -> Array:
        """Of `cmb` for a sky with these parameters, cosmic variance included."""
        sampling = np.diag(2 * self.expected(r, a_lens) ** 2 / self.modes + self.noise_variance)
        return (sampling + self.covariance * np.outer(self.doubtful, self.doubtful)) / np.outer(
            self.transfer, self.transfer
        )


@dataclass(frozen=True)
class Trial:
    """One simulated sky: what the cleaner stated, and the true band powers."""

    stated: Bandpowers
    symptoms: Array
    cmb: Array
    error: Array
    error_times_cmb: Array


def run_trial(estimate: Estimate, mask: Array, true_b: Array) -> Trial:
    stated = measure_bandpowers(estimate, window := weighted_window(estimate, mask))
    cmb, error = window.weigh(true_b), window.weigh(estimate.b - true_b)
    return Trial(stated, estimate.symptoms, window.power(cmb), window.power(error), window.power(error, cmb))


def calibrate(stated: Bandpowers, calibration: Calibration, symptoms: Array) -> CalibratedSpectrum:
    calibration, total = calibration.for_bands(stated.edges), stated.noise + stated.residual
    share = stated.residual / total
    doubt = share + (1 - share) * calibration.doubtful_share
    own_bias = doubt * np.sum(_by_band(symptoms, calibration.usual_symptoms, stated) * calibration.slopes.T, axis=1)
    corrected = total * np.exp((1 - share) * calibration.log_bias[0] + share * calibration.log_bias[1] + own_bias)
    noise = np.minimum(stated.noise, (1 - share / 4) * corrected)
    return CalibratedSpectrum(
        **vars(replace(stated, noise=noise, residual=corrected - noise)),
        transfer=np.maximum(1 - calibration.loss / stated.sky_fraction, 0.2),
        residual_boost=(corrected - noise) / stated.residual,
        doubtful=corrected - (1 - calibration.doubtful_share) * noise,
        covariance=calibration.covariance,
        noise_variance=np.zeros(len(total)),
    )


def fit_calibration(trials: Sequence[Trial]) -> Calibration:
    symptoms, cmb, error, cross = (
        np.array([vars(trial)[name] for trial in trials]) for name in ("symptoms", "cmb", "error", "error_times_cmb")
    )
    noise, residual, modes = (
        np.array([vars(t.stated)[name] for t in trials]) for name in ("noise", "residual", "modes")
    )
    fractions = np.array([[trial.stated.sky_fraction] for trial in trials])
    total = noise + residual
    loss = np.average(-cross / cmb * fractions, axis=0, weights=modes * cmb / (total + 0.1 * cmb) / fractions**2)

    # The cleaned power is the transfer times the CMB's, plus what is left of the error once the lost signal is out.
    lost = loss / fractions * cmb
    telling = lost <= np.maximum(_LOST_SHARE, np.median(lost / total, axis=0)) * total
    log_ratio = np.log(np.maximum(error - lost, error / 4) / total) + 1 / modes
    shares = np.stack([noise, residual], axis=-1) / total[..., None]
    usual = np.array([symptoms.mean(axis=0), symptoms.std(axis=0) + 1e-3])
    fit = partial(_fit_errors, log_ratio, shares, _by_band(symptoms, usual, trials[0].stated), modes, telling)
    (_, coefficients, covariance), share = min(((fit(s), s) for s in _DOUBTFUL_SHARES), key=lambda pair: pair[0][0])
    limit = np.max(residual / noise, axis=0)
    # The fit gives the median residual. What is subtracted must be the mean, or r would be high on average.
    coefficients[1] += np.diag(covariance) / 2
    return Calibration(loss, coefficients[:2], usual, coefficients[2:], covariance, limit, np.array(share))


def _by_band(symptoms: Array, usual: Array, bands: Bandpowers) -> Array:
    """(..., band, symptom), in deviations from the usual."""
    return np.clip((symptoms - usual[0]) / usual[1], -_FURTHEST, _FURTHEST)[..., bands.above_bump.astype(int), :]


def _fit_errors(
    log_ratio: Array, shares: Array, symptoms: Array, modes: Array, telling: Array, doubtful_share: float
) -> tuple[float, Array, Array]:
    """The misfit above the bump; the log biases and then the slopes; and the covariance."""
    doubt, covariance = shares @ [doubtful_share, 1], 0.1 * np.eye(modes.shape[1])
    design = np.concatenate([shares, doubt[..., None] * symptoms], axis=-1)
    # The two biases are tied loosely, for bands where every sky has much the same share.
    tie = block_diag(25 * np.array([[1, -1], [-1, 1]]), np.zeros((symptoms.shape[-1],) * 2))
    ridge = _SHRINKAGE * np.diag(np.arange(design.shape[-1]) > 1)
    for _ in range(4):
        weights = telling / (2 / modes + np.diag(covariance) * doubt**2)
        penalty = tie + np.multiply.outer(np.mean(weights * doubt**2, axis=0), ridge)
        inverse = np.linalg.inv(np.einsum("nb,nbi,nbj->bij", weights, design, design) + penalty)
        influence = np.einsum("bij,nbj,nb->nbi", inverse, design, weights)
        coefficients = np.einsum("nbi,nb->ib", influence, log_ratio)
        # Each sky's miss is that of a fit which leaves it out.
        misses = (log_ratio - np.einsum("nbi,ib->nb", design, coefficients)) / (1 - np.sum(influence * design, axis=-1))
        covariance = _scatter(misses, doubt, modes, weights * doubt)
    variance = 2 / modes + np.diag(covariance) * doubt**2
    misfit = np.sum((telling * (misses**2 / variance + np.log(variance)))[:, BUMP_BANDS:])
    return float(misfit), coefficients, covariance


def _scatter(misses: Array, doubt: Array, modes: Array, weights: Array) -> Array:
    """The covariance of `misses` / `doubt`, less what the finite number of modes explains."""
    products = (weights * misses).T @ (weights * misses) - np.diag(np.sum(weights**2 * 2 / modes, axis=0))
    values, vectors = np.linalg.eigh(products / np.maximum((weights * doubt).T @ (weights * doubt), 1e-30))
    return (vectors * np.maximum(values, 1e-4)) @ vectors.T
