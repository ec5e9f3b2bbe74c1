"""The ladder of scales that dust is grown on. Each rung doubles the highest multipole, its `top`."""

import numpy as np

from polarsky.sphere.harmonics import Array

# A sky known up to `top` fades out from this share of it. A sharper cut would ring around the Galactic plane.
FADE_START = 0.62
# The highest multipole of an octave is this share of what its pixels could hold.
PIXEL_FILL = 0.75
# Octaves are numbered so that the first one above an 80' input is 0.
_FIRST_TOP = 270.0


def trusted_top(fwhm_arcmin: float) -> float:
    """Above l = 180 degrees / FWHM, a real map is noise."""
    return 10_800 / fwhm_arcmin


def octave_number(top: float) -> float:
    return float(np.log2(top / _FIRST_TOP))


def octave_pixel(top: float) -> float:
    """The pixel of the octave that ends at `top`, in radians."""
    return PIXEL_FILL * np.pi / top


def known_window(ell: Array, top: float) -> Array:
    """The window on a sky that is known up to `top`."""
    return np.sin(np.pi / 2 * np.clip((1 - ell / top) / (1 - FADE_START), 0, 1)) ** 2


def octave_window(ell: Array, top: float) -> Array:
    """The window on an independent field that brings the power of a sky known to `top` / 2 up to `top`."""
    return np.sqrt(known_window(ell, top) ** 2 - known_window(ell, top / 2) ** 2)
