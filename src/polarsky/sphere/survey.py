"""What is uneven in a data set: where it has data, and how its noise varies."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from polarsky.sphere.cells import CELLS
from polarsky.sphere.harmonics import Array, Grid, alm_size, gaussian_beam, lmax_of, scale, smooth, synthesize
from polarsky.sphere.masks import MASK_GRID, inward_taper

_TAPER_ARCMIN = 420


@dataclass(frozen=True, eq=False)
class Survey:
    """Maps are Galactic, on MASK_GRID. The default is the whole sky with even noise."""

    missing: Array = field(default_factory=lambda: np.zeros(MASK_GRID.size, np.float32))
    """The share of each pixel that lies in a gap."""
    variance: Array = field(default_factory=lambda: np.ones(MASK_GRID.size, np.float32))
    """The noise power over that of the bands' noise spectra. It goes on smoothly into the gaps."""
    probes: Array = field(default_factory=lambda: np.zeros((2, 0, alm_size(2)), np.complex64))
    """(before or after, probe, alm): white B-modes, and what the purification at the gaps leaves of them."""

    @property
    def has_gaps(self) -> bool:
        return bool(self.probes.size)

    @cached_property
    def weights(self) -> Array:
        """A mask that falls to zero at the edges of the data, and takes no notice of small holes."""
        return inward_taper(1 - self.missing, _TAPER_ARCMIN) if self.has_gaps else np.ones(MASK_GRID.size)

    @cached_property
    def kept(self) -> Array:
        """On CELLS: the share of a white field's B power that is left."""
        if not self.has_gaps:
            return np.ones(CELLS.shape)
        before, after = smooth(self._probe_powers(self.probes, 0), MASK_GRID, 420, onto=CELLS)
        return np.clip(after / before, 0, 1)

    def lost(self, fwhm_arcmin: float) -> Array:
        """The share of a white B map's variance under this beam that is missing from each pixel."""
        if not self.has_gaps:
            return np.zeros(MASK_GRID.size)
        whole, lost = self._probe_powers(np.array([self.probes[0], self.probes[0] - self.probes[1]]), fwhm_arcmin)
        return np.clip(smooth(lost, MASK_GRID, 150) / whole.mean(), self.missing, 1)

    def variance_on(self, grid: Grid) -> Array:
        return _onto(self.variance, grid, self.variance.min()).astype(np.float32)

    def weights_on(self, grid: Grid) -> Array:
        return _onto(self.weights, grid, 0).astype(np.float32)

    def _probe_powers(self, probes: Array, fwhm_arcmin: float) -> Array:
        return np.mean(synthesize(scale(probes, gaussian_beam(fwhm_arcmin, lmax_of(probes))), MASK_GRID) ** 2, axis=1)


def _onto(values: Array, grid: Grid, least: float) -> Array:
    if np.ptp(values) == 0:
        return np.full(grid.shape, values[0])
    return np.maximum(smooth(values, MASK_GRID, 180, onto=grid), least)
