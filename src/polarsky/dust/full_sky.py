"""A full sky of sharp dust whose large scales are exactly the input's."""

import numpy as np

from polarsky.dust.canvases import Sphere
from polarsky.dust.cascade import Growth, grow_small_scales
from polarsky.dust.coarse import CoarseDust
from polarsky.dust.deblur import log_modes
from polarsky.dust.physical import make_physical
from polarsky.sphere.harmonics import (
    Array,
    Grid,
    analyze,
    fade,
    gauss_grid,
    gaussian_beam,
    healpix_grid,
    lmax_of,
    resize,
    scale,
    synthesize,
)

# The input is restored exactly below the first of these shares of its trusted range, and not at all above the second.
_RESTORED = (0.6, 0.72)
_LOG_ROUNDS = 2


def grow_full_sky(growth: Growth, nside: int, seed: int) -> dict[str, Array]:
    """I, Q and U in RING order and the input's unit. I is left out if the input has none."""
    coarse, fwhm_arcmin, start = growth.coarse, growth.fwhm_arcmin, growth.coarse.log_intensity
    small = grow_small_scales(growth, Sphere(coarse.top), start, start, start, range(growth.count), seed)
    # The beam has all but vanished by lmax, yet a sharp cut there would ring around bright sources.
    beam = gaussian_beam(fwhm_arcmin, growth.lmax) * fade(0.8 * growth.lmax, growth.lmax, growth.lmax)
    pixels, lmax = healpix_grid(nside), int(coarse.top)
    has_intensity = "I" in coarse.source.fields
    intensity = scale(_restored_intensity(small.log_intensity, growth), beam) if has_intensity else None
    eb = scale(np.array([small.e, small.b]), beam)
    del small  # The last canvas's map is as large as the result.

    # Multiplying by the amplitude spills power into the large scales, which are the input's alone.
    reach = min(4 * lmax, lmax_of(eb))
    grid = gauss_grid(reach + lmax)
    spilt = analyze(_modulated(resize(eb, reach), coarse, grid), grid, lmax, spin=2)
    large = scale(coarse.polarization, gaussian_beam(fwhm_arcmin, lmax)) - scale(spilt, _restoring_window(coarse))
    qu = _modulated(eb, coarse, pixels)
    qu += synthesize(large, pixels, spin=2)

    fields = {"Q": qu[0], "U": qu[1]}
    if intensity is not None:
        fields = {"I": synthesize(intensity, pixels), **fields}
        make_physical(fields, synthesize(coarse.log_intensity, pixels))
    for values in fields.values():
        values *= coarse.level
    return fields


def _modulated(eb: Array, coarse: CoarseDust, grid: Grid) -> Array:
    qu, amplitude = synthesize(eb, grid, spin=2), synthesize(coarse.log_amplitude, grid)
    qu *= np.exp(amplitude, out=amplitude)
    return qu


def _restored_intensity(log_intensity: Array, growth: Growth) -> Array:
    """Small scales on bright clouds move the large ones. Most of that is undone by a smooth factor,
    which cannot ring into faint sky, and the little that is left by a sum. The map is used up."""
    coarse, canvas = growth.coarse, Sphere(growth.coarse.top * 2**growth.count)
    lmax, reach = int(coarse.top), min(lmax_of(coarse.intensity), growth.lmax)
    beam, window = gaussian_beam(coarse.fwhm_arcmin, reach), _restoring_window(coarse)
    observed, sky = log_modes(resize(coarse.intensity, reach), lmax), np.exp(log_intensity, out=log_intensity)
    for _ in range(_LOG_ROUNDS):
        modelled = log_modes(scale(canvas.analyze(sky, reach), beam), lmax)
        factor = canvas.draw(scale(observed - modelled, window / beam[: lmax + 1]))
        sky *= np.exp(factor, out=factor)
    modes = canvas.analyze(sky, growth.lmax)
    shortfall = scale(resize(coarse.intensity, lmax), 1 / beam[: lmax + 1]) - resize(modes, lmax)
    return modes + resize(scale(shortfall, window), growth.lmax)


def _restoring_window(coarse: CoarseDust) -> Array:
    return fade(_RESTORED[0] * coarse.top, _RESTORED[1] * coarse.top, int(coarse.top))
