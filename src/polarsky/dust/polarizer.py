"""Polarize the intensity's small scales.

Each feature is polarized at an angle and a strength that wander over the sky. That gives E and B the
intensity's filaments, correlates E with I, and leaves B as likely up as down.
"""

import numpy as np

from polarsky.dust.canvases import Canvas
from polarsky.dust.coarse import CoarseDust
from polarsky.dust.octaves import known_window
from polarsky.dust.spectra import filter_to
from polarsky.sphere.harmonics import Array, fade, spectrum

# A feature's angle wanders on scales down to this share of its octave's top: fast enough that even a
# small patch holds as much B of one sign as of the other.
_ANGLE_REACH = 0.6
_RIDGE_BIAS = 1.5
# The rare peaks that stand higher than this many deviations are point sources, and are less polarized.
_PEAK_DEVIATIONS = 4.0


class Polarizer:
    """Gathers E and B over the octaves, each at the same strength all over the canvas."""

    def __init__(self, canvas: Canvas, coarse: CoarseDust, lmax: int) -> None:
        self._coarse, self._lmax = coarse, lmax
        nothing = canvas.random(np.zeros(3), np.random.default_rng(0))
        self._sums = [nothing, nothing]

    def correlated(self, shared: Array | float, own: Array) -> Array:
        share = self._coarse.spectra.te_correlation
        return share * shared + (1 - share**2) ** 0.5 * own

    def add_features(self, canvas: Canvas, features: Array, rng: np.random.Generator) -> None:
        """`features` have unit variance, and are used up."""
        features /= _PEAK_DEVIATIONS
        np.tanh(features, out=features)
        lmax, reach = min(int(canvas.top), self._lmax), int(_ANGLE_REACH * canvas.top)
        # Ridges line up with the magnetic field, and so give positive E. Hollows do not.
        aligned = 1 + _RIDGE_BIAS * np.tanh(_PEAK_DEVIATIONS * features)
        e = canvas.analyze(features * self.correlated(aligned, _wandering(canvas, reach, rng)), lmax)
        self.add(canvas, e, canvas.analyze(features * _wandering(canvas, reach, rng), lmax))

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
        lacking = known_window(ell, canvas.top) ** 2 - known_window(ell, coarse.top) ** 2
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


def _wandering(canvas: Canvas, lmax: int, rng: np.random.Generator) -> Array:
    """A smooth map of unit variance. It is a squashed Gaussian one, since a polarized fraction has a limit."""
    power = fade(0, lmax, lmax) ** 2
    image = canvas.draw(canvas.random(power * 4 * np.pi / ((2 * np.arange(lmax + 1) + 1) @ power), rng))
    return np.tanh(image, out=image) / 0.628
