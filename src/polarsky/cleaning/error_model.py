"""The local power of an ILC's error, as a non-negative sum of tracers that hold no CMB."""

import numpy as np
from scipy.optimize import nnls

from polarsky.cleaning.blend import Blend
from polarsky.cleaning.channels import MODELLED
from polarsky.sphere.cells import blur
from polarsky.sphere.harmonics import Array

# Errors made in the Galactic plane reach this far, since B is not local.
_REACH_DEGREES = 35.0
_FIT_ROUNDS = 12


def error_tracers(blend: Blend, gains: Array) -> Array:
    """(scale, tracer, *cells), over unit noise."""
    noise = np.einsum("skk->sk", blend.noise_moments)[:, :-1, None, None]
    foregrounds = np.maximum(blend.powers - noise, 0)
    # Taking noise out of the carrier lets the amplitudes' foregrounds in.
    shares = blend.noise_moments[:, -1, :2, None, None]
    let_in = shares**2 * foregrounds[:, :2] / (1 + foregrounds[:, :2])
    cancelled = np.sum(gains**2 * foregrounds, axis=1, keepdims=True)
    sources = np.concatenate([foregrounds[:, :MODELLED], cancelled], axis=1)
    roots = np.sqrt(1 + sources) - 1
    floor = [blend.noise_power(gains)[:, None], np.ones_like(cancelled), let_in]
    return np.concatenate([*floor, sources, roots, blur(roots, _REACH_DEGREES)], axis=1)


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
