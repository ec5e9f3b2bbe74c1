"""The local power of an ILC's error, as a non-negative sum of tracers that an isotropic signal does not move."""

import numpy as np
from scipy.optimize import nnls

from polarsky.cleaning.blend import BUMP_SCALES, Blend, carried
from polarsky.cleaning.channels import MODELLED, STEADY_L
from polarsky.cleaning.field_doubt import TEMPLATE_DOUBTS
from polarsky.cleaning.ilc import Ilc
from polarsky.sphere.cells import CELLS
from polarsky.sphere.harmonics import Array

# Quantiles of dust brightness. The first zone is the faint sky that the others are compared with.
ZONE_EDGES = (0, 0.45, 0.7, 0.85, 0.95)
# Typical departures of beta_d, beta_s and T_d.
_SPREADS = np.array([0.03, 0.05, 2.0])
_FIT_ROUNDS = 12
# Sky that is less forfeit than this has all of its CMB.
_INTACT = 0.02


def error_tracers(ilc: Ilc) -> Array:
    """(scale, tracer, *cells), over the local noise."""
    blend = ilc.blend
    foregrounds = np.maximum(blend.powers - np.einsum("skk->sk", blend.noise_moments)[:, :-1, None, None], 0)
    amplitudes, ratios = _amplitudes(blend, foregrounds[:, :2]), leverages(blend)[..., None, None]
    foregrounds[:, :2] = amplitudes
    of_carrier, typical, hidden = ratios[:, :2], ratios[:, 2:4] * amplitudes, ratios[:, 4:] * amplitudes[:, [0, 1, 0]]
    cancelled = np.sum(ilc.gains**2 * foregrounds, axis=1, keepdims=True)

    # What a channel shows below its noise cannot be taken out of the carrier.
    left_in = blend.scale_means(blend.let_in**2)[..., None, None] * amplitudes
    let_in = [blend.noise_moments[:, -1, :2, None, None] ** 2 * _below_noise(amplitudes), _below_noise(left_in)]
    # A weak channel's measured power is mostly chance, which its great leverage would blow up.
    shown = np.minimum(foregrounds[:, 2:4], 100 * typical)
    let_in += [of_carrier * _below_noise(power) for power in (shown, typical, typical / 30)]
    contrasts, levels = zone_contrasts(ilc)
    in_proportion = _dust(blend)[:, None] / levels[..., None, None]
    extrapolated = [np.maximum(contrasts, 0)[..., None, None] * in_proportion**power for power in (0.3, 0.9)]
    sources = np.concatenate([foregrounds[:, 2:MODELLED], of_carrier * typical, hidden, cancelled], axis=1)
    noise = ilc.noise_power
    floor = np.stack([noise, np.ones_like(noise), (noise + blend.lensing) / (ilc.fitted_modes + 8)], axis=1)
    extrapolated = [tracers / blend.variance for tracers in extrapolated]
    residuals = np.concatenate([*let_in, *extrapolated, sources, np.sqrt(1 + sources) - 1], axis=1)
    if blend.doubt is None:
        return np.concatenate([floor, residuals], axis=1)
    # Where the CMB is forfeit, the fields take much of the error, and of the CMB with it.
    doubts, forfeit = doubt_powers(blend, amplitudes), blend.forfeit
    lost = np.stack([blend.lensing, np.ones_like(noise), np.sqrt(doubts.sum(axis=1))], axis=1) * forfeit
    residuals = np.concatenate([residuals, doubts, np.sqrt(doubts)], axis=1) * (1 - 0.8 * forfeit)
    return np.concatenate([floor * (1 - 0.5 * forfeit), residuals, lost], axis=1)


def doubt_powers(blend: Blend, amplitudes: Array) -> Array:
    """(scale, DOUBTS - 1, *cells): what the fields' uncertainty puts in the result, over the local noise."""
    channels = blend.channels
    assert blend.doubt is not None
    units = (channels.unit_uk[STEADY_L] / blend.unit_uk)[:, None] ** 2
    per_amplitude = blend.scale_means(units / np.einsum("lkk->lk", channels.amplitude_response) ** 2)
    white = blend.scale_means(units)[..., None, None] * blend.doubt[TEMPLATE_DOUBTS:-1] / blend.variance
    return np.concatenate([per_amplitude[..., None, None] * amplitudes * blend.doubt[:TEMPLATE_DOUBTS], white], axis=1)


def leverages(blend: Blend) -> Array:
    """(scale, 7) ratios of power: the carrier's to channel 3's and to channel 4's; those channels' to the two
    amplitudes', for typical changes of beta_d and beta_s; and the carrier's to the amplitudes', for what the
    channels miss or mistake of changes of beta_d, beta_s and T_d."""
    channels = blend.channels
    shares, size = carried(channels), (channels.unit_uk / blend.unit_uk)[:, None]
    typical = _SPREADS / np.einsum("lkk->lk", channels.amplitude_response)[:, [0, 1, 0]]
    response = channels.response[..., :3] * typical[:, None]
    hidden = response[:, -1] - np.einsum("lk,lkc->lc", shares, response[:, :2])
    seen = np.einsum("lkk->lk", response[:, :2, :2])
    # What a channel sees is not hidden at all. The fit would blow the difference's rounding up into a tracer.
    hidden[:, :2] *= seen == 0
    return blend.scale_means(np.column_stack([shares * size, seen, hidden * size]) ** 2)


def zone_contrasts(ilc: Ilc) -> tuple[Array, Array]:
    """How much more power the result has in each bright zone than in the faint one, and the zones' dust power.

    Both are (scale, zone), over unit noise. The CMB is alike everywhere, so this measures residuals that no
    CMB-free map shows. The bump has too few modes for it, and borrows the contrast of the next scale.
    """
    blend, dust = ilc.blend, _dust(ilc.blend)
    kept = blend.channels.survey.kept
    brightness, area = dust[BUMP_SCALES : BUMP_SCALES + 2].prod(axis=0), CELLS.area * kept**4 / blend.variance**2
    area = area * (blend.forfeit < _INTACT)
    edges = np.quantile(brightness, ZONE_EDGES, weights=area, method="inverted_cdf")[:, None, None]
    zones = ((brightness >= edges[:-1]) & (brightness <= edges[1:])) * area
    zones /= zones.sum(axis=(1, 2), keepdims=True)
    excess = (ilc.result_power / np.maximum(kept, 0.1) - ilc.noise_power) * blend.variance
    excess = np.tensordot(excess, zones, ((1, 2), (1, 2)))
    excess[:BUMP_SCALES] = excess[BUMP_SCALES]
    return excess[:, 1:] - excess[:, :1], np.tensordot(dust, zones[1:], ((1, 2), (1, 2)))


def error_power(coefficients: Array, ilc: Ilc) -> Array:
    return np.einsum("st,styx->syx", coefficients[ilc.blend.trained_scales], error_tracers(ilc))


def fit_error_model(tracers: Array, powers: Array, weights: Array) -> Array:
    """The most likely (scale, tracer) coefficients for Gaussian errors of the local `powers`.

    Shapes are (scale, tracer, sample), (scale, sample) and (sample,).
    """
    coefficients = []
    for design, power in zip(tracers.astype(float), powers, strict=True):
        norms = np.maximum(design.mean(axis=1), 1e-30)
        design /= norms[:, None]
        expected = np.sqrt(power * np.median(power)) + design[0] * norms[0]
        for _ in range(_FIT_ROUNDS):
            root = np.sqrt(weights) / expected
            triangle = np.asarray(np.linalg.qr(np.vstack([design * root, power * root]).T, mode="r"))
            solution = nnls(triangle[:, :-1], triangle[:, -1], maxiter=10_000)[0]
            expected = (expected + solution @ design) / 2
        coefficients.append(solution / norms)
    return np.array(coefficients)


def _amplitudes(blend: Blend, measured: Array) -> Array:
    """The power of dust and synchrotron: as measured, or by their power laws where chance would outweigh that."""
    by_law = blend.scale_means(np.einsum("lkk->lk", blend.channels.amplitude_covariance))[..., None, None]
    by_law = by_law / (2 * blend.variance)
    trust = by_law**2 / (by_law**2 + 0.1)
    return np.maximum(trust * measured + (1 - trust) * by_law, measured - 2)


def _dust(blend: Blend) -> Array:
    return blend.powers[:, 0] * blend.variance + 1


def _below_noise(power: Array) -> Array:
    return power / (1 + power)
