"""All that the maps' headers settle, and all that they can be refused for, before any pixel is read."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from polarsky.errors import InputError
from polarsky.sky.band import Band
from polarsky.sky.instrument import Instrument
from polarsky.sky.presets import PRESETS
from polarsky.sphere.fits import as_map
from polarsky.sphere.harmonics import gaussian_beam
from polarsky.sphere.maps import SkyMap
from polarsky.workflows.band_matching import match_band, same_beam
from polarsky.workflows.band_reading import MapSource, Reading, checked_unit

_log = logging.getLogger(__name__)
# Single precision holds too little of what a common beam has smoothed further.
_LEAST_COMMON_BEAM = 1e-3


@dataclass(frozen=True)
class Entry:
    source: MapSource
    header: SkyMap
    band: Band


@dataclass(frozen=True)
class Listing:
    instrument: Instrument
    """The bands that have a map."""
    entries: list[Entry]
    """Set after set, each in the order of those bands."""
    reading: Reading
    """With any frame and common beam that the headers state."""


def list_maps(sets: Sequence[Iterable[MapSource]], instrument: Instrument, reading: Reading) -> Listing:
    """Each set has a map for each band."""
    if any(isinstance(maps, str | Path | SkyMap) for maps in sets):
        raise InputError("one map was given; give a list with one for each band")
    found = [_match_set(maps, instrument, reading) for maps in sets]
    instrument = _bands_with_maps(instrument, [list(bands) for bands in found])
    entries = [bands[band] for bands in found for band in instrument.bands]
    settled = replace(reading, frame=_frame(entries, reading), common_fwhm_arcmin=_common_beam(entries, reading))
    return Listing(instrument, entries, settled)


def _match_set(sources: Iterable[MapSource], instrument: Instrument, reading: Reading) -> dict[Band, Entry]:
    found: dict[Band, Entry] = {}
    for source in sources:
        header = as_map(source, pixels=False)
        band = match_band(header, instrument, found)
        if band in found:
            raise InputError(
                f"{found[band].header.name} and {header.name} are both at {band.frequency_ghz:g} GHz; "
                "give one, or list both arrays in the instrument; splits go after --split"
            )
        checked_unit(header, band, reading)
        found[band] = Entry(source, header, band)
    return found


def _frame(entries: list[Entry], reading: Reading) -> str | None:
    stated: dict[str | None, str] = {reading.frame: reading.frame_origin} if reading.frame else {}
    for header in (entry.header for entry in entries if entry.header.frame or not reading.frame):
        stated.setdefault(header.frame, header.name)
    if len(stated) > 1:
        said = " but ".join(f"{name} says {frame or 'nothing'}" for frame, name in stated.items())
        raise InputError(f"{said}; give all the maps in one frame, with the right COORDSYS or with --frame")
    return next(iter(stated), None)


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
    if not wanted:
        raise InputError("no maps were given; give one for each band")
    subset = Instrument(f"{instrument.name}:{','.join(f'{band.frequency_ghz:g}' for band in wanted)}", tuple(wanted))
    absent = ", ".join(f"{band.frequency_ghz:g}" for band in instrument.bands if band not in wanted)
    _log.warning("no map for %s GHz of %s; going on with its other %d bands", absent, instrument.name, len(wanted))
    return subset


def _common_beam(entries: list[Entry], reading: Reading) -> float | None:
    """The one that the user gives or that every header states, unless the maps have their bands' own."""
    common, stated = reading.common_fwhm_arcmin, {entry.header.fwhm_arcmin for entry in entries}
    for entry in entries:
        fwhm, expected = entry.header.fwhm_arcmin, entry.band.width_arcmin if common is None else common
        # Sidelobes widen a tabulated beam well past its nominal FWHM.
        tabulated = common is None and entry.band.beam is not None
        if fwhm is None or (expected / 2 <= fwhm <= 1.2 * expected + 2 if tabulated else same_beam(fwhm, expected)):
            continue
        if common is None and len(stated) == 1:
            _log.info("every map has a FWHM of %g arcmin, so they are taken as smoothed to it, noise and all", fwhm)
            return _common_beam(entries, replace(reading, common_fwhm_arcmin=fwhm))
        raise InputError(
            f"{entry.header.name}: its FWHM is {fwhm:g} arcmin, not {expected:.4g}; "
            "give every map at its band's own beam or all at one, or correct the header or the instrument"
        )
    if common is not None and not (common >= 0 and gaussian_beam(common, reading.lmax)[-1] > _LEAST_COMMON_BEAM):
        raise InputError(
            f"a common beam of {common:g} arcmin leaves nothing at l = {reading.lmax}; give a narrower one"
        )
    return common
