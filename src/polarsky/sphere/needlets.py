"""Needlets: maps split by scale, with local averages and local gains on one shared grid of cells."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from polarsky.sphere.harmonics import Array, Grid, analyze, gauss_grid, resize, scale, synthesize

CELLS = gauss_grid(32)


@dataclass(frozen=True, eq=False)
class Needlet:
    """One scale. The squared windows of a family sum to one."""

    window: Array

    @cached_property
    def lmax(self) -> int:
        return int(np.flatnonzero(self.window)[-1])

    @cached_property
    def grid(self) -> Grid:
        return gauss_grid(max(CELLS.shape[0], self.lmax + 1 + self.lmax // 8) if self.lmax < 100 else self.lmax + 1)

    @cached_property
    def modes(self) -> Array:
        """How many modes each l brings to this scale."""
        ell = np.arange(len(self.window))
        return np.asarray((2 * ell + 1) * (ell > 1) * self.window**2)

    def split(self, alm: Array) -> Array:
        """This scale of scalar fields, as maps whose variance is the fields' mean C_l."""
        return synthesize(scale(resize(alm, self.lmax), self.window / self._deviation), self.grid)

    def merge(self, maps: Array) -> Array:
        """This scale's share of the fields: the inverse of `split`, once summed over a family."""
        alm = scale(analyze(maps, self.grid, self.lmax), self.window * self._deviation)
        return resize(alm, len(self.window) - 1)

    def spread(self, cells: Array) -> Array:
        """Interpolate from CELLS to this scale's pixels."""
        rings, longitudes = self._interpolation
        return np.asarray(rings @ cells.astype(np.float32) @ longitudes.T)

    def pool(self, maps: Array) -> Array:
        """Average this scale's pixels around each of CELLS, with the weights that `spread` uses."""
        rings, longitudes = self._interpolation
        rings = rings * self.grid.ring_area[:, None].astype(np.float32)
        return np.asarray((rings / rings.sum(axis=0)).T @ maps @ (longitudes / longitudes.sum(axis=0)))

    @cached_property
    def _deviation(self) -> float:
        return float(np.sqrt(self.modes.sum() / (4 * np.pi)))

    @cached_property
    def _interpolation(self) -> tuple[Array, Array]:
        return (
            _linear_weights(self.grid.colatitude[:, 0], CELLS.colatitude[:, 0], None),
            _linear_weights(self.grid.longitude[0], CELLS.longitude[0], 2 * np.pi),
        )


def needlet_family(peaks: tuple[int, ...], lmax: int) -> tuple[Needlet, ...]:
    """Cosine windows, each rising from the peak before its own and falling to the one after."""
    triangles = (np.interp(np.arange(lmax + 1), peaks, row) for row in np.eye(len(peaks)))
    return tuple(Needlet(np.sin(np.pi / 2 * triangle)) for triangle in triangles)


def sample_cells(cells: Array, directions: Array) -> Array:
    """Interpolate maps on CELLS at unit vectors of shape (points, 3)."""
    x, y, z = directions.T
    rings = _linear_weights(np.arctan2(np.hypot(x, y), z), CELLS.colatitude[:, 0], None)
    longitudes = _linear_weights(np.arctan2(y, x), CELLS.longitude[0], 2 * np.pi)
    return np.asarray(np.einsum("...px,px->...p", rings @ cells.astype(np.float32), longitudes))


def _linear_weights(points: Array, nodes: Array, period: float | None) -> Array:
    return np.array([np.interp(points, nodes, row, period=period) for row in np.eye(len(nodes))], np.float32).T
