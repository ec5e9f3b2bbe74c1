"""The 174 patches that cover the sky, and the 49 sub-patches of each."""

from dataclasses import replace
from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import gaussian_filter, map_coordinates

from polarsky.sphere.harmonics import Array, Grid
from polarsky.sphere.tiles import Tile, columns_east_of

SIDE, PIXEL = 320, np.radians(3.75 / 60)
ZOOM, SMOOTHING_ARCMIN = 4, 16.0
_STRIDE, _ACROSS = SIDE // 2, 2 * ZOOM - 1
_TAPER_SHARE = 0.1
# A patch's corners are this far from its centre.
_RADIUS = np.radians(14.2)


def sky_tiles() -> list[Tile]:
    """Rings of 20 patches up to 54 degrees, rings of 10 at 72, and 7 turned copies at each pole."""
    counts = {0: 20, 18: 20, 36: 20, 54: 20, 72: 10, 90: 7}
    return [
        Tile(np.radians(90 - latitude), 2 * np.pi * step / counts[abs(latitude)], PIXEL, (SIDE, SIDE))
        for latitude in range(-90, 91, 18)
        for step in range(counts[abs(latitude)])
    ]


def enlarged(patch: Array) -> Array:
    """A 12' patch on four times finer pixels, smoothed to 20'."""
    deviation = np.radians(SMOOTHING_ARCMIN / 60) / np.sqrt(8 * np.log(2)) / (PIXEL / ZOOM)
    return gaussian_filter(patch.repeat(ZOOM, axis=0).repeat(ZOOM, axis=1), deviation)


def divide(image: Array) -> Array:
    """The (49, SIDE, SIDE) sub-patches of an enlarged patch."""
    return sliding_window_view(image, (SIDE, SIDE))[::_STRIDE, ::_STRIDE].reshape(-1, SIDE, SIDE)


def compose(sub_patches: Array) -> Array:
    """The inverse of `divide`, under cos^2 windows that are flat towards the outer edges."""
    windows = np.tile(np.sin(np.pi * (np.arange(SIDE, dtype=np.float32) + 0.5) / SIDE) ** 2, (_ACROSS, 1))
    windows[0, :_STRIDE] = windows[-1, _STRIDE:] = 1
    image = np.zeros((ZOOM * SIDE, ZOOM * SIDE), np.float32)
    for (row, column), patch in zip(product(range(_ACROSS), repeat=2), sub_patches, strict=True):
        image[row * _STRIDE :, column * _STRIDE :][:SIDE, :SIDE] += np.outer(windows[row], windows[column]) * patch
    return image


def tapered_on_grid(images: Array, tile: Tile, grid: Grid) -> tuple[tuple[Array, Array], Array]:
    """Where a patch lies on a Gauss grid; and there, its images under a 2-degree taper and last the taper itself."""
    side, theta, east = images.shape[-1], grid.rings["theta"], columns_east_of(tile.longitude, grid)
    rows = np.flatnonzero(np.abs(theta - tile.colatitude) < _RADIUS)
    reach = np.sin(_RADIUS) / max(np.sin(tile.colatitude), 1e-9)
    columns = np.flatnonzero(np.abs(east) <= (np.arcsin(reach) if reach < 1 else np.pi))
    fine = replace(tile, pixel=PIXEL * SIDE / side, shape=(side, side))
    position = fine.position(theta[rows, None], east[columns])
    depth = side / 2 - np.abs(position - (side - 1) / 2)
    inside = depth.min(axis=0) > 0
    taper = np.prod(np.sin(np.pi / 2 * np.minimum(depth[:, inside] / (_TAPER_SHARE * side), 1)) ** 2, axis=0)
    values = [map_coordinates(image, position[:, inside], order=3, mode="mirror") * taper for image in images]
    down, across = np.nonzero(inside)
    return (rows[down], columns[across]), np.array([*values, taper], np.float32)
