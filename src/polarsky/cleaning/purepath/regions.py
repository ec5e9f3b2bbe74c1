"""The paper's maps, and the four flat regions that it cuts them into."""

from functools import cache

import numpy as np
from ducc0.healpix import Healpix_Base

from polarsky.sphere.harmonics import Array, analyze, resize, scale, synthesize
from polarsky.sphere.maps import Resolution

NSIDE, LMAX = 32, 64
RESOLUTION = Resolution(NSIDE, LMAX, 109.8)
GRID, BEAM = RESOLUTION.grid, RESOLUTION.beam
REGIONS = 4


@cache
def region_pixels() -> Array:
    """(region, Nside, 3 Nside): the RING pixels of a southern, an equatorial and a northern face in a row."""
    region, y, along = np.indices((REGIONS, NSIDE, 3 * NSIDE))
    face = np.choose(along // NSIDE, [8 + (region - 1) % 4, 4 + region, region])
    return Healpix_Base(NSIDE, "RING").xyf2pix(np.stack([along % NSIDE, y, face], axis=-1))


def to_regions(b: Array) -> Array:
    """B-mode coefficients with no beam, to images through the paper's beam."""
    return synthesize(scale(resize(b, LMAX), BEAM), GRID)[..., region_pixels()].astype(np.float32)


def to_sphere(regions: Array) -> Array:
    """Images to RING maps."""
    return regions.reshape(*regions.shape[:-3], -1)[..., np.argsort(region_pixels(), axis=None)]


def from_regions(regions: Array) -> Array:
    """The inverse of `to_regions`."""
    return scale(analyze(to_sphere(regions), GRID, LMAX, iterations=2), 1 / BEAM * (np.arange(LMAX + 1) > 1))
