"""Polarize the intensity's small scales.

Every feature is polarized along a heading that partly follows its own ridge and partly wanders. So Q and U hold the
filaments themselves. The part that follows is pure E, which correlates E with I and makes it skewed, and the rest puts
as much B of one sign as of the other around each peak.
"""

import numpy as np

from polarsky.dust.canvases import Canvas
from polarsky.dust.coarse import CoarseDust
from polarsky.dust.envelope import envelope
from polarsky.dust.octaves import known_window
from polarsky.dust.spectra import filter_to
from polarsky.sphere.harmonics import Array, fade, spectrum

# Ridges are more polarized than hollows, by this much for each deviation of their height.
_RIDGE_BIAS = 0.7
# Dust is dense from this many times the median intensity. Heights are capped, in deviations.
_DENSE, _DENSE_CAP, _THIN_CAP = 4.0, 2.0, 5.0
# Headings reach this share of an octave's top, and keep this much of the last octave's, so that a filament stays whole.
_HEADING_REACH, _MEMORY = 0.35, 0.8
# For each unit of TE correlation: the ridges' weight in the heading beside its wandering, and in E by themselves.
_ALIGNMENT, _PLAIN_E = 1.8, 0.35
_ROWS = 32


class Polarizer:
    """Gathers E and B over the octaves, each at the same strength all over the canvas."""

    def __init__(self, canvas: Canvas, coarse: CoarseDust, lmax: int) -> None:
        self._coarse, self._lmax, self._first_top = coarse, lmax, canvas.top
        nothing = canvas.random(np.zeros(3), np.random.default_rng(0))
        self._sums = [nothing, nothing]
        self._heading: list[Array] = []

    def add_features(self, canvas: Canvas, features: Array, log_intensity: Array, rng: np.random.Generator) -> None:
        """Add their finest octave. `features` are all that was grown so far, over the input, and are used up."""
        lmax, fwhm = min(int(canvas.top), self._lmax), self._coarse.fwhm_arcmin
        finest = 1 - known_window(np.arange(lmax + 1), canvas.top / 2)
        features /= envelope(canvas, features, fwhm)
        ridges = canvas.scale(canvas.analyze(features, lmax), finest)
        _weigh_ridges(features, log_intensity)
        # Evened out again, or one peak would set the spectra of a whole mask.
        features /= envelope(canvas, features, fwhm)
        qu = canvas.draw_polarization(*self._turn_heading(canvas, ridges, rng))
        features /= np.sqrt(np.einsum("q...,q...->...", qu, qu) + 0.1)
        qu *= features
        e, b = canvas.analyze_polarization(qu, lmax)
        self._add(canvas, (e + _PLAIN_E * self._coarse.spectra.te_correlation * ridges, b), finest)

    def add_noise(self, canvas: Canvas, of_intensity: Array, e: Array, b: Array) -> None:
        """Add an octave from the modes of three noises that have about the same variance in every octave."""
        share, ell = self._coarse.spectra.te_correlation, np.arange(min(int(canvas.top), self._lmax) + 1)
        window = np.sqrt(self._coarse.spectra.ee(np.array(canvas.top))) * canvas.top
        # What an octave spills into coarser ones is cut, or they would depend on how many follow.
        window = window * (1 - known_window(ell, 0.42 * canvas.top))
        self._add(canvas, (share * of_intensity + (1 - share**2) ** 0.5 * e, b), window)

    def _add(self, canvas: Canvas, eb: tuple[Array, Array], window: Array) -> None:
        self._sums = [
            canvas.resize(total, len(window) - 1) + canvas.scale(canvas.resize(new, len(window) - 1), window)
            for total, new in zip(self._sums, eb, strict=True)
        ]

    def _turn_heading(self, canvas: Canvas, ridges: Array, rng: np.random.Generator) -> list[Array]:
        """E and B of a field whose angle is that of the polarization."""
        reach = int(_HEADING_REACH * canvas.top)
        window, modes = fade(0, reach, reach), (2 * np.arange(reach + 1) + 1) / (4 * np.pi)
        # Taken as E, a ridge and a trough along it have opposite Q and U. Times its own height, each has the same.
        qu = canvas.draw_polarization(ridges, np.zeros_like(ridges))
        qu *= canvas.draw(ridges)
        along = [canvas.scale(part, window) for part in canvas.analyze_polarization(qu, reach)]
        variance = sum(canvas.spectrum(part)[: reach + 1] @ modes for part in along)
        weight = float(_ALIGNMENT * self._coarse.spectra.te_correlation / np.sqrt(variance / 2))
        fresh = [weight * part + canvas.random(window**2 / (window**2 @ modes), rng) for part in along]
        past = [canvas.resize(part, reach) for part in self._heading]
        kept = _MEMORY if past else 0.0
        self._heading = [kept * old + (1 - kept**2) ** 0.5 * new for old, new in zip(past or fresh, fresh, strict=True)]
        return self._heading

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


def _weigh_ridges(features: Array, log_intensity: Array) -> None:
    """Ridges in thin dust are the most polarized. Dense clouds, with their tangled fields, are the least."""
    for start in range(0, len(features), _ROWS):
        rows = slice(start, start + _ROWS)
        thin = 1 / (1 + (np.exp(log_intensity[rows]) / _DENSE) ** 2)
        cap = _DENSE_CAP + (_THIN_CAP - _DENSE_CAP) * thin
        heights = cap * np.tanh(features[rows] / cap)
        features[rows] = heights * np.maximum(1 + _RIDGE_BIAS * thin * heights, 1)
