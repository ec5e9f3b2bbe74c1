"""Maps with gaps: fill them, and keep the E-modes that a gap hides from passing for B-modes."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from ducc0.healpix import Healpix_Base

from polarsky.seeds import stream
from polarsky.sphere.harmonics import (
    Array,
    Grid,
    analyze,
    fade,
    gauss_grid_for,
    healpix_grid,
    lmax_of,
    random_alm,
    scale,
    smooth,
    synthesize,
    weigh_gradient,
)
from polarsky.sphere.maps import nside_of, regrade, to_nested, to_ring

_RELAXATIONS, _INTERPOLATIONS, _COARSE_NSIDE = 8, 4, 256
# The E-modes leak into B with 1 / (2 n + 1) of their amplitude at most. Finer grids take the fewer steps.
_STEPS, _FEWER_STEPS = 20, 12
_SPARINGS = 2
# Where less of the nearby sky than the first of these is missing, filling is enough.
_MISSING_RANGE = 0.08, 0.4


def filled(maps: Array, holes: Array) -> Array:
    """Continue RING maps into their holes: each takes the mean of the smallest parent pixel that has data."""
    nested, known = to_nested(np.where(holes, 0, maps)), to_nested(~holes).astype(maps.dtype)
    maps = to_ring(_pull_push(nested, known))
    # The steps of that fill are smoothed where they are near the data.
    nside = nside_of(holes)
    near = np.flatnonzero(holes & to_ring(regrade(regrade(known, nside // 4), nside) > 0))
    neighbours = Healpix_Base(nside, "RING").neighbors(near)
    neighbours = np.where(neighbours < 0, near[:, None], neighbours)
    for _ in range(_RELAXATIONS):
        maps[:, near] = maps[:, neighbours].mean(axis=-1)
    return maps


def filled_polarization(qu: Array, holes: Array) -> Array:
    """As `filled`. But coarse pixels differ too much from their neighbours, so lone ones come from the harmonics."""
    qu, nside = filled(qu, holes), nside_of(holes)
    if nside > _COARSE_NSIDE:
        return qu
    edge = np.flatnonzero(holes & to_ring(regrade(regrade(to_nested(holes), nside // 2), nside) < 1))
    lone = edge[holes[Healpix_Base(nside, "RING").neighbors(edge)].sum(axis=1) <= 2]
    grid, lmax = healpix_grid(nside), 5 * nside // 2
    for _ in range(_INTERPOLATIONS if len(lone) > 0.02 * len(edge) else 0):
        qu[:, lone] = synthesize(scale(analyze(qu, grid, lmax, 2), fade(1.3 * nside, lmax, lmax)), grid, 2)[:, lone]
    return qu


@dataclass(frozen=True)
class Purifier:
    """One linear operator, the same for every band, so that foregrounds cancel after it as they did before.

    It changes Q and U only in the gaps, and so that the B-modes which reach into them vanish (Lewis, Challinor
    & Turok 2002). What could be either E or B is thus called E.
    """

    missing: Array
    """(pattern, pixel): the share of each RING pixel that has no data, for each pattern that the bands have."""
    lmax: int
    """Of the input. Only the first 80% of its multipoles come out sound."""

    @cached_property
    def grid(self) -> Grid:
        return gauss_grid_for(self.lmax)

    @cached_property
    def gap(self) -> Array:
        """1 in the gaps, falling to 0 within a few pixels of the grid."""
        source = healpix_grid(nside_of(self.missing))
        nearby = smooth(self.missing.astype(np.float32), source, 18_000 / self.lmax, onto=self.grid).max(axis=0)
        return np.sin(np.pi / 2 * np.interp(nearby, _MISSING_RANGE, (0, 1)), dtype=np.float32) ** 2

    def __call__(self, alms: Array) -> Array:
        """(..., E or B, alm) to the same."""
        purified = self._once(alms)
        # A bright, smooth field would lose its B in a hole, and so gain small scales. It is known there, and is spared.
        for _ in range(_SPARINGS if self._has_holes else 0):
            known = scale(purified, fade(15, 60, self.lmax))
            purified = self._once(alms - known) + known
        return purified

    @cached_property
    def _has_holes(self) -> bool:
        return bool((self.gap[smooth(self.gap, self.grid, 600) < 0.15] > 0).any())

    def _once(self, alms: Array) -> Array:
        window = fade(0.7 * self.lmax, self.lmax + 2, self.lmax)
        alms = scale(alms, window)
        alms = alms - self._in_gap(alms, _weigh)
        # A Chebyshev series of the operator that gives a B-mode's share in the gap, and the source that it takes.
        b, steps = alms[..., 1, :], _STEPS if self.lmax < 200 else _FEWER_STEPS
        terms, sources = (-b, b), (0 * b, 0 * b)
        for _ in range(steps):
            sources = sources[1], 2 * sources[1] - sources[0] + 4 * terms[1]
            terms = terms[1], 2 * terms[1] - terms[0] - 4 * self._in_gap(terms[1], weigh_gradient)
        return scale(alms - self._in_gap(_as_b(sources[1]), _weigh) / (2 * steps + 1), 1 / window)

    def deconvolve(self, alms: Array, windows: Array) -> Array:
        """Purify (band, E or B, alm), and divide out their (band, l) windows."""
        # The bands go in at one resolution, as far as that is had without blowing up a wide beam's noise.
        first = (windows**4 + 0.01) ** 0.25
        return scale(
            self(scale(alms, 1 / first[:, None]).astype(np.complex64)).astype(complex), (first / windows)[:, None]
        )

    def probes(self) -> Array:
        """(before or after, probe, alm): white B-modes, which measure the loss. Large scales need more of them."""
        power = np.tile(np.arange(self.lmax + 1) > 1, (max(1500 // self.lmax, 2), 1))
        white = random_alm(1.0 * power, stream(0, "probes")).astype(np.complex64)
        return np.array([white, self(_as_b(white))[:, 1]])

    def _in_gap(self, alms: Array, weigh: Callable[[Array, Array, Grid], Array]) -> Array:
        """Only the rings that cross the gaps are transformed, or those that cross the data if they are fewer."""
        of_gaps, of_data = self.gap.max(axis=1) > 0, self.gap.min(axis=1) < 1
        if of_gaps.sum() <= of_data.sum():
            return weigh(alms, self.gap[of_gaps], self.grid.some_rings(of_gaps))
        return alms - weigh(alms, 1 - self.gap[of_data], self.grid.some_rings(of_data))


def _weigh(alms: Array, weights: Array, grid: Grid) -> Array:
    return analyze(synthesize(alms, grid, spin=2) * weights, grid, lmax_of(alms), spin=2)


def _as_b(b: Array) -> Array:
    return np.stack([np.zeros_like(b), b], axis=-2)


def _pull_push(sums: Array, counts: Array) -> Array:
    means, children = sums / np.maximum(counts, 1), 12 if len(counts) == 12 else 4
    if counts.all():
        return means
    parents = _pull_push(
        *(part.reshape(*part.shape[:-1], -1, children) @ np.ones(children, part.dtype) for part in (sums, counts))
    )
    return np.where(counts > 0, means, np.repeat(parents, children, axis=-1))
