"""Needlets: maps split by scale."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from polarsky.sphere.cells import CELLS
from polarsky.sphere.harmonics import Array, Grid, analyze, gauss_grid_for, resize, scale, synthesize


@dataclass(frozen=True, eq=False)
class Needlet:
    """One scale. The squared windows of a family sum to one."""

    peak: int
    window: Array

    @cached_property
    def lmax(self) -> int:
        return int(np.flatnonzero(self.window)[-1])

    @cached_property
    def grid(self) -> Grid:
        return gauss_grid_for(max(CELLS.shape[0] - 1, self.lmax))

    @cached_property
    def modes(self) -> Array:
        """How many modes each l brings to this scale."""
        ell = np.arange(len(self.window))
        return (2 * ell + 1) * (ell > 1) * self.window**2

    @cached_property
    def deviation(self) -> float:
        """The root mean square of this scale of a field with unit C_l."""
        return float(np.sqrt(self.modes.sum() / (4 * np.pi)))

    def split(self, alm: Array) -> Array:
        """This scale of scalar fields, as maps whose variance is the fields' mean C_l."""
        return synthesize(scale(resize(alm, self.lmax), self.window / self.deviation), self.grid)

    def merge(self, maps: Array) -> Array:
        """This scale's share of the fields: the inverse of `split`, once summed over a family."""
        alm = scale(analyze(maps, self.grid, self.lmax), self.window * self.deviation)
        return resize(alm, len(self.window) - 1)


def needlet_family(peaks: tuple[int, ...], lmax: int) -> tuple[Needlet, ...]:
    """Cosine windows, each rising from the peak before its own and falling to the one after."""
    triangles = (np.interp(np.arange(lmax + 1), peaks, row) for row in np.eye(len(peaks)))
    return tuple(Needlet(peak, np.sin(np.pi / 2 * triangle)) for peak, triangle in zip(peaks, triangles, strict=True))
