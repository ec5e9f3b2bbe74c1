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
# The angle of polarization holds over this many of an octave's shortest waves.
_ANGLE_WAVES = 5
# The rare peaks that stand higher than this many deviations are point sources, and are less polarized.
_PEAK_DEVIATIONS = 6.0
# I and P have different envelopes, so their correlation over a large mask is this share of the local one.
_ENVELOPE_OVERLAP = 0.8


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
        if method == "gaussian":
            noises, envelope = _gaussian_twins(canvas, octave, coarse.fwhm_arcmin, rng)
            polarizer.add(canvas, polarizer.correlated(noises[0], noises[1]), noises[2])
            shown = canvas.draw(control) + envelope * canvas.draw(noises[0]) - envelope**2 / 2
            control = canvas.analyze(shown, int(canvas.top))
        else:
            polarizer.add_features(canvas, np.exp(log_intensity - canvas.draw(start)) * np.expm1(octave), rng)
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
        self._sums, self._wanderers = [nothing, nothing], [nothing, nothing]

    def correlated(self, shared: Array | float, own: Array) -> Array:
        share = self._coarse.spectra.te_correlation / _ENVELOPE_OVERLAP
        return share * shared + (1 - share**2) ** 0.5 * own

    def add_features(self, canvas: Canvas, features: Array, rng: np.random.Generator) -> None:
        features /= _PEAK_DEVIATIONS * _envelope(canvas, features, self._coarse.fwhm_arcmin)
        np.tanh(features, out=features)
        reach = int(canvas.top / _ANGLE_WAVES)
        power = fade(0, reach, reach) ** 2
        power *= 4 * np.pi / ((2 * np.arange(reach + 1) + 1) @ power)
        # Half of the variance is inherited, so a filament keeps its angle from one octave to the next.
        kept = 0.5**0.5 if self._wanderers[0].any() else 0.0
        self._wanderers = [
            kept * canvas.resize(old, reach) + (1 - kept**2) ** 0.5 * canvas.random(power, rng)
            for old in self._wanderers
        ]
        lmax = min(int(canvas.top), self._lmax)
        e = canvas.analyze(features * self.correlated(1.0, _bounded(canvas.draw(self._wanderers[0]))), lmax)
        self.add(canvas, e, canvas.analyze(features * _bounded(canvas.draw(self._wanderers[1])), lmax))

    def add(self, canvas: Canvas, e: Array, b: Array) -> None:
        """Add an octave of fields that have about the same variance in every octave."""
        lmax = min(int(canvas.top), self._lmax)
        strength = float(np.sqrt(self._coarse.spectra.ee(np.array(canvas.top)) * canvas.top**2))
        self._sums = [
            canvas.resize(total, lmax) + strength * canvas.resize(new, lmax)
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


def _gaussian_twins(
    canvas: Canvas, octave: Array, input_fwhm: float, rng: np.random.Generator
) -> tuple[list[Array], Array]:
    """Three Gaussian fields with the spectrum of an octave over its envelope, and that envelope."""
    lmax, envelope = int(canvas.top), _envelope(canvas, octave, input_fwhm)
    power = canvas.spectrum(canvas.analyze(octave / envelope, lmax))[: lmax + 1]
    power *= octave_window(np.arange(lmax + 1), canvas.top) > 0
    return [canvas.random(power, rng) for _ in range(3)], envelope


def _envelope(canvas: Canvas, image: Array, input_fwhm: float) -> Array:
    """The local root mean square. The floor hides the blur's ringing around the brightest sources."""
    lmax = int(1.2 * trusted_top(input_fwhm))
    modes = canvas.scale(canvas.analyze(image**2, lmax), gaussian_beam(ENVELOPE_BEAMS * input_fwhm, lmax))
    squares = canvas.draw(modes)
    floor = 0.02 * np.median(squares[::8, ::8]) + 1e-20
    return np.sqrt(np.maximum(squares, floor, out=squares), out=squares)


def _bounded(gaussian: Array) -> Array:
    """Squash a unit Gaussian field, and keep its variance: a polarized fraction has a limit."""
    return np.tanh(gaussian, out=gaussian) / 0.628


def _filter_to(measured: Array, target: Array) -> Array:
    """The smooth filter that takes one spectrum to another. Smoothing leaves the cosmic variance in."""
    ell = np.arange(len(target))
    nodes = np.geomspace(2, len(ell) - 1, int(40 * np.log(len(ell))))
    bins = np.rint(np.interp(ell, nodes, range(len(nodes)))).astype(int)
    has, wants = (
        gaussian_filter1d(np.bincount(bins, ell**2.0 * power), 2.5, mode="constant") for power in (measured, target)
    )
    return np.sqrt(np.interp(ell, nodes, wants / np.maximum(has, 1e-30))) * (target > 0)
