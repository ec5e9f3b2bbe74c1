"""Tests that a result makes of itself. A sound sky fails each far less than once in a hundred."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import chdtrc

from polarsky.inference.bandpowers import BUMP_BANDS, EDGES, Bandpowers, Window, measure_bandpowers
from polarsky.inference.bump_likelihood import BumpLikelihood
from polarsky.inference.calibration import CalibratedSpectrum, Calibration, calibrate
from polarsky.inference.estimate import Estimate
from polarsky.inference.peak_likelihood import peak_log_likelihood, peak_misfit
from polarsky.inference.posterior import LensingPrior, Posterior
from polarsky.sky.cmb import cmb_power
from polarsky.sphere.cells import CELLS, blur
from polarsky.sphere.harmonics import Array, lmax_of
from polarsky.sphere.masks import MASK_GRID, from_cells
from polarsky.threads import in_parallel

_LEAST_PROBABILITY = 0.002
# A smaller turn of the polarization angle fakes an r of 1e-4 at most.
_HARMLESS_DEGREES = 0.2
# How well a noise model that was fitted to the splits can be expected to hold.
_NULL_TOLERANCE = 0.07
_ZONE_SCALE = 3


@dataclass(frozen=True)
class Check:
    name: str
    passed: bool
    value: float
    finding: str
    advice: str
    """What to look into if it failed."""


def check_spectrum_fit(spectrum: CalibratedSpectrum, posterior: Posterior, prior: LensingPrior) -> Check:
    r, a_lens = posterior.peak
    chi_squared = float(peak_misfit(spectrum, r, a_lens)[0] - 2 * prior.log_density(a_lens))
    freedom = spectrum.above_bump.sum() - int(np.isinf(prior.deviation))
    probability = float(chdtrc(freedom, chi_squared))
    first = spectrum.edges[:-1][spectrum.above_bump][0]
    finding = (
        f"the band powers from l = {first} fit with chi-squared {chi_squared:.1f} for {freedom} (p = {probability:.2g})"
    )
    advice = "check the unit, the depths and the beams; for delensed maps, lower the prior on A_lens"
    return Check("spectrum_fit", probability > _LEAST_PROBABILITY, probability, finding, advice)


def check_scales_agree(
    bump: BumpLikelihood, spectrum: CalibratedSpectrum, peak_only: Posterior, joint: Posterior, prior: LensingPrior
) -> Check:
    """The likelihood ratio of one r for all scales against one for the bump and one for the peak."""

    def of_peak(r: float, a_lens: float) -> float:
        return float(peak_log_likelihood(spectrum, r, a_lens) + prior.log_density(a_lens))

    candidates = np.append(np.geomspace(1e-5, 10, 120), [0, joint.peak[0]])
    of_bump = bump(candidates)
    gain = of_bump.max() + of_peak(*peak_only.peak) - of_bump[-1] - of_peak(*joint.peak)
    probability = float(chdtrc(1, max(2 * gain, 0)))
    finding = (
        f"l <= 12 gives r = {candidates[of_bump.argmax()]:.2g} and the smaller scales "
        f"{peak_only.r.best:.2g} (p = {probability:.2g})"
    )
    advice = "look for large-scale systematics or 1/f noise, and try a smaller mask"
    return Check("scales_agree", probability > _LEAST_PROBABILITY, probability, finding, advice)


def check_zones_agree(estimate: Estimate, window: Window, calibration: Calibration, posterior: Posterior) -> Check:
    """A signal is the same in the mask's cleaner half and in its dirtier one, and a residual is not."""
    dirt = from_cells(blur(np.log(estimate.residual[_ZONE_SCALE] * window.survey.variance_on(CELLS)), 8))
    dirt += 0.01 * MASK_GRID.directions[:, 2]  # Evenly clean sky is split into north and south.
    low, middle, high = np.quantile(dirt[::7], (0.4, 0.5, 0.6), weights=window.weights[::7] ** 2, method="inverted_cdf")
    share = (1 + np.tanh(2 * (dirt - middle) / (high - low))) / 2
    r, a_lens = posterior.peak

    def r_and_variance(part: Array) -> tuple[float, float]:
        stated = measure_bandpowers(
            estimate, Window(window.weights * part, window.flattening, window.edges, window.survey)
        )
        # The cleaner lost its signal on the whole mask.
        spectrum = calibrate(replace(stated, sky_fraction=window.sky_fraction), calibration, estimate.symptoms)
        used = window.edges[:-1] >= EDGES[1]
        weights = np.linalg.solve(spectrum.cmb_covariance(r, a_lens)[np.ix_(used, used)], spectrum.tensor[used])
        variance = 1 / (weights @ spectrum.tensor[used])
        return variance * weights @ (spectrum.cmb - a_lens * spectrum.lensing)[used], variance

    (clean, dirty), variances = np.transpose(in_parallel(r_and_variance, (1 - share, share)))
    deviations = float((dirty - clean) / np.sqrt(variances.sum()))
    finding = (
        f"the mask's cleaner half gives r = {clean:.2g} and its dirtier half {dirty:.2g} ({deviations:+.1f} sigma)"
    )
    return Check(
        "zones_agree", abs(deviations) < 4, deviations, finding, "mask more of the Galaxy, and any bright source"
    )


def check_polarization_angle(estimate: Estimate, window: Window, stated: Bandpowers) -> Check:
    """An error in every band's angle turns E into B, and shows nowhere but in EB."""
    e, b = window.weigh(estimate.e), window.weigh(estimate.b)
    ee, bb, eb, modes = (
        x[stated.above_bump] for x in (window.power(e), stated.measured, window.power(e, b), stated.modes)
    )
    # Noise is alike in E and B, so only their difference turns.
    weights = modes * (ee - bb) ** 2 / (ee * bb)
    degrees = float(np.degrees(np.arctan(np.average(eb / (ee - bb), weights=weights)) / 2))
    deviation = float(np.degrees(weights.sum() ** -0.5 / 2))
    finding = f"the cleaned EB spectrum gives a turn of {degrees:+.2f} +- {deviation:.2f} degrees"
    advice = "calibrate the polarization angle"
    return Check("polarization_angle", abs(degrees) < max(4 * deviation, _HARMLESS_DEGREES), degrees, finding, advice)


def check_e_modes(estimate: Estimate, window: Window, stated: Bandpowers, r: float) -> Check:
    """The E-modes are known and loud, so they test the unit and the sign of U."""
    bands = window.edges[:-1] >= EDGES[BUMP_BANDS + 3]
    errors = (stated.noise + stated.residual)[bands]
    signal = (window.responses @ cmb_power(r, 1, lmax_of(estimate.e))[0])[bands]
    weights = stated.modes[bands] * (signal / (signal + errors)) ** 2
    # The gaps take B-modes, not E-modes.
    power = (window.power(window.weigh(estimate.e)) * window.kept)[bands]
    ratio = float(np.average((power - errors) / signal, weights=weights))
    finding = f"the cleaned EE power is {ratio:.3g} times that of the standard cosmology"
    advice = "check the unit, the beams and the sign convention of U (POLCCONV)"
    return Check("e_modes", abs(ratio - 1) < 0.1 + 4 * np.sqrt(2 / weights.sum()), ratio, finding, advice)


def check_nulls(null_power: Array, count: int, stated: Bandpowers) -> Check:
    """The (E or B, band) power of the splits' cleaned differences should be that of noise which no two bands share."""
    peak = stated.above_bump
    variance = 2 / (9 * count * stated.modes[peak])
    misfit = np.cbrt(null_power / stated.noise)[:, peak] - (1 - variance)
    chi_squared = float(np.sum(misfit**2 / (variance + (_NULL_TOLERANCE / 3) ** 2)))
    probability = float(chdtrc(misfit.size, chi_squared))
    finding = (
        f"EE and BB of the splits' differences fit noise with chi-squared {chi_squared:.1f} "
        f"for {misfit.size} (p = {probability:.2g})"
    )
    advice = "look for gains, beams or pickup that differ between the splits, and for noise that the bands share"
    return Check("null_test", probability > _LEAST_PROBABILITY, probability, finding, advice)


def check_familiar(stated: Bandpowers, calibration: Calibration) -> Check:
    ratio = float(np.max(stated.residual / stated.noise / calibration.for_bands(stated.edges).residual_limit))
    finding = f"the residual is {ratio:.2g} times the largest among the skies that calibrated the errors"
    advice = "check each band's frequency, unit and beam, and mask more of the Galaxy"
    return Check("familiar_sky", ratio <= 1, ratio, finding, advice)
