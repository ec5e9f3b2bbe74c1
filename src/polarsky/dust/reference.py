"""A sharp map of real dust, to learn from or to compare with."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from zlib import crc32

import numpy as np

from polarsky.errors import InputError
from polarsky.sphere.fits import read_map, read_mask
from polarsky.sphere.harmonics import Array, analyze, gaussian_beam, healpix_grid, resize, scale, unit_vectors
from polarsky.sphere.maps import SkyMap, without_data
from polarsky.sphere.masks import mask_values
from polarsky.sphere.tiles import Tile

_WIDEST_FWHM, _SMALLEST_NSIDE, _LMAX = 12.0, 1024, 2400
_BAD_SHARE = 0.001


@dataclass(frozen=True)
class ReferenceSky:
    """Patches are taken where the map has data, `good` is above a half, and the longitude is within the range.

    The range is in degrees, and runs eastwards from its first value.
    """

    sky: SkyMap
    good: SkyMap | None = None
    longitudes: tuple[float, float] = (0, 360)

    def __post_init__(self) -> None:
        name, fwhm = self.sky.name, self.sky.fwhm_arcmin
        check_galactic(self.sky)
        check_galactic(self.good or self.sky)
        if fwhm is None:
            raise InputError(f"{name}: has no FWHM; give its beam in arcmin with --reference-fwhm")
        if not 0 <= fwhm <= _WIDEST_FWHM or self.sky.nside < _SMALLEST_NSIDE:
            raise InputError(
                f"{name}: has a beam of {fwhm:g} arcmin at Nside {self.sky.nside}; "
                f"give a map of {_WIDEST_FWHM:g} arcmin or finer, at Nside {_SMALLEST_NSIDE} or more"
            )
        if not np.median(self.sky["I"][~without_data(self.sky["I"])]) > 0:
            raise InputError(f"{name}: half of its intensity is 0 or less; restore its zero level")

    @property
    def description(self) -> dict[str, object]:
        """Enough to tell a checkpoint of other data."""
        maps = [self.sky["I"], self._good_values] if self.good else [self.sky["I"]]
        sums = [crc32(values.tobytes()) for values in maps]
        return {"map": self.sky.name, "crc32": sums, "beam": self.sky.fwhm_arcmin, "longitudes": list(self.longitudes)}

    def through_beam(self, fwhm_arcmin: float, lmax: int) -> Array:
        """The coefficients of the intensity at a wider beam."""
        window = gaussian_beam(np.sqrt(fwhm_arcmin**2 - (self.sky.fwhm_arcmin or 0) ** 2), lmax)
        return scale(resize(self._alm, lmax), window).astype(np.complex64)

    def allows(self, tile: Tile) -> bool:
        west, east = self.longitudes
        colatitudes, offsets = replace(tile, pixel=tile.pixel * tile.shape[0] / 64, shape=(65, 65)).angles()
        longitudes = tile.longitude + offsets
        in_range = (np.degrees(longitudes) - west) % 360 <= ((east - west) % 360 or 360)
        return bool(in_range.all() and self._bad(unit_vectors(colatitudes, longitudes)).mean() <= _BAD_SHARE)

    def _bad(self, directions: Array) -> Array:
        bad = without_data(self.sky["I"][self.sky.pixels_at(directions)])
        return bad if self.good is None else bad | (self._good_values[self.good.pixels_at(directions)] <= 0.5)

    @cached_property
    def _good_values(self) -> Array:
        assert self.good is not None
        return mask_values(self.good)

    @cached_property
    def _alm(self) -> Array:
        intensity = self.sky.in_ring_order()["I"].astype(float)
        holes = without_data(intensity)
        return analyze(np.where(holes, np.median(intensity[~holes]), intensity), healpix_grid(self.sky.nside), _LMAX)


def check_galactic(sky: SkyMap) -> None:
    if sky.frame not in ("galactic", None):
        raise InputError(f"{sky.name}: is {sky.frame}; patches are chosen by latitude, so give a Galactic map")


def random_tiles(
    reference: ReferenceSky | None,
    count: int,
    pixel: float,
    size: int,
    rng: np.random.Generator,
    chance: Callable[[float], float],
) -> list[Tile]:
    """Views that the reference allows, each kept with the `chance` of the sine of its latitude."""
    tiles = []
    for _ in range(100 * count):
        height, longitude = rng.uniform(-1, 1), rng.uniform(0, 2 * np.pi)
        tile = Tile(np.arccos(height), longitude, pixel, (size, size))
        if rng.random() < chance(height) and (reference is None or reference.allows(tile)):
            tiles.append(tile)
        if len(tiles) == count:
            return tiles
    raise InputError(f"too few patches of {np.degrees(pixel * size):.0f} degrees are usable; allow more of the sky")


def read_reference(
    path: Path, fwhm_arcmin: float | None = None, good: Path | None = None, longitudes: Sequence[float] = (0, 360)
) -> ReferenceSky:
    sky = read_map(path, "I")
    sky = sky if fwhm_arcmin is None else replace(sky, fwhm_arcmin=fwhm_arcmin)
    return ReferenceSky(sky, read_mask(good) if good else None, (longitudes[0], longitudes[1]))
