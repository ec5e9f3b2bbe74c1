"""Masks: weights from 0 to 1 on one HEALPix grid."""

import numpy as np
from ducc0.healpix import Healpix_Base

from polarsky.errors import InputError
from polarsky.sphere.cells import CELLS
from polarsky.sphere.frames import rotation
from polarsky.sphere.harmonics import Array, healpix_grid, smooth
from polarsky.sphere.maps import SkyMap, without_data

MASK_NSIDE = 64
MASK_GRID = healpix_grid(MASK_NSIDE)


def faintest_sky(brightness: Array, fraction: float) -> Array:
    """The tapered mask of the faintest `fraction` of a positive map."""
    blurred = smooth(np.log(brightness), MASK_GRID, fwhm_arcmin=600)
    return taper((blurred <= np.quantile(blurred, fraction)).astype(float), fwhm_arcmin=480)


def resample_mask(mask: SkyMap, frame: str) -> Array:
    """A mask of any Nside and ordering, averaged onto MASK_GRID in `frame`. A mask without a frame is not turned."""
    weights = mask_values(mask)
    low, high = float(weights.min()), float(weights.max())
    if not (low > -0.01 and high < 1.01):
        raise InputError(f"{mask.name}: runs from {low:g} to {high:g}; give a mask of weights from 0 to 1")
    points = healpix_grid(4 * MASK_NSIDE).directions
    values = weights[mask.pixels_at(points @ rotation(frame, mask.frame or frame).T)]
    parents = Healpix_Base(MASK_NSIDE, "RING").vec2pix(points)
    return np.clip(np.bincount(parents, values) / np.bincount(parents), 0, 1)


def mask_values(mask: SkyMap) -> Array:
    """Its first field, with the pixels that have no data masked."""
    values = next(iter(mask.fields.values())).astype(np.float32)
    return np.where(without_data(values), 0, values)


def taper(binary: Array, fwhm_arcmin: float) -> Array:
    """Soften the edges inwards, so that what was masked stays masked."""
    return binary * np.sin(np.pi / 2 * np.clip(2 * smooth(binary, MASK_GRID, fwhm_arcmin) - 1, 0, 1)) ** 2


def sky_fraction(mask: Array) -> float:
    """The share of the full sky's modes that the power of a masked map is worth."""
    return float(np.mean(mask**2) ** 2 / np.mean(mask**4))


def power_weights(mask: Array) -> Array:
    """The square of the mask on CELLS, which is what weighs a local power."""
    return np.clip(smooth(mask, MASK_GRID, fwhm_arcmin=300, onto=CELLS), 0, 1) ** 2
