"""Grow octave after octave on any canvas. None depends on a finer one, so a seed is one sky at every beam."""

from dataclasses import dataclass

import numpy as np
import torch

from polarsky.dust.canvases import Canvas
from polarsky.dust.coarse import ENVELOPE_BEAMS, CoarseDust
from polarsky.dust.generator import OctaveGenerator
from polarsky.dust.model import DustModel
from polarsky.dust.octaves import FADE_START, octave_window, trusted_top
from polarsky.dust.polarizer import Polarizer
from polarsky.dust.spectra import filter_to
from polarsky.learning.training import import_weights
from polarsky.seeds import stream
from polarsky.sphere.harmonics import Array, fade, gaussian_beam

# Octaves are grown until this many times 180 degrees / FWHM, where the beam passes 0.1% of the power.
# Modes are kept a little further. For the finest beams, reaching this l is enough, since one more
# octave would take four times the memory.
_GROWN_TO, _KEPT_TO, _ENOUGH_L = 2.0, 2.2, 5400


@dataclass(frozen=True)
class SmallScales:
    intensity: Array
    """A map on the last canvas, large scales included, in units of the input's median."""
    e: Array
    b: Array
    """Modes of the small scales alone, before the input's local amplitude multiplies their Q and U."""
    lmax: int


def octave_count(input_fwhm: float, output_fwhm: float) -> int:
    needed = min(_GROWN_TO * trusted_top(output_fwhm), _ENOUGH_L)
    return int(np.ceil(np.log2(needed / trusted_top(input_fwhm)) - 1e-9))


def grow_small_scales(
    canvas: Canvas, start: Array, coarse: CoarseDust, fwhm_arcmin: float, method: str, model: DustModel, seed: int
) -> SmallScales:
    """From `start`, the modes of the coarse log intensity on `canvas`."""
    with torch.random.fork_rng(devices=[]):
        generator = OctaveGenerator().eval()
    import_weights(generator, model.weights)
    count = octave_count(coarse.fwhm_arcmin, fwhm_arcmin)
    lmax = int(min(coarse.top * 2**count, _KEPT_TO * trusted_top(fwhm_arcmin)))
    polarizer = Polarizer(canvas, coarse, lmax)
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
        else:
            del envelope
            polarizer.add_features(canvas, features, rng)
            shown = log_intensity
        log_intensity += octave
        log_intensity += canvas.draw(_ripple_correction(canvas, log_intensity))
        if method == "gaussian":
            control = _with_spectrum_of(canvas, shown, log_intensity)
            shown = canvas.draw(control)
        if index < count - 1:
            known = canvas.analyze(log_intensity, int(canvas.top))
    return SmallScales(np.exp(shown, out=shown), *polarizer.finish(canvas), lmax)


def _gaussian_twins(canvas: Canvas, image: Array, rng: np.random.Generator) -> list[Array]:
    """Three Gaussian fields with the spectrum of an image."""
    lmax = int(canvas.top)
    power = canvas.spectrum(canvas.analyze(image, lmax))[: lmax + 1]
    power *= octave_window(np.arange(lmax + 1), canvas.top) > 0
    return [canvas.random(power, rng) for _ in range(3)]


def _ripple_correction(canvas: Canvas, log_intensity: Array) -> Array:
    """Modes that take the join of two octaves onto its power law. No finer octave reaches that far down."""
    top, lmax = canvas.top, int(0.68 * canvas.top)
    modes, ell = canvas.analyze(log_intensity, lmax), np.arange(lmax + 1)
    power, fitted = canvas.spectrum(modes)[ell], (ell > 0.2 * top) & (ell < FADE_START * top)
    line = np.polyfit(np.log(ell[fitted]), np.log(power[fitted]), 1, w=ell[fitted] ** -0.5)
    change = filter_to(power, np.exp(np.polyval(line, np.log(np.maximum(ell, 1)))), smoothing=0.02) - 1
    return canvas.scale(modes, change * (fade(0.58 * top, lmax, lmax) - fade(0.27 * top, 0.33 * top, lmax)))


def _with_spectrum_of(canvas: Canvas, image: Array, model: Array) -> Array:
    """The modes of `image`. Noise alone would lack the power that an octave shares with the one before."""
    lmax = int(canvas.top)
    modes = canvas.analyze(image, lmax)
    has, wants = (canvas.spectrum(alm)[: lmax + 1] for alm in (modes, canvas.analyze(model, lmax)))
    kept = fade(0.15 * lmax, 0.3 * lmax, lmax)
    return canvas.scale(modes, kept + (1 - kept) * np.minimum(filter_to(has, wants), 2))


def _envelope(canvas: Canvas, image: Array, input_fwhm: float) -> Array:
    """The local root mean square. The floor hides the blur's ringing around the brightest sources."""
    lmax = int(1.2 * trusted_top(input_fwhm))
    modes = canvas.scale(canvas.analyze(image**2, lmax), gaussian_beam(ENVELOPE_BEAMS * input_fwhm, lmax))
    squares = canvas.draw(modes)
    floor = 0.02 * np.median(squares[::8, ::8]) + 1e-20
    return np.sqrt(np.maximum(squares, floor, out=squares), out=squares)
