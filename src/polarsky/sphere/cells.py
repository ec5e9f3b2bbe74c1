"""One coarse grid, shared by everything that varies slowly over the sky: local powers, gains and errors."""

from functools import cache

import numpy as np
from scipy import fft, sparse

from polarsky.sphere.harmonics import Array, Grid, gauss_grid

CELLS = gauss_grid(32)


def blur(cells: Array, width_degrees: float, hole_degrees: float = 0) -> Array:
    """Average over a Gaussian of this deviation, leaving out a hole around each cell if one is given."""
    by_order = np.moveaxis(fft.rfft(cells.reshape(-1, *CELLS.shape).astype(float)), (0, 2), (2, 0))
    blurred = (_kernel(width_degrees, hole_degrees) @ np.ascontiguousarray(by_order).view(float)).view(complex)
    return fft.irfft(np.moveaxis(blurred, (0, 2), (2, 0))).reshape(cells.shape)


def spread(cells: Array, grid: Grid) -> Array:
    """Interpolate onto a Gauss grid."""
    rings, longitudes = _interpolation(grid)
    return rings @ cells.astype(np.float32) @ longitudes.T


def pool(maps: Array, grid: Grid) -> Array:
    """Average the pixels of a Gauss grid around each cell, with the weights that `spread` uses."""
    rings, longitudes = _averaging(grid)
    return rings @ maps @ longitudes


def sampler(directions: Array) -> sparse.csr_array:
    """(point, cell): bilinear weights at unit vectors of shape (points, 3)."""
    x, y, z = directions.T
    positions = np.array(_positions(np.arctan2(np.hypot(x, y), z), np.arctan2(y, x)))[..., None]
    corners = np.floor(positions).astype(np.int32) + np.array([[[0, 0, 1, 1]], [[0, 1, 0, 1]]], np.int32)
    weights = np.prod(1 - np.abs(positions - corners), axis=0, dtype=np.float32)
    cells = np.ravel_multi_index(tuple(corners), CELLS.shape, mode="wrap")
    return sparse.csr_array((weights.ravel(), cells.ravel(), np.arange(0, cells.size + 1, 4)), (len(x), CELLS.size))


@cache
def _kernel(width_degrees: float, hole_degrees: float) -> Array:
    """(order, ring, ring): along a ring the average is a convolution, so a product of Fourier series."""
    directions = CELLS.directions
    angle = np.degrees(np.arccos(np.clip(np.einsum("ak,bxk->abx", directions[:, 0], directions), -1, 1)))
    weights = np.exp(-0.5 * (angle / width_degrees) ** 2) * CELLS.area
    if hole_degrees:
        weights *= -np.expm1(-((angle / hole_degrees) ** 4))
    return np.moveaxis(fft.rfft(weights / weights.sum(axis=(1, 2), keepdims=True)).real, 2, 0).copy()


@cache
def _interpolation(grid: Grid) -> tuple[Array, Array]:
    """Linear weights, as (ring, cell's ring) and (longitude, cell's longitude)."""

    def weights(positions: Array, count: int) -> Array:
        distances = (positions[:, None] - np.arange(count) + count / 2) % count - count / 2
        return np.maximum(1 - np.abs(distances), 0).astype(np.float32)

    rows, columns = _positions(grid.colatitude[:, 0], grid.longitude[0])
    return weights(rows, CELLS.shape[0]), weights(columns, CELLS.shape[1])


@cache
def _averaging(grid: Grid) -> tuple[Array, Array]:
    rings, longitudes = _interpolation(grid)
    rings = rings * grid.ring_area[:, None].astype(np.float32)
    return (rings / rings.sum(axis=0)).T.copy(), longitudes / longitudes.sum(axis=0)


def _positions(colatitudes: Array, longitudes: Array) -> tuple[Array, Array]:
    """In units of cells."""
    rings, width = CELLS.shape
    return np.interp(colatitudes, CELLS.rings["theta"], np.arange(rings)), longitudes * width / (2 * np.pi) - 0.5
