"""From the maps that a user brings to one array of harmonics: Galactic, in uK_CMB, with no beam."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from polarsky.cleaning.channels import WORKING_LMAX
from polarsky.errors import InputError
from polarsky.sky.instrument import Band, Instrument
from polarsky.sky.units import microkelvin_per_unit
from polarsky.sphere.fits import as_map
from polarsky.sphere.frames import rotate_alm
from polarsky.sphere.harmonics import Array, analyze, fade, gauss_grid, healpix_grid, resize, scale, synthesize
from polarsky.sphere.maps import SkyMap, without_data
from polarsky.sphere.pixel_window import pixel_window

SMALLEST_NSIDE = 64
_FREQUENCY_TOLERANCE, _BEAM_TOLERANCE = 0.01, 0.03
_NUMBER = r"(?<!\d)(?<!\d\.)\d+(?:[.p]\d+)?"
# Analysis on HEALPix is not exact, and the bands must cancel to a part in a million. Coarse maps get
# iterations, which converge only if they take in the smaller scales too.
_ITERATED_LMAX, _ITERATIONS = 191, {64: 12, 128: 3, 512: 1}


@dataclass(frozen=True)
class BandHarmonics:
    alms: Array
    """(band, E or B, alm) up to WORKING_LMAX."""
    pixel_windows: Array
    """(band, l): what was divided out besides the beams."""
    frame: str
    """The frame that the maps came in."""
    names: list[str]


def band_harmonics(
    maps: Iterable[SkyMap | str | Path],
    instrument: Instrument,
    frame: str | None = None,
    unit: str | None = None,
    pixelized: bool = True,
    frame_origin: str = "--frame",
) -> BandHarmonics:
    """Match maps to bands and transform them, with one in memory at a time."""
    if isinstance(maps, str | Path | SkyMap):
        raise InputError("one map was given; give a list with one for each band")
    names: dict[Band, str] = {}
    alms, windows, frames = {}, {}, {frame: frame_origin} if frame else {}
    for source in maps:
        sky_map = as_map(source)
        band = match_band(sky_map, instrument)
        if band in names:
            raise InputError(f"{names[band]} and {sky_map.name} are both at {band.frequency_ghz:g} GHz; give only one")
        names[band] = sky_map.name
        if sky_map.frame:
            frames.setdefault(sky_map.frame, sky_map.name)
        if len(frames) > 1:
            found = " but ".join(f"{name} says {frame}" for frame, name in frames.items())
            raise InputError(f"{found}; give all the maps in one frame, with the right COORDSYS")
        alms[band] = _harmonics(sky_map, band, unit)
        windows[band] = pixel_window(sky_map.nside, WORKING_LMAX) if pixelized else np.ones(WORKING_LMAX + 1)
    if missing := [f"{band.frequency_ghz:g}" for band in instrument.bands if band not in names]:
        raise InputError(
            f"no map for {', '.join(missing)} GHz of instrument {instrument.name}; "
            "add the missing files, or give an instrument with only the bands that you have"
        )
    frame = next(iter(frames), "galactic")
    pixel_windows = np.array([windows[band] for band in instrument.bands])
    deconvolution = 1 / (pixel_windows * instrument.beams(WORKING_LMAX))
    galactic = rotate_alm(
        scale(np.array([alms[band] for band in instrument.bands]), deconvolution[:, None]), frame, "galactic"
    )
    if not frames and not _plane_on_equator(galactic[-1]):
        raise InputError(f"{names[instrument.bands[-1]]}: has no COORDSYS and does not look Galactic; pass --frame")
    return BandHarmonics(galactic, pixel_windows, frame, [names[band] for band in instrument.bands])


def match_band(sky_map: SkyMap, instrument: Instrument) -> Band:
    """By the map's own frequency, else by a number in its name."""
    if sky_map.frequency_ghz is not None:
        stated, origin = [sky_map.frequency_ghz], f"its FREQ, {sky_map.frequency_ghz:g} GHz,"
    else:
        name = Path(sky_map.name).name.lower()
        numbers = re.findall(rf"{_NUMBER}(?=[ _-]?ghz)", name) or re.findall(_NUMBER, name)
        stated, origin = [float(number.replace("p", ".")) for number in numbers], "it has no FREQ, and its name"
    ghz = instrument.frequencies_ghz
    nearest = ((int(np.abs(ghz - value).argmin()), value) for value in stated)
    matches = {index for index, value in nearest if abs(ghz[index] - value) <= max(_FREQUENCY_TOLERANCE * value, 0.5)}
    if len(matches) != 1:
        raise InputError(
            f"{sky_map.name}: {origin} fits {len(matches) or 'none'} of the bands of {instrument.name} "
            f"({', '.join(f'{value:g}' for value in ghz)} GHz); set FREQ in its header, or change the instrument"
        )
    return instrument.bands[matches.pop()]


def _harmonics(sky_map: SkyMap, band: Band, unit: str | None) -> Array:
    name, nside, fwhm = sky_map.name, sky_map.nside, sky_map.fwhm_arcmin
    try:
        factor = microkelvin_per_unit(sky_map.unit, unit, band.frequency_ghz)
    except InputError as error:
        raise InputError(f"{name}: {error}") from error
    if nside < SMALLEST_NSIDE:
        raise InputError(f"{name}: Nside {nside} cannot hold the recombination peak; give {SMALLEST_NSIDE} or more")
    if fwhm is not None and not abs(fwhm - band.fwhm_arcmin) <= max(_BEAM_TOLERANCE * band.fwhm_arcmin, 0.1):
        raise InputError(
            f"{name}: its FWHM is {fwhm:g} arcmin and its band's is {band.fwhm_arcmin:g}; "
            "give the map at the band's own beam, or correct the header or the instrument"
        )
    q, u = sky_map["Q"], sky_map["U"]
    if holes := np.count_nonzero(without_data(q) | without_data(u) | ((q == 0) & (u == 0))):
        raise InputError(
            f"{name}: {holes} pixels are UNSEEN, NaN or zero; give unmasked full-sky maps, and the mask with --mask"
        )
    ring = sky_map.in_ring_order()
    qu = np.array([ring["Q"], ring["U"]], float)
    iterations = next((count for largest, count in _ITERATIONS.items() if nside <= largest), 0)
    return factor * resize(analyze(qu, healpix_grid(nside), _ITERATED_LMAX, 2, iterations), WORKING_LMAX)


def _plane_on_equator(alm: Array) -> bool:
    """Whether the polarized brightness is a disc about the poles of the frame."""
    grid = gauss_grid(64)
    brightness = np.hypot(*synthesize(scale(resize(alm, 63), fade(30, 63, 63)), grid, spin=2))
    inertia = np.einsum("yx,yxi,yxj->ij", brightness * grid.area, grid.directions, grid.directions)
    return bool(abs(np.linalg.eigh(inertia)[1][2, 0]) > np.cos(np.radians(30)))
