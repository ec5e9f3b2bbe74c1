"""Masks: weights from 0 to 1 on one HEALPix grid."""

from collections.abc import Sequence
from functools import cache

import numpy as np
from ducc0.healpix import Healpix_Base
from scipy import sparse

from polarsky.errors import InputError
from polarsky.sphere.cells import CELLS, sampler
from polarsky.sphere.frames import rotation
from polarsky.sphere.harmonics import Array, healpix_grid, smooth
from polarsky.sphere.maps import SkyMap, nside_of, regrade, to_nested, to_ring, without_data

MASK_NSIDE = 64
MASK_GRID = healpix_grid(MASK_NSIDE)
# Gaps, hits and source holes are compared and handed on at this resolution, in NESTED order.
FINE_NSIDE = 4 * MASK_NSIDE
_LARGEST_SOURCE_DEGREES2 = 10


def faintest_skies(brightness: Array, fractions: Sequence[float], observed: Array | None = None) -> list[Array]:
    """Tapered masks of the faintest `fractions` of a positive map, or of all that is `observed` if that is less."""
    observed = np.ones(MASK_GRID.size) if observed is None else observed
    weights = observed + 1e-3
    blurred = smooth(np.log(brightness) * weights, MASK_GRID, 600) / smooth(weights, MASK_GRID, 600).clip(1e-4)
    shares = np.minimum(np.divide(fractions, observed.mean()), 1)
    limits = np.where(shares < 1, np.quantile(blurred, shares, weights=observed, method="inverted_cdf"), np.inf)
    return list(taper(1.0 * (blurred <= limits[:, None]), fwhm_arcmin=480))


def resample_mask(mask: SkyMap, frame: str) -> Array:
    """A mask of any Nside and ordering, averaged onto MASK_GRID in `frame`. A mask without a frame is not turned."""
    weights = mask_values(mask)
    low, high = float(weights.min()), float(weights.max())
    if not (low > -0.01 and high < 1.01):
        raise InputError(f"{mask.name}: runs from {low:g} to {high:g}; give a mask of weights from 0 to 1")
    return np.clip(coarsened(resample(weights, mask, frame)), 0, 1).astype(float)


def resample(values: Array, like: SkyMap, frame: str | None) -> Array:
    """Pixels laid out as in `like`, as a NESTED map at Nside 256 in `frame`. Without both frames, nothing is turned."""
    turned = frame and like.frame and frame != like.frame
    if like.nside & (like.nside - 1):
        values = values[like.pixels_at(_fine_directions())]
    else:
        values = regrade(values if like.nested else to_nested(values), FINE_NSIDE)
    if not turned:
        return values
    return values[Healpix_Base(FINE_NSIDE, "NEST").vec2pix(_fine_directions() @ rotation(frame, like.frame).T)]


def coarsened(nested: Array) -> Array:
    """Onto MASK_GRID."""
    return to_ring(regrade(nested, MASK_NSIDE))


def refined(mask: Array, nside: int) -> Array:
    """From MASK_GRID onto finer RING pixels."""
    return mask if nside == MASK_NSIDE else to_ring(regrade(to_nested(mask), nside))


def source_holes(masked: Array) -> Array:
    """Those of a NESTED map's true pixels that form small islands."""
    from scipy.sparse.csgraph import connected_components

    pixels = np.flatnonzero(masked)
    neighbours = Healpix_Base(nside_of(masked), "NEST").neighbors(pixels)
    rows, slots = np.nonzero((neighbours >= 0) & masked[neighbours])
    links = np.ones(len(rows), bool), (rows, (np.cumsum(masked) - 1)[neighbours[rows, slots]])
    islands = connected_components(sparse.csr_array(links, (len(pixels),) * 2), directed=False)[1]
    holes = np.zeros_like(masked)
    holes[pixels] = np.bincount(islands)[islands] * 41_253 / len(masked) < _LARGEST_SOURCE_DEGREES2
    return holes


def mask_values(mask: SkyMap) -> Array:
    """Its first field, with the pixels that have no data masked."""
    values = next(iter(mask.fields.values())).astype(np.float32)
    return np.where(without_data(values), 0, values)


def taper(binary: Array, fwhm_arcmin: float) -> Array:
    """Soften the edges inwards, so that what was masked stays masked."""
    return binary * inward_taper(binary, fwhm_arcmin)


def inward_taper(binary: Array, fwhm_arcmin: float) -> Array:
    """Zero from a straight edge outwards. Holes that are much smaller than the beam close."""
    return np.sin(np.pi / 2 * np.clip(2 * smooth(binary, MASK_GRID, fwhm_arcmin) - 1, 0, 1)) ** 2


def sky_fraction(mask: Array) -> float:
    """The share of the full sky's modes that the power of a masked map is worth."""
    return float(np.mean(mask**2) ** 2 / np.mean(mask**4)) if mask.any() else 0.0


def power_weights(mask: Array) -> Array:
    """The square of the mask on CELLS, which is what weighs a local power."""
    return np.clip(smooth(mask, MASK_GRID, fwhm_arcmin=300, onto=CELLS), 0, 1) ** 2


def from_cells(cells: Array) -> Array:
    """Interpolate one image onto MASK_GRID."""
    return np.asarray(_cell_sampler() @ cells.ravel())


def cell_sums(maps: Array) -> Array:
    """(map, cell): the adjoint of `from_cells`."""
    return np.asarray(maps @ _cell_sampler())


@cache
def _cell_sampler() -> sparse.csr_array:
    return sampler(MASK_GRID.directions)


@cache
def _fine_directions() -> Array:
    return Healpix_Base(FINE_NSIDE, "NEST").pix2vec(np.arange(12 * FINE_NSIDE**2))
