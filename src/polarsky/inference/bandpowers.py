"""Band powers on the mask, and what each part of the sky should put in them."""

from dataclasses import dataclass, field

import ducc0
import numpy as np

from polarsky.inference.estimate import Estimate
from polarsky.sky.cmb import lensing_bb, tensor_bb
from polarsky.sphere.cells import CELLS, blur, pool, sample
from polarsky.sphere.harmonics import Array, analyze, fade, gauss_grid, lmax_of, scale, spectrum, synthesize
from polarsky.sphere.masks import MASK_GRID, sky_fraction

EDGES = np.array([2, 5, 9, 13, 20, 30, 42, 56, 72, 90, 110, 129])
# The bands of the reionization bump, whose likelihood goes mode by mode.
BUMP_BANDS = 3
# The weights favour clean sky at the multipoles where the recombination peak starts.
_WEIGHTING_L = 40


@dataclass(frozen=True)
class Bandpowers:
    """Each array has one C_l in uK^2 for each band. The models went through the same window as the data."""

    measured: Array
    tensor: Array
    """For r = 1."""
    lensing: Array
    noise: Array
    residual: Array
    modes: Array
    """The effective number of modes."""
    sky_fraction: float
    windows: Array
    """(band, l): a band power is this times the C_l."""
    edges: Array = field(default_factory=EDGES.copy, kw_only=True)
    """Each band runs from its edge to below the next."""


class Window:
    """Pseudo-C_l of scalar maps under one weight map. Building it is the costly part."""

    def __init__(self, weights: Array, flattening: Array) -> None:
        """`weights` is on MASK_GRID. The filter `flattening` keeps loud multipoles out of quiet ones."""
        self.weights, self.flattening, self.sky_fraction = weights, flattening, sky_fraction(weights)
        lmax = len(flattening) - 1
        self._filter = flattening * fade(EDGES[-1] - 1, lmax + 1, lmax)
        ell = np.arange(lmax + 1)
        self._bands = ((ell >= EDGES[:-1, None]) & (ell < EDGES[1:, None])) * (2 * ell + 1.0)
        responses = self._bands @ _coupling(weights, lmax) * self._filter**2 * (ell > 1)
        self._norms = responses.sum(axis=1)
        self.responses = responses / self._norms[:, None]
        """(band, l): a band power is this times the C_l."""
        self.modes = self._bands.sum(axis=1) * self.sky_fraction
        fine = gauss_grid(96)
        self._cell_shares = pool(synthesize(analyze(weights**2, MASK_GRID, 95), fine), fine).clip(0) * CELLS.area

    def weigh(self, alm: Array) -> Array:
        return analyze(synthesize(scale(alm, self._filter), MASK_GRID) * self.weights, MASK_GRID, lmax_of(alm))

    def power(self, weighed: Array, other: Array | None = None) -> Array:
        """Band powers of what `weigh` returned."""
        return spectrum(weighed, other) @ self._bands.T / self._norms

    def local_power(self, cells: Array, scale_spectra: Array) -> Array:
        """The expected band powers of a field whose power varies over the sky."""
        return self.responses @ (np.tensordot(cells, self._cell_shares / self._cell_shares.sum(), 2) @ scale_spectra)


def weighted_window(estimate: Estimate, mask: Array) -> Window:
    """The mask times the inverse of the local variance, so that bright sky inside the mask does little harm."""
    lensing = lensing_bb(lmax_of(estimate.b))
    error = np.tensordot(estimate.scale_spectra[:, _WEIGHTING_L], estimate.noise + estimate.residual, 1)
    weights = mask / sample(lensing[_WEIGHTING_L] + blur(error, 6), MASK_GRID.directions)
    return Window(weights / weights.max(), (lensing[_WEIGHTING_L] + estimate.unit_uk**2) ** -0.5)


def measure_bandpowers(estimate: Estimate, window: Window) -> Bandpowers:
    lmax = lmax_of(estimate.b)
    return Bandpowers(
        measured=window.power(window.weigh(estimate.b)),
        tensor=window.responses @ tensor_bb(lmax),
        lensing=window.responses @ lensing_bb(lmax),
        noise=window.local_power(estimate.noise, estimate.scale_spectra),
        residual=window.local_power(estimate.residual, estimate.scale_spectra),
        modes=window.modes,
        sky_fraction=window.sky_fraction,
        windows=window.responses,
    )


def _coupling(weights: Array, lmax: int) -> Array:
    """(l, l'): the mean pseudo-C_l for a unit C_l'. It is exact for pixels, since the weights are taken as points."""
    power = spectrum(analyze(weights.astype(float), MASK_GRID, 2 * lmax))
    matrix = ducc0.misc.experimental.coupling_matrix_rect(power[None], (0,), np.zeros((1, lmax + 1, lmax + 1)))
    return matrix[0] * (2 * np.arange(lmax + 1) + 1)
