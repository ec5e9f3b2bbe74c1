"""Grow octave after octave, on any canvas. No octave depends on a finer one, so one seed is one sky at every beam.

Each feature of the intensity is polarized, at an angle and a strength that wander over the sky. That
gives E and B the intensity's filaments, correlates E with I, and leaves B as likely up as down.
"""

from dataclasses import dataclass

import numpy as np
import torch
from scipy.ndimage import gaussian_filter1d

from polarsky.dust.canvases import Canvas
from polarsky.dust.coarse import ENVELOPE_BEAMS, CoarseDust
from polarsky.dust.generator import OctaveGenerator
from polarsky.dust.model import DustModel
from polarsky.dust.octaves import known_window, octave_window, trusted_top
from polarsky.learning.training import import_weights
from polarsky.seeds import stream
from polarsky.sphere.harmonics import Array, fade, gaussian_beam

# Octaves are grown until this many times 180 degrees / FWHM, where the beam passes 2% of the power.
# Modes are kept a little further, to where it passes a part in 5,000.
_GROWN_TO, _KEPT_TO = 1.5, 2.2
# A feature's angle wanders on scales down to this share of its octave's top: fast enough that even a
# small patch holds as much B of one sign as of the other.
_ANGLE_REACH = 0.6
_RIDGE_BIAS = 0.6
# The rare peaks that stand higher than this many deviations are point sources, and are less polarized.
_PEAK_DEVIATIONS = 4.0
# I and P have different envelopes, so their correlation over a large mask is this share of the local one.
_ENVELOPE_OVERLAP = 0.7


@dataclass(frozen=True)
class SmallScales:
    intensity: Array
    """A map on the last canvas, large scales included, in units of the input's median."""
    e: Array
    b: Array
    """Modes of the small scales alone, before the input's local amplitude multiplies their Q and U."""
    lmax: int


def octave_count(input_fwhm: float, output_fwhm: float) -> int:
    return int(np.ceil(np.log2(_GROWN_TO * input_fwhm / output_fwhm) - 1e-9))


def grow_small_scales(
    canvas: Canvas, start: Array, coarse: CoarseDust, fwhm_arcmin: float, method: str, model: DustModel, seed: int
) -> SmallScales:
    """From `start`, the modes of the coarse log intensity on `canvas`."""
    with torch.random.fork_rng(devices=[]):
        generator = OctaveGenerator()
    import_weights(generator, model.weights)
    count = octave_count(coarse.fwhm_arcmin, fwhm_arcmin)
    lmax = int(min(coarse.top * 2**count, _KEPT_TO * trusted_top(fwhm_arcmin)))
    polarizer = _Polarizer(canvas, coarse, lmax)
    known, control = start, start
    for index in range(count):
        canvas, rng = canvas.finer(), stream(seed, "dust", index)
        log_intensity = canvas.draw(known)
        octave = canvas.grow(generator, log_intensity, rng)
        features = np.exp(log_intensity - canvas.draw(start)) * np.expm1(octave)
        envelope = _envelope(canvas, features, coarse.fwhm_arcmin)
        features /= envelope
        if method == "gaussian":
            noises = _gaussian_twins(canvas, features, rng)
            polarizer.add(canvas, polarizer.correlated(noises[0], noises[1]), noises[2])
            variance = np.log1p(envelope**2)
            shown = canvas.draw(control) + np.sqrt(variance) * canvas.draw(noises[0]) - variance / 2
            control = canvas.analyze(shown, int(canvas.top))
        else:
            del envelope
            polarizer.add_features(canvas, features, rng)
            shown = log_intensity
        log_intensity += octave
        if index < count - 1:
            known = canvas.analyze(log_intensity, int(canvas.top))
    return SmallScales(np.exp(shown, out=shown), *polarizer.finish(canvas), lmax)


class _Polarizer:
    """Gathers E and B over the octaves, each at the same strength all over the canvas."""

    def __init__(self, canvas: Canvas, coarse: CoarseDust, lmax: int) -> None:
        self._coarse, self._lmax = coarse, lmax
        nothing = canvas.random(np.zeros(3), np.random.default_rng(0))
        self._sums = [nothing, nothing]

    def correlated(self, shared: Array | float, own: Array) -> Array:
        share = self._coarse.spectra.te_correlation / _ENVELOPE_OVERLAP
        return share * shared + (1 - share**2) ** 0.5 * own

    def add_features(self, canvas: Canvas, features: Array, rng: np.random.Generator) -> None:
        """`features` have unit variance, and are used up."""
        features /= _PEAK_DEVIATIONS
        np.tanh(features, out=features)
        lmax, reach = min(int(canvas.top), self._lmax), int(_ANGLE_REACH * canvas.top)
        # Ridges line up with the magnetic field, and so give positive E. Hollows hardly do.
        aligned = 1 + _RIDGE_BIAS * np.tanh(_PEAK_DEVIATIONS * features)
        e = canvas.analyze(features * self.correlated(aligned, _wandering(canvas, reach, rng)), lmax)
        self.add(canvas, e, canvas.analyze(features * _wandering(canvas, reach, rng), lmax))

    def add(self, canvas: Canvas, e: Array, b: Array) -> None:
        """Add an octave of fields that have about the same variance in every octave."""
        lmax = min(int(canvas.top), self._lmax)
        window = np.sqrt(self._coarse.spectra.ee(np.array(canvas.top))) * canvas.top
        window = window * (1 - known_window(np.arange(lmax + 1), 0.42 * canvas.top))
        self._sums = [
            canvas.resize(total, lmax) + canvas.scale(canvas.resize(new, lmax), window)
            for total, new in zip(self._sums, (e, b), strict=True)
        ]

    def finish(self, canvas: Canvas) -> tuple[Array, Array]:
        """Filter the sums to the power that the input lacks."""
        coarse, ell = self._coarse, np.arange(self._lmax + 1)
        lacking = known_window(ell, canvas.top) ** 2 - known_window(ell, coarse.top) ** 2
        laws = coarse.spectra.ee(ell), coarse.spectra.bb(ell, coarse.bb_over_ee, coarse.top)
        e, b = (
            canvas.scale(total, _filter_to(canvas.spectrum(total)[ell], law * lacking))
            for total, law in zip(self._sums, laws, strict=True)
        )
        return e, b


def _gaussian_twins(canvas: Canvas, image: Array, rng: np.random.Generator) -> list[Array]:
    """Three Gaussian fields with the spectrum of an image."""
    lmax = int(canvas.top)
    power = canvas.spectrum(canvas.analyze(image, lmax))[: lmax + 1]
    power *= octave_window(np.arange(lmax + 1), canvas.top) > 0
    return [canvas.random(power, rng) for _ in range(3)]


def _envelope(canvas: Canvas, image: Array, input_fwhm: float) -> Array:
    """The local root mean square. The floor hides the blur's ringing around the brightest sources."""
    lmax = int(1.2 * trusted_top(input_fwhm))
    modes = canvas.scale(canvas.analyze(image**2, lmax), gaussian_beam(ENVELOPE_BEAMS * input_fwhm, lmax))
    squares = canvas.draw(modes)
    floor = 0.02 * np.median(squares[::8, ::8]) + 1e-20
    return np.sqrt(np.maximum(squares, floor, out=squares), out=squares)


def _wandering(canvas: Canvas, lmax: int, rng: np.random.Generator) -> Array:
    """A smooth map of unit variance. It is a squashed Gaussian one, since a polarized fraction has a limit."""
    power = fade(0, lmax, lmax) ** 2
    image = canvas.draw(canvas.random(power * 4 * np.pi / ((2 * np.arange(lmax + 1) + 1) @ power), rng))
    return np.tanh(image, out=image) / 0.628


def _filter_to(measured: Array, target: Array) -> Array:
    """The smooth filter that takes one spectrum to another. Smoothing leaves the cosmic variance in."""
    ell = np.arange(len(target))
    nodes = np.geomspace(2, len(ell) - 1, int(40 * np.log(len(ell))))
    bins = np.rint(np.interp(ell, nodes, range(len(nodes)))).astype(int)
    has, wants = (
        gaussian_filter1d(np.bincount(bins, ell**2.0 * power), 2.5, mode="constant") for power in (measured, target)
    )
    return np.sqrt(np.interp(ell, nodes, wants / np.maximum(has, 1e-30))) * (target > 0)
