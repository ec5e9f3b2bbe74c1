"""From the maps that a user brings to one array of harmonics: Galactic, in uK_CMB, with no beam."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from ducc0.healpix import Healpix_Base
from tqdm import tqdm

from polarsky.errors import InputError
from polarsky.sky.band import Band
from polarsky.sky.instrument import Instrument
from polarsky.sky.presets import PRESETS
from polarsky.sphere.fits import as_map
from polarsky.sphere.frames import rotate_alm
from polarsky.sphere.gaps import Purifier
from polarsky.sphere.harmonics import Array, fade, gauss_grid, gaussian_beam, resize, scale, synthesize
from polarsky.sphere.maps import SkyMap, regrade, to_ring
from polarsky.sphere.masks import FINE_NSIDE, MASK_NSIDE, coarsened, resample
from polarsky.sphere.pixel_window import pixel_window
from polarsky.sphere.survey import Survey
from polarsky.workflows.band_matching import match_band, same_beam
from polarsky.workflows.band_reading import BandMap, MapSource, Reading, read_band

_log = logging.getLogger(__name__)
# Single precision holds too little of what a common beam has smoothed further.
_LEAST_COMMON_BEAM = 1e-3


@dataclass(frozen=True)
class BandHarmonics:
    instrument: Instrument
    """The bands that have a map."""
    alms: Array
    """(set, band, E or B, alm), up to the working lmax."""
    noise: Array
    """(l, band): what the depths predict in them."""
    survey: Survey
    reading: Reading
    """With the frame, any common beam and the gaps as they were found."""
    names: list[list[str]]
    unobserved: Array | None
    """True where some band has no data, NESTED at Nside 256 in the maps' frame."""

    @property
    def frame(self) -> str:
        return str(self.reading.frame)


def band_harmonics(sets: Sequence[Iterable[MapSource]], instrument: Instrument, reading: Reading) -> BandHarmonics:
    """Each set has a map for each band. They are transformed with one in memory at a time, and share their gaps."""
    if any(isinstance(maps, str | Path | SkyMap) for maps in sets):
        raise InputError("one map was given; give a list with one for each band")
    frames = {reading.frame: reading.frame_origin} if reading.frame else {}
    found = [_read_set(list(maps), instrument, reading, frames) for maps in sets]
    instrument = _bands_with_maps(instrument, [list(bands) for bands in found])
    sources = [bands[band][0] for bands in found for band in instrument.bands]
    maps = [bands[band][1] for bands in found for band in instrument.bands]
    bands = instrument.bands * len(sets)
    reading = replace(
        reading, frame=next(iter(frames), "galactic"), common_fwhm_arcmin=_common_beam(maps, bands, reading)
    )
    if patterns := _patterns(maps):
        gaps = np.any([_wide(missing) for missing in patterns], axis=0)
        reading = replace(reading, blanks=(*reading.blanks, SkyMap({"BLANK": gaps}, frame=reading.frame, nested=True)))
        for index, band_map in enumerate(maps):
            # What one band lacks must go from all, or a bright part of it would not cancel.
            if np.mean(gaps & ((0 if band_map.missing is None else band_map.missing) < 0.5)) > 1e-4:
                maps[index] = read_band(as_map(sources[index]), bands[index], reading)

    windows = np.array([_window(band_map, band, reading) for band_map, band in zip(maps, bands, strict=True)])
    alms, survey = _purified(np.array([band_map.alm for band_map in maps]), windows, maps, reading)
    alms = rotate_alm(alms, str(reading.frame), "galactic").reshape(len(sets), len(instrument.bands), 2, -1)
    if not frames and (survey.missing.mean() > 0.02 or not _plane_on_equator(alms[0, -1])):
        raise InputError(f"{maps[-1].name}: has no COORDSYS and does not look like the Galactic sky; pass --frame")
    lmax, first = reading.working_lmax, maps[: len(instrument.bands)]
    pixels = np.array([pixel_window(m.nside, lmax) if reading.pixel_window else np.ones(lmax + 1) for m in first])
    names = np.reshape([band_map.name for band_map in maps], (len(sets), -1)).tolist()
    unobserved = _unobserved(maps)
    return BandHarmonics(
        instrument, alms, (instrument.noise_power(lmax) / pixels**2).T, survey, reading, names, unobserved
    )


def _read_set(
    sources: list[MapSource], instrument: Instrument, reading: Reading, frames: dict[str, str]
) -> dict[Band, tuple[MapSource, BandMap]]:
    """`frames` gains each frame that is met, with who states it."""
    found: dict[Band, tuple[MapSource, BandMap]] = {}
    for source in tqdm(sources, "reading", unit="map", delay=3, leave=False):
        sky_map = as_map(source)
        band = match_band(sky_map, instrument, found)
        if band in found:
            raise InputError(
                f"{found[band][1].name} and {sky_map.name} are both at {band.frequency_ghz:g} GHz; "
                "give one, or list both arrays in the instrument; splits go after --split"
            )
        if sky_map.frame:
            frames.setdefault(sky_map.frame, sky_map.name)
        if len(frames) > 1:
            said = " but ".join(f"{name} says {frame}" for frame, name in frames.items())
            raise InputError(f"{said}; give all the maps in one frame, with the right COORDSYS")
        found[band] = source, read_band(sky_map, band, reading)
    return found


def _bands_with_maps(instrument: Instrument, sets: list[list[Band]]) -> Instrument:
    """A preset lends whichever of its bands have maps. A user's own instrument lists what there should be."""
    wanted = [band for band in instrument.bands if instrument not in PRESETS.values() or band in sets[0]]
    for number, bands in enumerate(sets):
        if odd := [f"{band.frequency_ghz:g}" for band in instrument.bands if (band in wanted) != (band in bands)]:
            raise InputError(
                f"the sets of maps differ at {', '.join(odd)} GHz; give the same bands in every split"
                if number
                else f"no map for {', '.join(odd)} GHz of instrument {instrument.name}; "
                "add the missing files, or give an instrument with only the bands that you have"
            )
    if len(wanted) == len(instrument.bands):
        return instrument
    subset = Instrument(f"{instrument.name}:{','.join(f'{band.frequency_ghz:g}' for band in wanted)}", tuple(wanted))
    absent = ", ".join(f"{band.frequency_ghz:g}" for band in instrument.bands if band not in wanted)
    _log.warning("no map for %s GHz of %s; going on with its other %d bands", absent, instrument.name, len(wanted))
    return subset


def _common_beam(maps: list[BandMap], bands: Sequence[Band], reading: Reading) -> float | None:
    """The one that the user gives or that every header states, unless the maps have their bands' own."""
    common, stated = reading.common_fwhm_arcmin, {band_map.fwhm_arcmin for band_map in maps}
    for band_map, band in zip(maps, bands, strict=True):
        expected = band.fwhm_arcmin if common is None else common
        fwhm = band_map.fwhm_arcmin
        if fwhm is None or same_beam(fwhm, expected) or (band.beam and common is None and len(stated) > 1):
            continue
        if common is None and len(stated) == 1:
            _log.info("every map has a FWHM of %g arcmin, so they are taken as smoothed to it, noise and all", fwhm)
            return _common_beam(maps, bands, replace(reading, common_fwhm_arcmin=fwhm))
        raise InputError(
            f"{band_map.name}: its FWHM is {fwhm:g} arcmin, not {expected:g}; "
            "give every map at its band's own beam or all at one, or correct the header or the instrument"
        )
    if common is not None and not (common >= 0 and gaussian_beam(common, reading.lmax)[-1] > _LEAST_COMMON_BEAM):
        raise InputError(
            f"a common beam of {common:g} arcmin leaves nothing at l = {reading.lmax}; give a narrower one"
        )
    return common


def _window(band_map: BandMap, band: Band, reading: Reading) -> Array:
    lmax, common = reading.read_lmax, reading.common_fwhm_arcmin
    beam = band.window(lmax) if common is None else gaussian_beam(common, lmax)
    return beam * pixel_window(band_map.nside, lmax) if reading.pixel_window else beam


def _purified(alms: Array, windows: Array, maps: list[BandMap], reading: Reading) -> tuple[Array, Survey]:
    """With the windows divided out."""
    patterns = _patterns(maps)
    purifier = Purifier(to_ring(np.array(patterns, np.float32)), reading.read_lmax) if patterns else None
    if purifier is None or not purifier.gap.any():
        return resize(scale(alms, 1 / windows[:, None]), reading.working_lmax), Survey()
    alms, probes = (
        resize(part, reading.working_lmax) for part in (purifier.deconvolve(alms, windows), purifier.probes())
    )
    gaps = reading.blanks[-1]
    missing = coarsened(resample(gaps["BLANK"], gaps, "galactic"))
    return alms, Survey(missing, probes=rotate_alm(probes, str(reading.frame), "galactic"))


def _patterns(maps: list[BandMap]) -> list[Array]:
    return [*{m.missing.tobytes(): m.missing for m in maps if m.missing is not None}.values()]


def _unobserved(maps: list[BandMap]) -> Array | None:
    """Without the lone pixels that one band lacks, since the others have data there."""
    empty = [np.zeros(1, bool) if m.unobserved is None else m.unobserved > 0.99 for m in maps]
    if not any(pixels.any() for pixels in empty):
        return None
    wide = [_wide(pixels) for pixels in {pixels.tobytes(): pixels for pixels in empty if pixels.any()}.values()]
    return np.any(wide, axis=0) | np.all(np.broadcast_arrays(*empty), axis=0)


def _wide(missing: Array) -> Array:
    """Without the scattered pixels, which each band has filled for itself."""
    solid = regrade(missing, MASK_NSIDE) > 0.6
    neighbours = Healpix_Base(MASK_NSIDE, "NEST").neighbors(np.arange(len(solid)))
    return (missing > 0.5) & regrade(solid | (solid[neighbours] & (neighbours >= 0)).any(axis=1), FINE_NSIDE)


def _plane_on_equator(alm: Array) -> bool:
    """Whether the polarized brightness is a disc about the poles of the frame."""
    grid = gauss_grid(64)
    brightness = np.hypot(*synthesize(scale(resize(alm, 63), fade(30, 63, 63)), grid, spin=2))
    inertia = np.einsum("yx,yxi,yxj->ij", brightness * grid.area, grid.directions, grid.directions)
    return bool(abs(np.linalg.eigh(inertia)[1][2, 0]) > np.cos(np.radians(30)))
