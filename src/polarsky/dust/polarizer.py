"""Polarize the intensity's small scales.

Each feature is polarized at an angle and a strength that wander over the sky. That gives Q and U the intensity's
peaks and filaments, and puts as much B of one sign as of the other around each peak. A further part is pure E:
ridges line up with the magnetic field, which correlates E with I and makes it skewed.
"""

import numpy as np

from polarsky.dust.canvases import Canvas
from polarsky.dust.coarse import CoarseDust
from polarsky.dust.envelope import envelope
from polarsky.dust.octaves import known_window
from polarsky.dust.spectra import filter_to
from polarsky.sphere.harmonics import Array, fade, spectrum

# Ridges are more polarized than hollows, by this much for each deviation of their height.
_RIDGE_BIAS = 6.0
# Dust is dense from this many times the median intensity. Heights are capped, in deviations.
_DENSE, _DENSE_CAP, _THIN_CAP = 4.0, 2.0, 12.0
# As shares of an octave's top: the angle wanders slowly enough to keep a filament whole, and the sign fast
# enough that no cloud has one of its own.
_ANGLE_REACH, _SIGN_REACH = 0.2, 0.7
# The share of E's random power that is the features under that sign, which is what makes E skewed.
_SIGNED_SHARE = 0.42
# The part of E that follows I. The sum is above 1, since features follow I only in part.
_ALIGNED_PLAIN, _ALIGNED_POLARIZED = 0.4, 0.8
_TANH_DEVIATION = 0.628
_ROWS = 32


class Polarizer:
    """Gathers E and B over the octaves, each at the same strength all over the canvas."""

    def __init__(self, canvas: Canvas, coarse: CoarseDust, lmax: int) -> None:
        self._coarse, self._lmax, self._first_top = coarse, lmax, canvas.top
        nothing = canvas.random(np.zeros(3), np.random.default_rng(0))
        self._sums = [nothing, nothing]

    def correlated(self, shared: Array | float, own: Array) -> Array:
        share = self._coarse.spectra.te_correlation
        return share * shared + (1 - share**2) ** 0.5 * own

    def add_features(self, canvas: Canvas, features: Array, log_intensity: Array, rng: np.random.Generator) -> None:
        """`features` are an octave of intensity over the input's, and are used up."""
        lmax, fwhm = min(int(canvas.top), self._lmax), self._coarse.fwhm_arcmin
        features /= envelope(canvas, features, fwhm)
        polarized = _polarized(features, log_intensity)
        # Evened out again, or one peak would set the spectra of a whole mask.
        polarized /= envelope(canvas, polarized, fwhm)

        features *= _ALIGNED_PLAIN
        features += _ALIGNED_POLARIZED * polarized
        signed = np.tanh(canvas.draw(_smooth_noise(canvas, _SIGN_REACH, rng)))
        signed *= polarized
        signed *= _SIGNED_SHARE**0.5 / _TANH_DEVIATION
        e = canvas.analyze(self.correlated(features, signed), lmax)
        del features, signed
        qu = canvas.draw_polarization(*(_smooth_noise(canvas, _ANGLE_REACH, rng) for _ in "EB"))
        qu *= polarized
        turned_e, b = canvas.analyze_polarization(qu, lmax)
        del qu, polarized
        self.add(canvas, e + self.correlated(0.0, (1 - _SIGNED_SHARE) ** 0.5 * turned_e), b)

    def add(self, canvas: Canvas, e: Array, b: Array) -> None:
        """Add an octave of fields that have about the same variance in every octave."""
        lmax = min(int(canvas.top), self._lmax)
        window = np.sqrt(self._coarse.spectra.ee(np.array(canvas.top))) * canvas.top
        # What an octave spills into coarser ones is cut, or they would depend on how many follow.
        window = window * (1 - known_window(np.arange(lmax + 1), 0.42 * canvas.top))
        self._sums = [
            canvas.resize(total, lmax) + canvas.scale(canvas.resize(new, lmax), window)
            for total, new in zip(self._sums, (e, b), strict=True)
        ]

    def finish(self, canvas: Canvas) -> tuple[Array, Array]:
        """Filter the sums to the power that the input lacks."""
        coarse, ell = self._coarse, np.arange(self._lmax + 1)
        lacking = known_window(ell, canvas.top) ** 2 - known_window(ell, self._first_top) ** 2
        ee, bb = coarse.spectra.ee(ell), coarse.spectra.bb(ell, coarse.bb_over_ee, coarse.top)
        # The amplitude that multiplies Q and U turns each wave a little, which mixes this share of E and B.
        orders = np.arange(int(coarse.top) + 1)
        squared_slope = spectrum(coarse.log_amplitude) @ (orders * (orders + 1) * (2 * orders + 1)) / (4 * np.pi)
        mixed = np.clip(np.minimum(2 * squared_slope / (ell + 1.0) ** 2, 0.1) * (ee - bb), -ee / 2, bb / 2)
        laws = ee + mixed, bb - mixed
        e, b = (
            canvas.scale(total, filter_to(canvas.spectrum(total)[ell], law * lacking))
            for total, law in zip(self._sums, laws, strict=True)
        )
        return e, b


def _polarized(features: Array, log_intensity: Array) -> Array:
    """Ridges in thin dust are the most polarized. Dense clouds, with their tangled fields, are the least."""
    polarized = np.empty_like(features)
    for start in range(0, len(features), _ROWS):
        rows = slice(start, start + _ROWS)
        thin = 1 / (1 + (np.exp(log_intensity[rows]) / _DENSE) ** 2)
        cap = _DENSE_CAP + (_THIN_CAP - _DENSE_CAP) * thin
        heights = cap * np.tanh(features[rows] / cap)
        polarized[rows] = heights * np.maximum(1 + _RIDGE_BIAS * thin * heights, 1)
    return polarized


def _smooth_noise(canvas: Canvas, reach: float, rng: np.random.Generator) -> Array:
    """The modes of a Gaussian map of unit variance, up to this share of the canvas's top."""
    lmax = int(reach * canvas.top)
    power = fade(0, lmax, lmax) ** 2
    return canvas.random(power * 4 * np.pi / ((2 * np.arange(lmax + 1) + 1) @ power), rng)
