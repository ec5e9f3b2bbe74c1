"""From one band's map to its harmonics in uK_CMB, with any holes filled."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from polarsky.errors import InputError
from polarsky.sky.band import Band
from polarsky.sky.units import microkelvin_per_unit
from polarsky.sphere.gaps import filled_polarization
from polarsky.sphere.harmonics import Array, analyze, healpix_grid, resize, weighted_healpix_grid
from polarsky.sphere.maps import SkyMap, regrade, to_nested, to_ring, without_data
from polarsky.sphere.masks import FINE_NSIDE, resample

type MapSource = SkyMap | str | Path
SMALLEST_NSIDE = 64
# Holes that are too small to purify leak E into B: at Nside 256, 1% of the pixels add 3% to the lensing.
_MOST_SCATTERED = 0.05


@dataclass(frozen=True)
class Reading:
    """What the user says of the maps, and what is wanted of them."""

    lmax: int = 128
    frame: str | None = None
    unit: str | None = None
    pixel_window: bool = True
    common_fwhm_arcmin: float | None = None
    blanks: tuple[SkyMap, ...] = ()
    """True where data are not to be used."""
    frame_origin: str = "--frame"

    @property
    def working_lmax(self) -> int:
        """The cleaners work a little beyond the multipoles that they return, to keep the edge out of the result."""
        return self.lmax + max(15, self.lmax // 12)

    @property
    def read_lmax(self) -> int:
        """Purification needs a margin beyond that."""
        return 5 * self.working_lmax // 4


@dataclass(frozen=True)
class BandMap:
    alm: Array
    """E and B with the beam and the pixel window, in the map's own frame."""
    unobserved: Array | None
    missing: Array | None
    """Shares of each NESTED pixel at Nside 256: without data, and without data or blanked. None is nowhere."""


def checked_unit(sky_map: SkyMap, band: Band, reading: Reading) -> float:
    """The uK_CMB in its unit, if its header allows the job."""
    try:
        _check_reach(sky_map, band, reading.lmax)
        return microkelvin_per_unit(sky_map.unit, reading.unit, *band.passband)
    except InputError as error:
        raise InputError(f"{sky_map.name}: {error}") from error


def read_band(sky_map: SkyMap, band: Band, reading: Reading) -> BandMap:
    """`reading` has the maps' frame."""
    factor = checked_unit(sky_map, band, reading)
    nside, qu = sky_map.nside, np.array([sky_map["Q"], sky_map["U"]])
    qu = (to_ring(qu) if sky_map.nested else qu).astype(np.result_type(qu.dtype, np.float32), copy=False)
    holes = np.asarray(without_data(qu).any(axis=0) | ~qu.any(axis=0))
    unobserved = missing = None
    if holes.any() or reading.blanks:
        unobserved = regrade(nested := _checked_holes(sky_map, holes), FINE_NSIDE)
        _check_untapered(sky_map, qu, nested)
        for blank in reading.blanks:
            nested |= regrade(resample(blank["BLANK"], blank, reading.frame), nside) > 0.3
        if nested.all():
            raise InputError(f"{sky_map.name}: has no data where the hits and the other bands do; check their frames")
        qu, missing = filled_polarization(qu, to_ring(nested)), regrade(nested, FINE_NSIDE)
    return BandMap(factor * _analyze(qu, nside, reading), unobserved, missing)


def _analyze(qu: Array, nside: int, reading: Reading) -> Array:
    """Analysis on HEALPix is not exact, and the bands must cancel to a part in a million."""
    qu, lmax = qu.astype(float, copy=False), reading.read_lmax
    if lmax <= 1.6 * nside:
        return analyze(qu, weighted_healpix_grid(nside, lmax), lmax, spin=2)
    # Coarse maps need iterations, which converge only if they take in the smaller scales too.
    reach, iterations = (191, 12) if nside == SMALLEST_NSIDE else (lmax, 3)
    return resize(analyze(qu, healpix_grid(nside), reach, 2, iterations), lmax)


def _check_reach(sky_map: SkyMap, band: Band, lmax: int) -> None:
    if (nside := sky_map.nside) < SMALLEST_NSIDE:
        raise InputError(f"Nside {nside} cannot hold the recombination peak; give {SMALLEST_NSIDE} or more")
    if lmax > 2 * nside:
        raise InputError(f"Nside {nside} cannot hold l = {lmax}; give a finer map, or --lmax {2 * nside}")
    if band.beam and band.beam[0][-1] < lmax and band.beam[1][-1] > 0.01:
        raise InputError(f"its band's beam table ends at l = {band.beam[0][-1]:g}; give one that reaches l = {lmax}")


def _check_untapered(sky_map: SkyMap, qu: Array, nested_holes: Array) -> None:
    """A taper would pass for sky, and turn E into B. It shows as a rim that is much fainter than the sky behind it."""

    def near_gaps(nside: int) -> Array:
        pixels = np.flatnonzero(to_ring(regrade(regrade(nested_holes, nside) > 0, sky_map.nside) & ~nested_holes))
        return np.hypot(*qu[:, pixels[:: len(pixels) // 100_000 + 1]])

    if len(rim := near_gaps(sky_map.nside // 2)) > 100 and np.median(rim) < 0.4 * np.median(near_gaps(8)):
        raise InputError(
            f"{sky_map.name}: fades to zero at the edge of its data, as if tapered or weighted; "
            "give the map itself, and the taper as --mask"
        )


def _checked_holes(sky_map: SkyMap, holes: Array) -> Array:
    """In NESTED order."""
    if holes.all():
        raise InputError(f"{sky_map.name}: every pixel is UNSEEN, NaN or zero; give a map with data")
    if sky_map.nside & (sky_map.nside - 1):
        raise InputError(f"{sky_map.name}: has holes at Nside {sky_map.nside}; give it an Nside that is a power of 2")
    # A low quantile is blind to the edges of wide gaps.
    nearby = regrade(nested := to_nested(holes), 16)
    if (scattered := np.quantile(nearby[nearby < 1], 0.3)) > _MOST_SCATTERED:
        raise InputError(
            f"{sky_map.name}: {scattered:.0%} of its observed sky is in scattered holes; "
            f"give a map at a lower Nside, where they are {_MOST_SCATTERED:.0%} or less"
        )
    return nested
