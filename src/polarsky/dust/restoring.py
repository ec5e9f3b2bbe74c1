"""Give a grown sky its input's large scales again, which small scales on bright clouds have moved."""

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from polarsky.dust.canvases import Sphere
from polarsky.dust.cascade import Growth
from polarsky.dust.coarse import CoarseDust
from polarsky.dust.deblur import log_modes
from polarsky.sphere.harmonics import (
    Array,
    analyze,
    fade,
    gauss_grid,
    gaussian_beam,
    lmax_of,
    multiplicity,
    resize,
    scale,
    synthesize,
)
from polarsky.threads import serial_blas

# The input is restored in full below the first of these shares of its trusted range, and not at all above the second.
_RESTORED = (0.6, 0.72)
_LOG_ROUNDS = 2
# At a power of 2 the relative change would be least, but it takes four times the steps to find.
_BRIGHTNESS_POWER, _STEPS = 1.5, 40


def restored_intensity(log_intensity: Array, growth: Growth) -> Array:
    """Most is done by a smooth factor, and the little that is left by a sum. The map is used up."""
    coarse, canvas = growth.coarse, Sphere(growth.coarse.top * 2**growth.count)
    lmax, reach = int(coarse.top), min(lmax_of(coarse.intensity), growth.lmax)
    beam = gaussian_beam(coarse.fwhm_arcmin, reach)
    window = fade(_RESTORED[0] * coarse.top, _RESTORED[1] * coarse.top, lmax)
    observed, sky = log_modes(resize(coarse.intensity, reach), lmax), np.exp(log_intensity, out=log_intensity)
    for _ in range(_LOG_ROUNDS):
        modelled = log_modes(scale(canvas.analyze(sky, reach), beam), lmax)
        factor = canvas.draw(scale(observed - modelled, window / beam[: lmax + 1]))
        sky *= np.exp(factor, out=factor)
    modes = canvas.analyze(sky, growth.lmax)
    shortfall = scale(resize(coarse.intensity, lmax), 1 / beam[: lmax + 1]) - resize(modes, lmax)
    return modes + resize(where_bright(shortfall, coarse.log_intensity, coarse), growth.lmax)


def where_bright(change: Array, log_brightness: Array, coarse: CoarseDust) -> Array:
    """Modes that have the restored scales of `change`, which is a scalar or E and B, and lie where the sky is bright.

    Those scales alone would ring from bright clouds over the faint sky. So this is the least field that has them,
    counted against the brightness: a weight times a field of those scales.
    """
    lmax, reach, spin = int(_RESTORED[0] * coarse.top), int(2 * coarse.top), 2 * (change.ndim - 1)
    grid, wanted, unit = gauss_grid(reach + 1), resize(change, lmax), np.sqrt(multiplicity(lmax))
    weight = np.exp(_BRIGHTNESS_POWER * synthesize(log_brightness, grid))

    def flat(alm: Array) -> Array:
        return np.ravel(alm * unit).astype(complex).view(float)

    def drawn(vector: Array) -> Array:
        return synthesize((vector.view(complex).reshape(wanted.shape) / unit).astype(np.complex64), grid, spin)

    def times(factor: Array) -> LinearOperator:
        size = 2 * wanted.size
        return LinearOperator((size, size), lambda x: flat(analyze(factor * drawn(x), grid, lmax, spin)), dtype=float)

    with serial_blas():
        field = cg(times(weight), flat(wanted), rtol=2e-3, maxiter=_STEPS, M=times(1 / weight))[0]
    return scale(analyze(weight * drawn(field), grid, reach, spin), fade(0.7 * reach, reach, reach))
