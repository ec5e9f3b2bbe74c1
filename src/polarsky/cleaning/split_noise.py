"""Measure the noise of each band on the differences of data splits."""

from dataclasses import replace

import numpy as np
from scipy.linalg import helmert

from polarsky.errors import InputError
from polarsky.sphere.harmonics import Array, analyze, fade, gauss_grid, lmax_of, scale, smooth, spectrum, synthesize
from polarsky.sphere.masks import MASK_GRID
from polarsky.sphere.survey import Survey

_NODES = (3, 8, 16, 30, 50, 80, 120, 180, 260, 380, 520)
_PATTERN_ARCMIN = 720


def null_sets(splits: Array) -> Array:
    """One fewer independent differences than splits, each with the noise of the splits' mean."""
    nulls = np.tensordot(helmert(len(splits)) / np.sqrt(len(splits)), splits, 1)
    if (np.linalg.norm(nulls, axis=-1) <= 1e-6 * np.linalg.norm(splits[0], axis=-1)).any():
        raise InputError("two splits have the same map in some band; give splits whose noise is independent")
    return nulls


def measured_pattern(nulls: Array, noise: Array, survey: Survey) -> Survey:
    """The survey with the variance that the nulls show at small scales. `noise` is (l, band), and leads the bands."""
    lmax = len(noise) - 1
    grid, window = gauss_grid(lmax + 1), (1 - fade(30, 60, lmax)) * fade(0.85 * lmax, lmax + 1, lmax)
    powers = np.mean(synthesize(scale(nulls[:, :, 1], window / np.sqrt(noise.T)), grid) ** 2, axis=0)
    weights = survey.weights_on(grid) + 1e-3 * survey.has_gaps
    powers /= np.sum(powers * weights * grid.area, axis=(1, 2), keepdims=True)
    power = np.average(powers, axis=0, weights=noise[80] ** -0.5)
    kept = np.mean(synthesize(scale(survey.probes[1], window), grid) ** 2, axis=0) if survey.has_gaps else 1
    # Deep in a gap, the ratio goes to that of the means.
    seen, expected = (
        smooth(part + 0.01 * np.average(part, weights=grid.area), grid, _PATTERN_ARCMIN, onto=MASK_GRID)
        for part in (power * weights, kept * weights)
    )
    variance = seen / expected
    return replace(survey, variance=(variance * np.average(1 / variance, weights=survey.weights**2)).astype(np.float32))


def measured_noise(nulls: Array, noise: Array, survey: Survey, mask: Array) -> Array:
    """`noise`, (l, band), times a smooth factor that fits it to the nulls' B-modes inside the mask."""
    lmax = len(noise) - 1
    grid, ell = gauss_grid(lmax + 1), np.arange(lmax + 1)
    weights = smooth(mask, MASK_GRID, 180, onto=grid)

    def power(alm: Array, window: Array) -> Array:
        return np.mean(spectrum(analyze(synthesize(alm, grid) * window, grid, lmax_of(alm))), axis=0)

    seen = power(scale(nulls[:, :, 1], noise.T**-0.5), weights / np.sqrt(survey.variance_on(grid)))
    kept = np.array([power(probes, weights) for probes in survey.probes]) if survey.has_gaps else np.ones((2, lmax + 1))
    nodes = np.log([node for node in _NODES if node < 0.9 * lmax])
    shapes = np.array([np.interp(np.log(np.maximum(ell, 1)), nodes, row) for row in np.eye(len(nodes))])
    modes = shapes * (2 * ell + 1) * (ell > 1) * (ell < 0.92 * lmax)
    ratios = seen @ modes.T / modes.sum(axis=1) / np.average(weights**2, weights=grid.area)
    return noise * np.exp(np.log(ratios * (modes @ kept[0]) / (modes @ kept[1])) @ shapes).T
