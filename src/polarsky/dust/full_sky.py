"""A full sky of sharp dust whose large scales are the input's."""

import numpy as np

from polarsky.dust.canvases import Sphere
from polarsky.dust.cascade import Growth, grow_small_scales
from polarsky.dust.coarse import CoarseDust
from polarsky.dust.physical import make_physical
from polarsky.dust.restoring import restored_intensity, where_bright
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


def grow_full_sky(growth: Growth, nside: int, seed: int) -> dict[str, Array]:
    """I, Q and U in RING order and the input's unit. I is left out if the input has none."""
    coarse, fwhm_arcmin, start = growth.coarse, growth.fwhm_arcmin, growth.coarse.log_intensity
    small = grow_small_scales(growth, Sphere(coarse.top), start, start, start, range(growth.count), seed)
    # The beam has all but vanished by lmax, yet a sharp cut there would ring around bright sources.
    beam = gaussian_beam(fwhm_arcmin, growth.lmax) * fade(0.8 * growth.lmax, growth.lmax, growth.lmax)
    pixels, lmax = healpix_grid(nside), int(coarse.top)
    has_intensity = "I" in coarse.source.fields
    intensity = scale(restored_intensity(small.log_intensity, growth), beam) if has_intensity else None
    eb = scale(np.array([small.e, small.b]), beam)
    del small  # The last canvas's map is as large as the result.

    # Multiplying by the amplitude spills power into the large scales, which are the input's alone.
    reach = min(4 * lmax, lmax_of(eb))
    grid = gauss_grid(reach + lmax)
    spilt = analyze(_modulated(resize(eb, reach), coarse, grid), grid, lmax, spin=2)
    undone = where_bright(scale(spilt, 1 / beam[: lmax + 1]), coarse.log_amplitude, coarse)
    large = scale(resize(coarse.polarization, lmax_of(undone)) - undone, gaussian_beam(fwhm_arcmin, lmax_of(undone)))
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
