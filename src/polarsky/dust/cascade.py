"""Grow octave after octave on any canvas. None depends on a finer one, so a seed is one sky at every beam."""

from dataclasses import dataclass

import numpy as np

from polarsky.dust.canvases import Canvas
from polarsky.dust.coarse import CoarseDust
from polarsky.dust.control import GaussianControl
from polarsky.dust.generator import OctaveGenerator
from polarsky.dust.octaves import FADE_START, trusted_top
from polarsky.dust.polarizer import Polarizer
from polarsky.dust.spectra import filter_to
from polarsky.seeds import stream
from polarsky.sphere.harmonics import Array, fade

# Octaves are grown until this many times 180 degrees / FWHM, where the beam passes 0.1% of the power.
# Modes are kept a little further. For the finest beams, reaching this l is enough, since one more
# octave would take four times the memory.
_GROWN_TO, _KEPT_TO, _ENOUGH_L = 2.0, 2.2, 5400


@dataclass(frozen=True)
class Growth:
    """What to grow, on whatever canvas."""

    coarse: CoarseDust
    fwhm_arcmin: float
    method: str
    generator: OctaveGenerator

    @property
    def count(self) -> int:
        return octave_count(self.coarse.fwhm_arcmin, self.fwhm_arcmin)

    @property
    def lmax(self) -> int:
        return int(min(self.coarse.top * 2**self.count, _KEPT_TO * trusted_top(self.fwhm_arcmin)))


@dataclass(frozen=True)
class SmallScales:
    log_intensity: Array
    """The method's map on the last canvas, large scales included, over the input's median."""
    log_filaments: Array
    """The generator's, which is that very array unless the method is the control."""
    e: Array
    b: Array
    """Modes of the new octaves alone, before the input's local amplitude multiplies their Q and U."""


def octave_count(input_fwhm: float, output_fwhm: float) -> int:
    needed = min(_GROWN_TO * trusted_top(output_fwhm), _ENOUGH_L)
    return int(np.ceil(np.log2(needed / trusted_top(input_fwhm)) - 1e-9))


def grow_small_scales(
    growth: Growth, canvas: Canvas, start: Array, known: Array, shown: Array, octaves: range, seed: int
) -> SmallScales:
    """From modes of log intensity on `canvas`: the input's, and the generator's and the method's so far."""
    polarizer = Polarizer(canvas, growth.coarse, min(growth.lmax, int(canvas.top * 2 ** len(octaves))))
    control = GaussianControl(canvas, start, shown, growth.coarse.fwhm_arcmin) if growth.method == "gaussian" else None
    for index in octaves:
        canvas, rng = canvas.finer(), stream(seed, "dust", index)
        log_intensity = canvas.draw(known)
        octave = canvas.grow(growth.generator, log_intensity, rng)
        if control:
            polarizer.add_noise(canvas, *control.add_noise(canvas, log_intensity, octave, rng))
        log_intensity += octave
        del octave
        if not control:
            polarizer.add_features(canvas, np.expm1(log_intensity - canvas.draw(start)), log_intensity, rng)
        log_intensity += canvas.draw(_ripple_correction(canvas, log_intensity))
        if control:
            control.take_spectrum_of(canvas, log_intensity)
        if index < octaves[-1]:
            known = canvas.analyze(log_intensity, int(canvas.top))
    shown = canvas.draw(control.modes) if control else log_intensity
    return SmallScales(shown, log_intensity, *polarizer.finish(canvas))


def _ripple_correction(canvas: Canvas, log_intensity: Array) -> Array:
    """Modes that take the join of two octaves onto its power law. No finer octave reaches that far down."""
    top, lmax = canvas.top, int(0.68 * canvas.top)
    modes, ell = canvas.analyze(log_intensity, lmax), np.arange(lmax + 1)
    power, fitted = canvas.spectrum(modes)[ell], (ell > 0.2 * top) & (ell < FADE_START * top)
    line = np.polyfit(np.log(ell[fitted]), np.log(power[fitted]), 1, w=ell[fitted] ** -0.5)
    change = filter_to(power, np.exp(np.polyval(line, np.log(np.maximum(ell, 1)))), smoothing=0.02) - 1
    return canvas.scale(modes, change * (fade(0.58 * top, lmax, lmax) - fade(0.27 * top, 0.33 * top, lmax)))
