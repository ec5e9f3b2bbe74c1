"""Flat square images of the sphere, cut from maps on a Gauss grid and blended back into them."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy.ndimage import map_coordinates

from polarsky.sphere.harmonics import Array, Grid

# A cubic spline has forgotten the edge of its data after this many pixels.
_SPLINE_REACH = 8


@dataclass(frozen=True)
class Tile:
    """A stereographic view, which keeps shapes. Rows run south and columns east. Angles are in radians."""

    colatitude: float
    longitude: float
    pixel: float
    shape: tuple[int, int]

    def angles(self) -> tuple[Array, Array]:
        """The colatitude of each pixel, and its longitude east of the centre."""
        south, east = np.ix_(*((np.arange(count) - (count - 1) / 2) * self.pixel / 2 for count in self.shape))
        squared = south**2 + east**2
        cos, sin = np.cos(self.colatitude), np.sin(self.colatitude)
        outward, up = (1 - squared) * sin + 2 * south * cos, (1 - squared) * cos - 2 * south * sin
        return np.arctan2(np.hypot(outward, 2 * east), up), np.arctan2(2 * east, outward)

    def position(self, colatitude: Array, east: Array) -> Array:
        """The (row, column) of points on the sphere: the inverse of `angles`."""
        cos, sin = np.cos(self.colatitude), np.sin(self.colatitude)
        outward, up = np.sin(colatitude) * np.cos(east), np.cos(colatitude)
        stretch = 2 / self.pixel / (1 + outward * sin + up * cos)
        offsets = (outward * cos - up * sin) * stretch, np.sin(colatitude) * np.sin(east) * stretch
        return np.array([offset + (count - 1) / 2 for offset, count in zip(offsets, self.shape, strict=True)])

    def cut(self, sky: Array, grid: Grid) -> Array:
        """Interpolate a scalar map. Its grid should have at least twice the rings that its lmax needs."""
        (rings, width), theta = grid.shape, grid.rings["theta"]
        colatitude, east = self.angles()
        # Beyond a pole lie the same rings again, half a turn round.
        rows = np.interp(colatitude, np.r_[-theta[0], theta, np.pi + theta[0]], np.arange(-1, rings + 1))
        columns = (self.longitude + east) * width / (2 * np.pi) - 0.5
        row_range, column_range = (
            np.arange(int(np.floor(x.min())) - _SPLINE_REACH, int(x.max()) + _SPLINE_REACH + 1) for x in (rows, columns)
        )
        beyond = (row_range < 0) | (row_range >= rings)
        mirrored = np.where(beyond, (-1 - row_range) % rings, row_range)
        box = sky[mirrored[:, None], (column_range + beyond[:, None] * (width // 2)) % width]
        return map_coordinates(box, [rows - row_range[0], columns - column_range[0]], order=3, mode="mirror")

    def cut_polarization(self, qu: Array, grid: Grid) -> Array:
        """Q and U, turned from the meridians to the tile's own axes."""
        colatitude, east = self.angles()
        # The angle of the image of a meridian, which is the projection's whole turn since it keeps angles.
        half_sum, half_difference = (colatitude + self.colatitude) / 2, (colatitude - self.colatitude) / 2
        turn = 2 * np.arctan2(np.sin(east / 2) * np.cos(half_sum), np.cos(east / 2) * np.cos(half_difference))
        turned = (self.cut(qu[0], grid) + 1j * self.cut(qu[1], grid)) * np.exp(2j * turn)
        return np.array([turned.real, turned.imag], qu.dtype)


@dataclass(frozen=True)
class Panel:
    """One piece of a mosaic: a range of colatitude and longitude, whose edges fade over `overlap` to each side."""

    north: float
    south: float
    longitude: float
    half_width: float
    overlap: float

    def tile(self, pixel: float, margin: int) -> Tile:
        """The smallest view that holds the panel with this many pixels to spare."""
        centre = 0.0 if self.north <= 0 else np.pi if self.south >= np.pi else (self.north + self.south) / 2
        colatitude = np.linspace(max(self.north - self.overlap, 0), min(self.south + self.overlap, np.pi), 9)
        east = np.linspace(-1, 1, 17) * (self.half_width + self._east_overlap)
        extent = np.abs(Tile(centre, 0, pixel, (1, 1)).position(colatitude[:, None], east)).max(axis=(1, 2))
        rows, columns = (8 * int(np.ceil((half + margin) / 4)) for half in extent)
        return Tile(centre, self.longitude, pixel, (rows, columns))

    def project(self, image: Array, tile: Tile, grid: Grid) -> tuple[tuple[slice, Array], Array]:
        """Where the panel lies on the grid, and the faded image there.

        The squares of the fades sum to one over a mosaic, so independent images keep their power.
        """
        theta, east = grid.rings["theta"], columns_east_of(self.longitude, grid)
        rows = slice(*np.searchsorted(theta, [self.north - self.overlap, self.south + self.overlap]))
        columns = np.flatnonzero(np.abs(east) <= self.half_width + self._east_overlap)
        colatitude, east = theta[rows, None], east[columns]
        values = map_coordinates(image, tile.position(colatitude, east), order=3, mode="mirror")
        return (rows, columns), self.fade(colatitude, east) * values

    def fade(self, colatitude: Array, east: Array) -> Array:
        fade = _fade(np.minimum(colatitude - self.north, self.south - colatitude) / self.overlap)
        return fade * _fade((self.half_width - np.abs(east)) / self._east_overlap) if self._east_overlap else fade

    @property
    def _east_overlap(self) -> float:
        return 0.0 if self.half_width >= np.pi else self.overlap / np.sin((self.north + self.south) / 2)


def mosaic(side: float, overlap: float, rng: np.random.Generator) -> list[Panel]:
    """Cover the sphere with two caps and rows of panels about `side` across, each row turned at random."""
    count = int(np.ceil(np.pi / side * rng.uniform(1, 1.3)))
    edges = (np.arange(count) + 0.5) * np.pi / count
    panels = [Panel(-1, edges[0], 0, np.pi, overlap), Panel(edges[-1], np.pi + 1, 0, np.pi, overlap)]
    for north, south in pairwise(edges):
        across = int(np.ceil(2 * np.pi * np.sin([north, south]).max() / side))
        longitudes = 2 * np.pi * (np.arange(across) + rng.random()) / across
        panels += [Panel(north, south, longitude, np.pi / across, overlap) for longitude in longitudes]
    return panels


def columns_east_of(longitude: float, grid: Grid) -> Array:
    """How far east each column of a Gauss grid lies, from -pi to pi."""
    width = grid.shape[1]
    return ((np.arange(width) + 0.5) * 2 * np.pi / width - longitude + np.pi) % (2 * np.pi) - np.pi


def _fade(inside: Array) -> Array:
    return np.sin(np.pi / 4 * (1 + np.clip(inside, -1, 1)))
