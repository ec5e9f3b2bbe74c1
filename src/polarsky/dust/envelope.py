"""The local strength of small scales, as far as the input resolves it."""

import numpy as np

from polarsky.dust.canvases import Canvas
from polarsky.dust.coarse import ENVELOPE_BEAMS
from polarsky.dust.octaves import trusted_top
from polarsky.sphere.harmonics import Array, gaussian_beam


def envelope_window(input_fwhm: float) -> Array:
    return gaussian_beam(ENVELOPE_BEAMS * input_fwhm, int(1.2 * trusted_top(input_fwhm)))


def envelope(canvas: Canvas, image: Array, input_fwhm: float) -> Array:
    """The local root mean square. The floor hides the blur's ringing around the brightest sources."""
    window = envelope_window(input_fwhm)
    squares = canvas.draw(canvas.scale(canvas.analyze(image**2, len(window) - 1), window))
    floor = 0.02 * np.median(squares[::8, ::8]) + 1e-20
    return np.sqrt(np.maximum(squares, floor, out=squares), out=squares)
