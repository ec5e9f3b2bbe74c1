"""Which band a map belongs to. The order of the files never decides."""

import re
from collections.abc import Collection
from dataclasses import replace
from pathlib import Path

from polarsky.errors import InputError
from polarsky.sky.band import Band
from polarsky.sky.instrument import Instrument
from polarsky.sphere.maps import SkyMap

_NUMBER = r"(?<!\d)(?<!\d\.)\d+(?:[.p]\d+)?"
_BEAM_TOLERANCE = 0.03


def match_band(sky_map: SkyMap, instrument: Instrument, taken: Collection[Band] = ()) -> Band:
    """By the map's own frequency, else by a number in its name. `taken` are the bands that have their map."""
    name = Path(sky_map.name).name.lower()
    if sky_map.frequency_ghz is not None:
        stated, origin = [sky_map.frequency_ghz], f"its FREQ, {sky_map.frequency_ghz:g} GHz,"
    else:
        numbers = re.findall(rf"{_NUMBER}(?=[ _-]?ghz)", name) or re.findall(_NUMBER, name)
        stated, origin = [float(number.replace("p", ".")) for number in numbers], "it has no FREQ, and its name"
    nearest = ((min(instrument.bands, key=lambda band: abs(band.frequency_ghz - ghz)), ghz) for ghz in stated)
    matches = {band.frequency_ghz for band, ghz in nearest if abs(band.frequency_ghz - ghz) <= _tolerance(band)}
    if len(matches) != 1:
        offered = ", ".join(f"{ghz:g}" for ghz in dict.fromkeys(instrument.frequencies_ghz))
        raise InputError(
            f"{sky_map.name}: {origin} fits {len(matches) or 'none'} of the bands of {instrument.name} "
            f"({offered} GHz); set FREQ in its header, or change the instrument"
        )
    return _match_array(sky_map, name, [band for band in instrument.bands if band.frequency_ghz in matches], taken)


def same_beam(first_arcmin: float, second_arcmin: float) -> bool:
    return abs(first_arcmin - second_arcmin) <= max(_BEAM_TOLERANCE * second_arcmin, 0.1)


def _tolerance(band: Band) -> float:
    """A wide band has a nominal frequency and several effective ones."""
    return max((0.01 if len(band.passband[0]) == 1 else 0.1) * band.frequency_ghz, 0.5)


def _match_array(sky_map: SkyMap, name: str, arrays: list[Band], taken: Collection[Band]) -> Band:
    """Among the arrays at one frequency: by their name in the file's, else by the beam."""
    if len(arrays) == 1:
        return arrays[0]
    named = [band for band in arrays if re.search(rf"(?<![a-z]){re.escape(str(band.name).lower())}(?![a-z\d])", name)]
    named = [band for band in named if not any(str(band.name) in str(other.name) for other in named if other != band)]
    fwhm = sky_map.fwhm_arcmin
    for found in (named, [band for band in arrays if fwhm is not None and same_beam(fwhm, band.fwhm_arcmin)]):
        if len(found) == 1:
            return found[0]
    if len({replace(band, name=None) for band in arrays}) == 1:
        return next((band for band in arrays if band not in taken), arrays[0])
    raise InputError(
        f"{sky_map.name}: {len(arrays)} arrays are at {arrays[0].frequency_ghz:g} GHz; "
        f"put its array's name in the file's name ({', '.join(str(band.name) for band in arrays)})"
    )
