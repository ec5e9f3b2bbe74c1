"""HEALPix maps that know their unit, beam, frame and ordering."""

from dataclasses import dataclass, replace
from functools import cache
from math import isqrt

import numpy as np
from ducc0.healpix import Healpix_Base

from polarsky.choices import FRAMES
from polarsky.errors import InputError
from polarsky.sphere.harmonics import Array, Grid, gaussian_beam, healpix_grid

# How HEALPix marks a pixel without data. Rounding moves it, so anything near counts.
UNSEEN, _UNSEEN_BEYOND = -1.6375e30, 1e29


@dataclass(frozen=True, eq=False)
class SkyMap:
    """Full-sky fields by name, such as "Q" and "U". U follows the COSMO convention. None means not known."""

    fields: dict[str, Array]
    unit: str | None = None
    frame: str | None = None
    nested: bool = False
    fwhm_arcmin: float | None = None
    frequency_ghz: float | None = None
    name: str = "the map"
    """What messages call it."""

    def __post_init__(self) -> None:
        # Masked arrays and Quantities become plain arrays, without losing what they know.
        units = {str(values.unit) for values in self.fields.values() if hasattr(values, "unit")} - {""}
        if len(units := units | ({str(self.unit)} if self.unit is not None else set())) > 1:
            raise InputError(f"{self.name}: has the units {' and '.join(sorted(units))}; give it one")
        object.__setattr__(self, "unit", units.pop() if units else None)
        object.__setattr__(self, "fields", {_field_name(name): _plain(values) for name, values in self.fields.items()})
        shapes = {np.shape(values) for values in self.fields.values()}
        if len(shapes) != 1 or not self.nside or shapes != {(12 * self.nside**2,)}:
            raise InputError(f"{self.name}: fields have shapes {sorted(shapes)}; give each 12 Nside^2 pixels")
        if self.nested and self.nside & (self.nside - 1):
            raise InputError(f"{self.name}: NESTED needs an Nside that is a power of 2, not {self.nside}; use RING")
        if self.frame not in (*FRAMES, None):
            raise InputError(f"{self.name}: the frame is {self.frame!r}; give {', '.join(FRAMES)}")

    def __getitem__(self, field: str) -> Array:
        if field not in self.fields:
            raise InputError(f"{self.name}: has no {field}, only {', '.join(self.fields)}; give a map with {field}")
        return self.fields[field]

    @property
    def nside(self) -> int:
        return isqrt(np.size(next(iter(self.fields.values()))) // 12)

    def in_ring_order(self) -> "SkyMap":
        if not self.nested:
            return self
        order = _indices(self.nside, "ring2nest")
        return replace(self, fields={name: values[order] for name, values in self.fields.items()}, nested=False)

    def pixels_at(self, directions: Array) -> Array:
        """The pixels that hold these unit vectors."""
        return Healpix_Base(self.nside, "NEST" if self.nested else "RING").vec2pix(directions)


@dataclass(frozen=True)
class Resolution:
    """Of maps with a Gaussian beam, a sharp cut at `lmax` and no pixel window."""

    nside: int
    lmax: int
    fwhm_arcmin: float

    @property
    def grid(self) -> Grid:
        return healpix_grid(self.nside)

    @property
    def beam(self) -> Array:
        return gaussian_beam(self.fwhm_arcmin, self.lmax)


def without_data(values: Array) -> Array:
    """Which pixels are NaN, infinite or UNSEEN."""
    return ~(np.abs(values) < _UNSEEN_BEYOND)


def nside_of(maps: Array) -> int:
    return isqrt(maps.shape[-1] // 12)


def to_ring(nested: Array) -> Array:
    return np.take(nested, _indices(nside_of(nested), "ring2nest"), axis=-1)


def to_nested(ring: Array) -> Array:
    return np.take(ring, _indices(nside_of(ring), "nest2ring"), axis=-1)


def regrade(nested: Array, nside: int) -> Array:
    """Average or repeat the pixels of NESTED maps."""
    if nside >= (old := nside_of(nested)):
        return np.repeat(nested, (nside // old) ** 2, axis=-1)
    return nested.reshape(*nested.shape[:-1], 12 * nside**2, -1).mean(axis=-1, dtype=np.float32)


def _indices(nside: int, conversion: str) -> Array:
    """Only small tables are kept."""
    return (_kept_indices if nside <= 512 else _kept_indices.__wrapped__)(nside, conversion)


@cache
def _kept_indices(nside: int, conversion: str) -> Array:
    return getattr(Healpix_Base(nside, "NEST"), conversion)(np.arange(12 * nside**2), nthreads=0)


def _field_name(name: str) -> str:
    return "I" if name.upper() == "T" else name.upper()


def _plain(values: Array) -> Array:
    return np.ma.filled(values.astype(float), np.nan) if np.ma.isMaskedArray(values) else np.asarray(values)
