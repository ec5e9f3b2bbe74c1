"""Spherical harmonic transforms on ducc0, and the algebra of harmonic coefficients.

Coefficients are complex arrays in healpy's order (m-major, m >= 0) along the last axis. Leading
axes are batches. Spin-2 arrays carry (E, B) or (Q, U) on the axis before the coefficients or pixels.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from math import isqrt, prod
from typing import Any

import ducc0
import numpy as np
from numpy.polynomial.legendre import legvander
from numpy.typing import NDArray

from polarsky.threads import thread_count

type Array = NDArray[Any]

# Below this many pixels, waking a second thread costs more than it saves.
_THREADED_PIXELS = 100_000


@dataclass(frozen=True, eq=False)
class Grid:
    """Rings of pixels. `shape` is (pixels,) for HEALPix and (rings, longitudes) for a Gauss grid."""

    rings: dict[str, Array]
    ring_area: Array
    shape: tuple[int, ...]

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def area(self) -> Array:
        """The solid angle of each pixel."""
        return self._by_pixel(self.ring_area)

    @property
    def colatitude(self) -> Array:
        return self._by_pixel(self.rings["theta"])

    @property
    def longitude(self) -> Array:
        step = np.arange(self.size).reshape(self.shape) - self._by_pixel(self.rings["ringstart"])
        return self._by_pixel(self.rings["phi0"]) + step * self._by_pixel(2 * np.pi / self.rings["nphi"])

    @cached_property
    def directions(self) -> Array:
        """Unit vectors, with shape (*shape, 3)."""
        return unit_vectors(self.colatitude, self.longitude)

    def some_rings(self, chosen: Array) -> "Grid":
        """Of a Gauss grid, for fields that vanish on its other rings."""
        rings = {name: values[chosen] for name, values in self.rings.items()}
        rings["ringstart"] = self.rings["ringstart"][: chosen.sum()]
        return Grid(rings, self.ring_area[chosen], (int(chosen.sum()), self.shape[1]))

    def _by_pixel(self, by_ring: Array) -> Array:
        return np.repeat(by_ring, self.rings["nphi"].astype(int)).reshape(self.shape)


def unit_vectors(colatitude: Array, longitude: Array) -> Array:
    radius = np.sin(colatitude)
    return np.stack([radius * np.cos(longitude), radius * np.sin(longitude), np.cos(colatitude)], axis=-1)


@cache
def healpix_grid(nside: int) -> Grid:
    """HEALPix in RING order."""
    rings = ducc0.healpix.Healpix_Base(nside, "RING").sht_info()
    return Grid(rings, np.full(4 * nside - 1, np.pi / (3 * nside**2)), (12 * nside**2,))


@cache
def weighted_healpix_grid(nside: int, lmax: int) -> Grid:
    """With ring areas that make `analyze` good to about 1e-6 for `lmax` up to 1.5 Nside, at no cost."""
    grid, ell = healpix_grid(nside), np.arange(0, min(2 * lmax, 3 * nside) + 1, 2)
    areas = grid.ring_area * grid.rings["nphi"]
    legendre = legvander(np.cos(grid.rings["theta"]), ell[-1]).T[::2] * np.sqrt(2 * ell + 1)[:, None]
    # The least change that integrates every Legendre polynomial exactly.
    change = areas * np.linalg.solve(legendre * areas @ legendre.T, 4 * np.pi * (ell == 0) - legendre @ areas).dot(
        legendre
    )
    return Grid(grid.rings, (areas + change) / grid.rings["nphi"], grid.shape)


@cache
def gauss_grid(count: int) -> Grid:
    """`count` Gauss-Legendre rings of 2 `count` pixels: an image that is exact for l < `count`."""
    width = 2 * count
    rings = {
        "theta": ducc0.misc.GL_thetas(count),
        "nphi": np.full(count, width, np.uint64),
        "phi0": np.full(count, np.pi / width),
        "ringstart": np.arange(count, dtype=np.uint64) * np.uint64(width),
    }
    return Grid(rings, ducc0.misc.GL_weights(count, width), (count, width))


def gauss_grid_for(lmax: int) -> Grid:
    """One that is exact to `lmax`, with a multiple of 8 rings so that its Fourier transforms are quick."""
    return gauss_grid(8 * (lmax // 8 + 1))


def alm_size(lmax: int) -> int:
    return (lmax + 1) * (lmax + 2) // 2


def lmax_of(alm: Array) -> int:
    return (isqrt(8 * alm.shape[-1] + 1) - 3) // 2


@cache
def degrees(lmax: int) -> Array:
    """The l of each coefficient."""
    return np.concatenate([np.arange(m, lmax + 1, dtype=np.int32) for m in range(lmax + 1)])


@cache
def multiplicity(lmax: int) -> Array:
    """How many real modes each coefficient stands for: 1 at m = 0, else 2."""
    return np.where(np.arange(alm_size(lmax)) <= lmax, 1, 2).astype(np.float32)


def resize(alm: Array, lmax: int) -> Array:
    """Cut to, or pad with zeros up to, `lmax`."""
    old = lmax_of(alm)
    if lmax <= old:
        return np.compress(degrees(old) <= lmax, alm, axis=-1)
    padded = np.zeros((*alm.shape[:-1], alm_size(lmax)), alm.dtype)
    padded[..., degrees(lmax) <= old] = alm
    return padded


def scale(alm: Array, window: Array) -> Array:
    """Multiply by a function of l, given along the last axis of `window`."""
    return alm * np.take(window.astype(alm.real.dtype), degrees(lmax_of(alm)), axis=-1)


def spectrum(alm: Array, other: Array | None = None) -> Array:
    """The auto or cross C_l, with shape (..., lmax + 1)."""
    lmax = lmax_of(alm)
    power = (alm * (alm if other is None else other).conj()).real * multiplicity(lmax)
    sums = np.apply_along_axis(lambda row: np.bincount(degrees(lmax), row), -1, power)
    return sums / (2 * np.arange(lmax + 1) + 1)


def random_alm(power: Array, rng: np.random.Generator) -> Array:
    """Independent Gaussian fields with the spectra `power`, of shape (..., lmax + 1)."""
    lmax = power.shape[-1] - 1
    white = rng.standard_normal((*power.shape[:-1], alm_size(lmax), 2)).view(complex)[..., 0]
    white[..., : lmax + 1].imag = 0
    return scale(white / np.sqrt(multiplicity(lmax), dtype=float), np.sqrt(power))


def gaussian_beam(fwhm_arcmin: float, lmax: int) -> Array:
    """The window of a Gaussian beam on a scalar map."""
    return beam_at(fwhm_arcmin, np.arange(lmax + 1))


def beam_at(fwhm_arcmin: float, ell: Array) -> Array:
    return np.exp(-ell * (ell + 1) * float(np.radians(fwhm_arcmin / 60) ** 2 / (16 * np.log(2))))


def fade(start: float, stop: float, lmax: int) -> Array:
    """A window that falls smoothly from 1 at `start` to 0 at `stop`. A sharp cut would ring."""
    return np.cos(np.pi / 2 * np.clip((np.arange(lmax + 1) - start) / (stop - start), 0, 1)) ** 2


def mix(matrices: Array, alm: Array) -> Array:
    """Combine fields with one matrix an l: (l, i, j) and (j, ..., alm) give (i, ..., alm)."""
    by_mode = np.take(np.moveaxis(matrices, 0, -1).astype(alm.real.dtype), degrees(lmax_of(alm)), axis=-1)
    return np.einsum("ijn,j...n->i...n", by_mode, alm)


def synthesize(alm: Array, grid: Grid, spin: int = 0) -> Array:
    """Coefficients to maps, in the precision of the input."""
    batch = alm.reshape(-1, 2 if spin else 1, alm.shape[-1])
    maps = ducc0.sht.synthesis(alm=batch, lmax=lmax_of(alm), **_settings(grid, spin, len(batch)))
    return maps.reshape(*alm.shape[:-1], *grid.shape)


def synthesize_bqu(eb: Array, grid: Grid) -> dict[str, Array]:
    """The scalar map of the B-modes, and Q and U."""
    return dict(zip("BQU", [synthesize(eb[1], grid), *synthesize(eb, grid, spin=2)], strict=True))


def analyze(maps: Array, grid: Grid, lmax: int, spin: int = 0, iterations: int = 0) -> Array:
    """Maps to coefficients: the adjoint of `synthesize` under the pixel areas.

    That is exact on a Gauss grid. On HEALPix it errs by about 1e-3, and each iteration gains a digit.
    """
    batch = maps.reshape(-1, 2 if spin else 1, grid.size)
    alm = ducc0.sht.adjoint_synthesis(
        map=batch, lmax=lmax, ringfactor=grid.ring_area, **_settings(grid, spin, len(batch))
    )
    alm = alm.reshape(*maps.shape[: -len(grid.shape)], -1)
    for _ in range(iterations):
        alm += analyze(maps - synthesize(alm, grid, spin), grid, lmax, spin)
    return alm


def weigh_gradient(alm: Array, weights: Array, grid: Grid) -> Array:
    """The E-modes of `weights` times a spin-2 field of only these E-modes, or the same for B."""
    settings = {"lmax": lmax_of(alm), "mode": "GRAD_ONLY", **_settings(grid, 2, alm.size // alm.shape[-1])}
    maps = ducc0.sht.synthesis(alm=alm.reshape(-1, 1, alm.shape[-1]), **settings)
    maps *= weights.ravel()
    return ducc0.sht.adjoint_synthesis(map=maps, ringfactor=grid.ring_area, **settings).reshape(alm.shape)


def smooth(maps: Array, grid: Grid, fwhm_arcmin: float, onto: Grid | None = None) -> Array:
    """Blur scalar maps with a Gaussian beam, and draw them on `onto` if that is given."""
    lmax = min(int(24_000 / fwhm_arcmin), isqrt(grid.size // 2) - 1)
    return synthesize(scale(analyze(maps, grid, lmax), gaussian_beam(fwhm_arcmin, lmax)), onto or grid)


def _settings(grid: Grid, spin: int, count: int) -> dict[str, Any]:
    return {**grid.rings, "spin": spin, "nthreads": thread_count() if count * grid.size > _THREADED_PIXELS else 1}
