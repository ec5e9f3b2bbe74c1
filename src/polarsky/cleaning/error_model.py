"""The local power of an ILC's error, as a non-negative sum of tracers that an isotropic signal does not move."""

import numpy as np
from scipy.optimize import nnls

from polarsky.cleaning.blend import BUMP_SCALES
from polarsky.cleaning.channels import MODELLED
from polarsky.cleaning.ilc import Ilc
from polarsky.sphere.cells import CELLS
from polarsky.sphere.harmonics import Array

# Quantiles of dust brightness. The first zone is the faint sky that the others are compared with.
ZONE_EDGES = (0, 0.45, 0.7, 0.85, 0.95)
_FIT_ROUNDS = 12


def error_tracers(ilc: Ilc) -> Array:
    """(scale, tracer, *cells), over unit noise."""
    blend = ilc.blend
    foregrounds = np.maximum(blend.powers - np.einsum("skk->sk", blend.noise_moments)[:, :-1, None, None], 0)
    amplitudes, leverages = foregrounds[:, :2], blend.leverages[..., None, None]
    carried, typical, hidden = leverages[:, :2], leverages[:, 2:4] * amplitudes, leverages[:, 4:] * amplitudes[:, :1]
    cancelled = np.sum(ilc.gains**2 * foregrounds, axis=1, keepdims=True)

    # What a channel shows below its noise cannot be taken out of the carrier.
    let_in = [blend.noise_moments[:, -1, :2, None, None] ** 2 * _below_noise(amplitudes)]
    let_in += [carried * _below_noise(power) for power in (foregrounds[:, 2:4], typical, typical / 30)]
    contrasts, levels = zone_contrasts(ilc)
    in_proportion = (amplitudes[:, :1] + 1) / levels[..., None, None]
    extrapolated = [np.maximum(contrasts, 0)[..., None, None] * in_proportion**power for power in (0.3, 0.9)]
    sources = np.concatenate([foregrounds[:, 2:MODELLED], carried * typical, hidden, cancelled], axis=1)
    floor = [blend.noise_power(ilc.gains)[:, None], np.ones_like(cancelled)]
    return np.concatenate([*floor, *let_in, *extrapolated, sources, np.sqrt(1 + sources) - 1], axis=1)


def zone_contrasts(ilc: Ilc) -> tuple[Array, Array]:
    """How much more power the result has in each bright zone than in the faint one, and the zones' dust power.

    Both are (scale, zone). The CMB is alike everywhere, so this measures residuals that no CMB-free
    map shows. The bump has too few modes for it, and borrows the contrast of the next scale.
    """
    dust = ilc.blend.powers[:, 0] + 1
    brightness = dust[BUMP_SCALES : BUMP_SCALES + 2].prod(axis=0)
    edges = np.quantile(brightness, ZONE_EDGES, weights=CELLS.area, method="inverted_cdf")[:, None, None]
    zones = ((brightness >= edges[:-1]) & (brightness <= edges[1:])) * CELLS.area
    zones /= zones.sum(axis=(1, 2), keepdims=True)
    excess = np.tensordot(ilc.result_power - ilc.blend.noise_power(ilc.gains), zones, ((1, 2), (1, 2)))
    excess[:BUMP_SCALES] = excess[BUMP_SCALES]
    return excess[:, 1:] - excess[:, :1], np.tensordot(dust, zones[1:], ((1, 2), (1, 2)))


def error_power(coefficients: Array, tracers: Array) -> Array:
    return np.einsum("st,styx->syx", coefficients, tracers)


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
            solution = nnls((design * root).T, power * root)[0]
            expected = (expected + solution @ design) / 2
        coefficients.append(solution / norms)
    return np.array(coefficients)


def _below_noise(power: Array) -> Array:
    return power / (1 + power)
