"""The joint posterior of r and A_lens on a grid, and its marginals."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.interpolate import CubicSpline

from polarsky.errors import InputError
from polarsky.sphere.harmonics import Array

LARGEST_R, LARGEST_A_LENS = 10.0, 30.0
# The grid shrinks onto the region within this many e-folds of the peak.
_E_FOLDS = 12.0


@dataclass(frozen=True)
class LensingPrior:
    """A Gaussian on A_lens >= 0. An infinite deviation makes it flat."""

    mean: float = 1.0
    deviation: float = 0.05

    def __post_init__(self) -> None:
        if not 0 <= self.mean <= 3:
            raise InputError(f"the prior's A_lens is {self.mean}; give a number from 0 to 3")
        if not self.deviation >= 1e-4:
            raise InputError(f"the prior's deviation of A_lens is {self.deviation}; give 0.0001 or more")

    def log_density(self, a_lens: Array | float) -> Array:
        return -np.square((a_lens - self.mean) / self.deviation) / 2


@dataclass(frozen=True)
class Marginal:
    """The mode and the highest-density intervals."""

    best: float
    low68: float
    high68: float
    low95: float
    high95: float


@dataclass(frozen=True)
class Posterior:
    r_grid: Array
    a_lens_grid: Array
    density: Array
    """(r, A_lens), with a peak of one."""

    @property
    def r(self) -> Marginal:
        return summarize(self.r_grid, np.trapezoid(self.density, axis=1))

    @property
    def a_lens(self) -> Marginal:
        return summarize(self.a_lens_grid, np.trapezoid(self.density, self.r_grid, axis=0))

    @property
    def peak(self) -> tuple[float, float]:
        """The most probable pair."""
        row, column = np.unravel_index(self.density.argmax(), self.density.shape)
        return float(self.r_grid[row]), float(self.a_lens_grid[column])


def map_posterior(log_likelihood: Callable[[Array, Array], Array], prior: LensingPrior) -> Posterior:
    """`log_likelihood` takes a column of r and a row of A_lens. The prior on r >= 0 is flat."""

    def evaluate(r: Array, a_lens: Array) -> Array:
        log_density = log_likelihood(r[:, None], a_lens[None]) + prior.log_density(a_lens)
        return log_density - log_density.max()

    ranges = np.array([[0, LARGEST_R], [0, LARGEST_A_LENS]])
    for _ in range(12):
        r, a_lens = np.linspace(ranges[:, 0], ranges[:, 1], 32).T
        log_density = evaluate(r, a_lens)
        narrower = np.array([_span(r, log_density.max(axis=1)), _span(a_lens, log_density.max(axis=0))])
        settled = np.all(np.diff(narrower) > 0.8 * np.diff(ranges))
        ranges = narrower
        if settled:
            break
    # Closer together at the low end, where a limit on r has its structure.
    r = ranges[0, 0] + np.linspace(0, 1, 120) ** 1.5 * (ranges[0, 1] - ranges[0, 0])
    a_lens = np.linspace(ranges[1, 0], ranges[1, 1], 32)
    return Posterior(r, a_lens, np.exp(evaluate(r, a_lens)))


def summarize(grid: Array, density: Array) -> Marginal:
    points = np.linspace(grid[0], grid[-1], 5001)
    fine = np.exp(CubicSpline(grid, np.log(np.maximum(density / density.max(), 1e-30)))(points))
    inner, outer = (points[fine >= density_level(fine, mass)] for mass in (0.6827, 0.95))
    return Marginal(*map(float, (points[fine.argmax()], inner[0], inner[-1], outer[0], outer[-1])))


def density_level(density: Array, mass: float, cell_sizes: Array | float = 1.0) -> float:
    """The density above which `mass` of the probability lies."""
    order = np.argsort(density, axis=None)[::-1]
    enclosed = np.cumsum((density * cell_sizes).ravel()[order])
    return float(density.ravel()[order[np.searchsorted(enclosed, mass * enclosed[-1])]])


def _span(grid: Array, log_density: Array) -> tuple[float, float]:
    """The range of the likely points, with a margin of two steps."""
    first, last = np.flatnonzero(log_density > -_E_FOLDS)[[0, -1]]
    return grid[max(first - 2, 0)], grid[min(last + 2, len(grid) - 1)]
