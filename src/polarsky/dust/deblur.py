"""The log of an intensity map with its beam taken off, as far as the map can be trusted."""

import numpy as np

from polarsky.dust.octaves import known_window
from polarsky.sphere.harmonics import Array, Grid, analyze, gauss_grid, gaussian_beam, lmax_of, scale, synthesize

_ROUNDS = 8


def deblurred_log(intensity: Array, fwhm_arcmin: float, top: float) -> Array:
    """From the coefficients of a positive map to those of the log of its sharp sky, through the window of `top`.

    Dividing by the beam would ring below zero beside bright clouds, so the beam is undone in the log.
    """
    lmax, reach, grid = int(top), lmax_of(intensity), _grid(intensity)
    beam, window = gaussian_beam(fwhm_arcmin, reach), known_window(np.arange(lmax + 1), top)
    observed = log_modes(intensity, lmax)
    # Where the contrast is low this is exact. The rounds settle the bright parts.
    sharp = scale(observed, window / beam[: lmax + 1])
    for _ in range(_ROUNDS - 1):
        modelled = log_modes(scale(analyze(np.exp(synthesize(sharp, grid)), grid, reach), beam), lmax)
        sharp = sharp + 0.6 * (scale(observed - modelled, window / beam[: lmax + 1]) - scale(sharp, 1 - window))
    return sharp


def log_modes(intensity: Array, lmax: int) -> Array:
    """The coefficients of the log of a map that is given by its own."""
    grid = _grid(intensity)
    sky = synthesize(intensity, grid)
    return analyze(np.log(np.maximum(sky, 0.02 * np.median(sky))), grid, lmax)


def _grid(alm: Array) -> Grid:
    return gauss_grid(lmax_of(alm) + lmax_of(alm) // 3)
