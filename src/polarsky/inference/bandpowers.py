"""Band powers on the mask, and what each part of the sky should put in them."""

from dataclasses import dataclass, field

import ducc0
import numpy as np

from polarsky.inference.estimate import Estimate
from polarsky.sky.cmb import lensing_bb, tensor_bb
from polarsky.sphere.cells import blur
from polarsky.sphere.harmonics import (
    Array,
    analyze,
    fade,
    healpix_grid,
    lmax_of,
    scale,
    spectrum,
    synthesize,
)
from polarsky.sphere.masks import MASK_GRID, MASK_NSIDE, cell_sums, from_cells, refined, sky_fraction
from polarsky.sphere.survey import Survey

# The bands that are calibrated. The first make up the reionization bump, whose likelihood goes mode by mode.
EDGES, BUMP_BANDS = np.array([2, 5, 9, 13, 20, 30, 42, 56, 72, 90, 110, 129]), 3
_FURTHER_EDGES = (152, 178, 208, 242, 280, 325, 375, 435)
# The weights favour clean sky at the multipoles where the recombination peak starts.
_WEIGHTING_L = 40


def band_edges(lmin: int, lmax: int) -> Array:
    """The bump is taken whole or not at all."""
    first = EDGES[0] if lmin <= EDGES[0] else max(lmin, EDGES[BUMP_BANDS])
    inner = [edge for edge in (*EDGES, *_FURTHER_EDGES) if 1.15 * first < edge < 0.93 * lmax]
    return np.array([first, *inner, lmax + 1])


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

    @property
    def above_bump(self) -> Array:
        return self.edges[:-1] >= EDGES[BUMP_BANDS]


class Window:
    """Pseudo-C_l of scalar maps under one weight map. Building it is the costly part."""

    def __init__(self, weights: Array, flattening: Array, edges: Array, survey: Survey) -> None:
        """`weights` is on MASK_GRID. The filter `flattening` keeps loud multipoles out of quiet ones."""
        self.weights, self.flattening, self.edges, self.survey = weights, flattening, edges, survey
        self.sky_fraction, lmax = sky_fraction(weights), len(flattening) - 1
        nside = next(nside for nside in (MASK_NSIDE, 128, 256) if lmax < 2.3 * nside)
        self._grid, self._fine_weights = healpix_grid(nside), refined(weights.astype(np.float32), nside)
        self._filter = flattening * fade(edges[-1] - 1, lmax + 1, lmax)
        ell = np.arange(lmax + 1)
        self._bands = ((ell >= edges[:-1, None]) & (ell < edges[1:, None])) * (2 * ell + 1.0)
        responses = self._bands @ self._coupling(lmax) * self._filter**2 * (ell > 1)
        self._norms = responses.sum(axis=1)
        self.responses = responses / self._norms[:, None]
        """(band, l): a band power is this times the C_l."""
        self.kept = np.divide(*self.power(self.weigh(survey.probes)).sum(axis=1)[::-1]) if survey.has_gaps else 1.0
        """The share of each band's power that the gaps leave. Band powers are corrected for it."""
        self._norms *= self.kept
        shares = weights**2 / np.sum(weights**2)
        noisy = shares * survey.variance
        self._cell_shares, *self._cell_products = cell_sums(np.array([noisy, shares**2, shares * noisy, noisy**2]))

    def weigh(self, alm: Array) -> Array:
        maps = synthesize(scale(alm.astype(np.complex64), self._filter), self._grid)
        return analyze(maps * self._fine_weights, self._grid, lmax_of(alm))

    def power(self, weighed: Array, other: Array | None = None) -> Array:
        """Band powers of what `weigh` returned."""
        return spectrum(weighed, other) @ self._bands.T / self._norms

    def local_power(self, cells: Array, scale_spectra: Array) -> Array:
        """The expected band powers of a field whose power varies over the sky, as an estimate's errors do."""
        return self.responses @ (cells.reshape(len(cells), -1) @ self._cell_shares @ scale_spectra)

    def modes(self, even: Array, cells: Array, scale_spectra: Array) -> Array:
        """How many modes each band is worth, for the band powers `even` plus a field such as `local_power` takes."""
        local, (plain, mixed, noisy) = (
            self.responses @ scale_spectra.T @ cells.reshape(len(cells), -1),
            self._cell_products,
        )
        squares = even**2 * plain.sum() + 2 * even * (local @ mixed) + local**2 @ noisy
        share = (even + local @ self._cell_shares) ** 2 / (squares * MASK_GRID.size)
        return self._bands.sum(axis=1) * share * np.minimum(self.kept, 1)

    def _coupling(self, lmax: int) -> Array:
        """(l, l'): the mean pseudo-C_l for a unit C_l'. It is exact, since the weights are taken as points."""
        power = spectrum(analyze(self._fine_weights.astype(float), self._grid, 2 * lmax))
        matrix = ducc0.misc.experimental.coupling_matrix_rect(power[None], (0,), np.zeros((1, lmax + 1, lmax + 1)))
        return matrix[0] * (2 * np.arange(lmax + 1) + 1)


def weighted_window(estimate: Estimate, mask: Array, edges: Array = EDGES) -> Window:
    """The mask times the inverse of the local variance, so that bright or shallow sky inside it does little harm."""
    lensing, survey = lensing_bb(lmax_of(estimate.b))[_WEIGHTING_L], estimate.survey
    error = np.tensordot(estimate.scale_spectra[:, _WEIGHTING_L], estimate.noise + estimate.residual, 1)
    weights = mask / (lensing + from_cells(blur(error, 6)) * survey.variance_on(MASK_GRID))
    return Window(weights / weights.max(), (lensing + estimate.unit_uk**2) ** -0.5, edges, survey)


def measure_bandpowers(estimate: Estimate, window: Window) -> Bandpowers:
    lmax = lmax_of(estimate.b)
    lensing = window.responses @ lensing_bb(lmax)
    return Bandpowers(
        measured=window.power(window.weigh(estimate.b)),
        tensor=window.responses @ tensor_bb(lmax),
        lensing=lensing,
        noise=window.local_power(estimate.noise, estimate.scale_spectra),
        residual=window.local_power(estimate.residual, estimate.scale_spectra),
        modes=window.modes(lensing, estimate.noise + estimate.residual, estimate.scale_spectra),
        sky_fraction=window.sky_fraction,
        windows=window.responses,
        edges=window.edges,
    )
