"""The HEALPix pixel window, computed so that nothing has to be downloaded."""

from functools import cache

import numpy as np
from ducc0.healpix import Healpix_Base
from numpy.polynomial.legendre import legvander

from polarsky.sphere.harmonics import Array

_PIXELS, _ANGLE_BINS = 300, 256


@cache
def pixel_window(nside: int, lmax: int) -> Array:
    """Good to 1e-3 up to l = 3 Nside. Its square is the mean of P_l over the pairs of points in a pixel."""
    # The error of a mean over sub-pixels falls as the square of their size, so Richardson's step removes it.
    coarse, fine = (_mean_legendre(nside, lmax, split) for split in (4, 8))
    return np.sqrt((4 * fine - coarse) / 3)


def _mean_legendre(nside: int, lmax: int, split: int) -> Array:
    # Steps of the golden ratio spread a few pixels evenly over all rings and shapes.
    steps = np.arange(_PIXELS)
    directions = np.stack([np.arccos((steps + 0.5) / _PIXELS), 2 * np.pi * (steps * 0.6180339887 % 1)], axis=1)
    base, children = Healpix_Base(nside, "RING"), Healpix_Base(nside * split, "RING")
    offsets = np.array([(x, y, 0) for x in range(split) for y in range(split)])
    corners = base.pix2xyf(base.ang2pix(directions)) * [split, split, 1]
    points = children.pix2vec(children.xyf2pix(corners[:, None] + offsets))
    gaps = np.maximum(1 - points @ points.swapaxes(1, 2), 0).ravel()
    bins = (np.sqrt(gaps / gaps.max()) * _ANGLE_BINS).astype(int)
    counts = np.bincount(bins)
    return counts @ legvander(1 - np.bincount(bins, gaps) / np.maximum(counts, 1), lmax) / gaps.size
