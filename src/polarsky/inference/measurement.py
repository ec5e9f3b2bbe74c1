"""From a cleaned sky to its spectrum, the posterior of r and A_lens, and the checks on both."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from polarsky.inference import checks
from polarsky.inference.bandpowers import Bandpowers, measure_bandpowers, weighted_window
from polarsky.inference.bump_likelihood import NO_BUMP, bump_likelihood
from polarsky.inference.calibration import CalibratedSpectrum, Calibration, calibrate
from polarsky.inference.estimate import Estimate
from polarsky.inference.likelihoods import JointLikelihood
from polarsky.inference.peak_likelihood import peak_log_likelihood
from polarsky.inference.posterior import LensingPrior, Posterior, map_posterior
from polarsky.sphere.harmonics import Array


@dataclass(frozen=True)
class Measurement:
    spectrum: CalibratedSpectrum
    likelihood: JointLikelihood
    posterior: Posterior
    checks: list[checks.Check]


def measure(
    estimate: Estimate,
    mask: Array,
    edges: Array,
    calibration: Calibration,
    prior: LensingPrior,
    nulls: Array | None = None,
) -> Measurement:
    """`nulls` are (null, E or B, alm): independent differences of splits, cleaned, each with the noise of the data."""
    window = weighted_window(estimate, mask, edges)
    stated = measure_bandpowers(estimate, window)
    spectrum, made = calibrate(stated, calibration, estimate.symptoms), []
    if nulls is not None:
        null_power = window.power(window.weigh(nulls)).mean(axis=0)
        made.append(checks.check_nulls(null_power, len(nulls), stated))
        spectrum = _crossed(spectrum, stated, null_power[1], len(nulls))
    posterior = peak_only = map_posterior(partial(peak_log_likelihood, spectrum), prior)
    likelihood = JointLikelihood(NO_BUMP, spectrum)
    if not spectrum.above_bump.all():
        bump = bump_likelihood(estimate, window, spectrum, peak_only.a_lens.best)
        likelihood = JointLikelihood(bump, spectrum)
        posterior = map_posterior(likelihood, prior)
        made.append(checks.check_scales_agree(bump, spectrum, peak_only, posterior, prior))
    made += [
        checks.check_spectrum_fit(spectrum, posterior, prior),
        checks.check_zones_agree(estimate, window, calibration, posterior),
        checks.check_polarization_angle(estimate, window, stated),
        checks.check_e_modes(estimate, window, stated, posterior.peak[0]),
        checks.check_familiar(stated, calibration),
    ]
    return Measurement(spectrum, likelihood, posterior, made)


def _crossed(spectrum: CalibratedSpectrum, stated: Bandpowers, null_power: Array, count: int) -> CalibratedSpectrum:
    """Above the bump, take the nulls' own power as the noise. That leaves the cross-spectrum of the splits."""
    noise = np.where(spectrum.above_bump, np.maximum(spectrum.noise + null_power - stated.noise, 0), spectrum.noise)
    return replace(
        spectrum, noise=noise, noise_variance=spectrum.above_bump * 2 * stated.noise**2 / (count * stated.modes)
    )
