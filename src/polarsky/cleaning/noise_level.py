"""Test the stated noise against the CMB-free channels."""

import numpy as np

from polarsky.cleaning.channels import Channels, foreground_risk
from polarsky.cleaning.laws import quiet_sky
from polarsky.inference.checks import Check
from polarsky.sphere.harmonics import Array, fade, gauss_grid, resize, scale, smooth, synthesize
from polarsky.sphere.masks import MASK_GRID

_LMAX = 143
_GRID = gauss_grid(_LMAX + 1)
_WINDOW = (1 - fade(50, 80, _LMAX)) * fade(110, _LMAX, _LMAX)
_MODES = (2 * np.arange(_LMAX + 1) + 1) * _WINDOW**2
_TOLERANCE = 0.08


def check_noise(channels: Channels, mask: Array) -> tuple[Check, Check]:
    """The level of all the bands' noise, and whether one of them is louder than the rest."""
    present = np.flatnonzero(channels.present)
    # Three bands have only the channels of the amplitudes, whose foregrounds must be allowed for.
    used = present[min(2, len(present) - 1) :]
    allowance = 0 if used[0] > 1 else 2 * np.average(channels.amplitude_covariance[: _LMAX + 1, 1, 1], weights=_MODES)
    (faint, bright), count = _covariances_of_halves(channels, used, mask)
    tolerance = _TOLERANCE + 4 * np.sqrt(2 / count)
    # The least of several variances is low by chance, and the greatest is high (Marchenko & Pastur).
    chance = np.sqrt((len(used) - 1) / count)

    # Foregrounds reach few mixes of the channels at small scales, so the quietest mix holds only noise.
    quietest = float(np.linalg.eigvalsh((faint + bright) / 2)[0] / (1 - chance) ** 2)
    # They at least double from one half to the other, and noise does not. This mix has ten times the variance.
    loudest = float(np.linalg.eigvalsh(2 * faint - bright)[-1] / (1 + np.sqrt(10) * chance) ** 2)
    # With few bands they reach every mix.
    rise = max(quietest - loudest, 0) if channels.few_bands else 0
    return Check(
        "noise_level",
        bool(-tolerance < quietest - 1 < tolerance + allowance + rise),
        quietest,
        f"the quietest CMB-free map has {quietest:.3g} times the noise power that was expected",
        "check the depths and the unit; give --hits for uneven noise, and --common-fwhm for smoothed maps",
    ), Check(
        "noisy_band",
        bool(loudest - 1 < tolerance + allowance),
        loudest,
        f"away from foregrounds, the loudest CMB-free map has {loudest:.3g} times the noise power that was expected",
        "check each band's depth, beam and gain, or give --split to measure the noise",
    )


def _covariances_of_halves(channels: Channels, used: Array, mask: Array) -> tuple[Array, float]:
    """Those of the used channels' B over the expected noise, on the quiet sky's fainter and brighter halves.

    The number is how many modes both have together.
    """
    survey = channels.survey
    variance = survey.variance_on(_GRID)
    weights = (quiet_sky(survey, _GRID) * smooth(mask, MASK_GRID, 180, onto=_GRID)) ** 2 * variance
    count = _MODES.sum() * np.average(weights, weights=_GRID.area) ** 2 / np.average(weights**2, weights=_GRID.area)
    weights, risk = weights * _GRID.area, foreground_risk(channels, _GRID) / variance
    b_modes = np.concatenate([resize(channels.free[used, 1], _LMAX), resize(survey.probes[1], _LMAX)])
    maps = (synthesize(scale(b_modes, _WINDOW), _GRID) * np.sqrt(weights)).reshape(len(b_modes), -1)
    samples, probes = maps[: len(used)] / np.sqrt(variance).ravel(), maps[len(used) :]
    white = np.mean(probes**2, axis=0) if len(probes) else _MODES.sum() / (4 * np.pi) * weights.ravel()
    order = np.argsort(risk, axis=None, kind="stable")
    halves = np.split(order, [np.searchsorted(np.cumsum(white[order]), white.sum() / 2)])
    return np.array([samples[:, half] @ samples[:, half].T / white[half].sum() for half in halves]), float(count)
