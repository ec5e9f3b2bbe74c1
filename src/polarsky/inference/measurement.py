"""From a cleaned sky to its spectrum, the posterior of r and A_lens, and the checks on both."""

from dataclasses import dataclass
from functools import partial

from polarsky.inference import checks
from polarsky.inference.bandpowers import measure_bandpowers, weighted_window
from polarsky.inference.bump_likelihood import bump_likelihood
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


def measure(estimate: Estimate, mask: Array, calibration: Calibration, prior: LensingPrior) -> Measurement:
    window = weighted_window(estimate, mask)
    stated = measure_bandpowers(estimate, window)
    spectrum = calibrate(stated, calibration)
    peak_only = map_posterior(partial(peak_log_likelihood, spectrum), prior)
    bump = bump_likelihood(estimate, window.weights, spectrum, peak_only.a_lens.best)
    likelihood = JointLikelihood(bump, spectrum)
    posterior = map_posterior(likelihood, prior)
    made = [
        checks.check_spectrum_fit(spectrum, posterior, prior),
        checks.check_scales_agree(bump, spectrum, peak_only, posterior, prior),
        checks.check_zones_agree(estimate, window, calibration, posterior),
        checks.check_polarization_angle(estimate, window),
        checks.check_e_modes(estimate, window),
        checks.check_familiar(stated, calibration),
    ]
    return Measurement(spectrum, likelihood, posterior, made)
