"""Test the stated noise against the CMB-free channels."""

import numpy as np

from polarsky.cleaning.channels import Channels
from polarsky.cleaning.laws import quiet_sky
from polarsky.inference.checks import Check
from polarsky.sphere.harmonics import Array, fade, gauss_grid, resize, scale, smooth, synthesize
from polarsky.sphere.masks import MASK_GRID

_LMAX = 143
_TOLERANCE = 0.08


def check_noise_level(channels: Channels, mask: Array) -> Check:
    """Foregrounds reach few mixes of the channels at small scales, so the quietest mix holds only noise."""
    grid, survey = gauss_grid(_LMAX + 1), channels.survey
    window = (1 - fade(50, 80, _LMAX)) * fade(110, _LMAX, _LMAX)
    modes = (2 * np.arange(_LMAX + 1) + 1) * window**2
    present = np.flatnonzero(channels.free.any(axis=(1, 2)))
    # Three bands have only the channels of the amplitudes, whose foregrounds must be allowed for.
    used = present[min(2, len(present) - 1) :]
    allowance = 0 if used[0] > 1 else 2 * np.average(channels.amplitude_covariance[: _LMAX + 1, 1, 1], weights=modes)

    variance = survey.variance_on(grid)
    weights = (quiet_sky(survey, grid) * smooth(mask, MASK_GRID, 180, onto=grid)) ** 2 * variance
    b_modes = np.concatenate([resize(channels.free[used, 1], _LMAX), resize(survey.probes[1], _LMAX)])
    maps = (synthesize(scale(b_modes, window), grid) * np.sqrt(weights * grid.area)).reshape(len(b_modes), -1)
    samples, probes = maps[: len(used)] / np.sqrt(variance).ravel(), maps[len(used) :]
    white = np.sum(probes**2) / len(probes) if len(probes) else modes.sum() / (4 * np.pi) * np.sum(weights * grid.area)
    count = modes.sum() * np.average(weights, weights=grid.area) ** 2 / np.average(weights**2, weights=grid.area)
    # The least of several variances is low by chance (Marchenko & Pastur).
    expected = white * (1 - np.sqrt((len(used) - 1) / count)) ** 2
    ratio = float(np.linalg.eigvalsh(samples @ samples.T)[0] / expected)
    tolerance = _TOLERANCE + 4 * np.sqrt(2 / count)
    finding = f"the quietest CMB-free map has {ratio:.3g} times the noise power that was expected"
    advice = "check the depths and the unit; give --hits for uneven noise, and --common-fwhm for smoothed maps"
    return Check("noise_level", bool(-tolerance < ratio - 1 < tolerance + allowance), ratio, finding, advice)
