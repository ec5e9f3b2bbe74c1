"""The generator's texture at the scales of degrees, for skies that stop there."""

import numpy as np

from polarsky.dust.canvases import Sphere
from polarsky.dust.model import load_dust_model
from polarsky.dust.octaves import known_window
from polarsky.sphere.harmonics import Array, lmax_of, resize, scale

_FIRST_TOP = 44


def with_filaments(log_intensity: Array, rng: np.random.Generator) -> Array:
    """Coefficients whose scales below a few degrees are grown anew, as those below 80 arcmin would be."""
    canvas, generator = Sphere(_FIRST_TOP), load_dust_model(None).generator()
    known = scale(resize(log_intensity, _FIRST_TOP), known_window(np.arange(_FIRST_TOP + 1), _FIRST_TOP))
    while canvas.top < lmax_of(log_intensity):
        canvas = canvas.finer()
        image = canvas.draw(known.astype(np.complex64))
        known = canvas.analyze(image + canvas.grow(generator, image, rng), int(canvas.top))
    return resize(known, lmax_of(log_intensity))
