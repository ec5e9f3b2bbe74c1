"""Instruments: the presets, and TOML files of `[[bands]]`."""

import difflib
import tomllib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from polarsky.errors import InputError
from polarsky.sphere.harmonics import Array, gaussian_beam

_FORMAT_VERSION = 1
# Wide enough for any CMB experiment, narrow enough to catch a value in the wrong unit.
_LIMITS = {"frequency_ghz": (10, 1000), "fwhm_arcmin": (0, 240), "depth_uk_arcmin": (0.01, 1e6)}


@dataclass(frozen=True)
class Band:
    """A monochromatic band with a Gaussian beam. The depth is the white noise of Q and U, in uK_CMB."""

    frequency_ghz: float
    fwhm_arcmin: float
    depth_uk_arcmin: float

    def __post_init__(self) -> None:
        for key, (low, high) in _LIMITS.items():
            value = getattr(self, key)
            if isinstance(value, bool) or not isinstance(value, int | float | np.number) or not low <= value <= high:
                raise InputError(f"{key} is {value!r}; give a number from {low:g} to {high:g}")

    @property
    def label(self) -> str:
        return f"band_{self.frequency_ghz:03g}GHz"


@dataclass(frozen=True)
class Instrument:
    """A name and bands, which are kept in order of frequency."""

    name: str
    bands: tuple[Band, ...]

    def __post_init__(self) -> None:
        object.__setattr__(self, "bands", tuple(sorted(self.bands, key=lambda band: band.frequency_ghz)))
        if not self.bands:
            raise InputError("the instrument has no bands; add a [[bands]] table for each")
        for frequency in self.frequencies_ghz[1:][np.diff(self.frequencies_ghz) == 0]:
            raise InputError(f"two bands are at {frequency:g} GHz; co-add their maps and list the band once")

    @property
    def frequencies_ghz(self) -> Array:
        return np.array([band.frequency_ghz for band in self.bands], float)

    def beams(self, lmax: int) -> Array:
        """Beam windows, with shape (band, l)."""
        return np.array([gaussian_beam(band.fwhm_arcmin, lmax) for band in self.bands])

    def noise_power(self, lmax: int) -> Array:
        """The C_l of E or B noise once the beam is divided out, in uK^2, with shape (band, l)."""
        depths = np.radians([[band.depth_uk_arcmin / 60] for band in self.bands])
        return np.asarray((depths / self.beams(lmax)) ** 2)


# LiteBIRD Collaboration, PTEP 2023, 042F01. A band that two arrays share has their joint depth
# and the beam of the deeper one.
_LITEBIRD = (
    Band(40, 70.5, 37.42),
    Band(50, 58.5, 33.46),
    Band(60, 51.1, 21.31),
    Band(68, 41.6, 16.87),
    Band(78, 36.9, 12.07),
    Band(89, 33.0, 11.30),
    Band(100, 37.8, 6.56),
    Band(119, 33.6, 4.58),
    Band(140, 30.8, 4.79),
    Band(166, 28.9, 5.57),
    Band(195, 28.0, 5.85),
    Band(235, 24.7, 10.79),
    Band(280, 22.5, 13.80),
    Band(337, 20.9, 21.95),
    Band(402, 17.9, 47.45),
)
_PUREPATH_GHZ = (40, 78, 100, 140, 195, 280, 337, 402)
PRESETS = {
    "litebird": Instrument("litebird", _LITEBIRD),
    "litebird-8": Instrument("litebird-8", tuple(band for band in _LITEBIRD if band.frequency_ghz in _PUREPATH_GHZ)),
}


def load_instrument(source: str | Path | Instrument) -> Instrument:
    """A preset by its name, or the instrument in a TOML file."""
    if isinstance(source, Instrument):
        return source
    if source in PRESETS:
        return PRESETS[str(source)]
    path = Path(source)
    if not path.is_file():
        raise InputError(f"{source}: no such instrument; give {', '.join(PRESETS)} or the path of a TOML file")
    try:
        return _from_table(tomllib.loads(path.read_text(encoding="utf-8-sig")), path.stem)
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not valid TOML ({error}); correct that line") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _from_table(table: dict[str, Any], default_name: str) -> Instrument:
    _refuse_unknown_keys(table, ["name", "version", "bands"])
    if table.get("version", _FORMAT_VERSION) != _FORMAT_VERSION:
        raise InputError(f"version is {table['version']!r}; this polarsky reads version {_FORMAT_VERSION}")
    rows = table.get("bands", [])
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise InputError("bands is not a list of tables; start each band with [[bands]]")
    bands = []
    for number, row in enumerate(rows, 1):
        try:
            _refuse_unknown_keys(row, list(_LIMITS))
            if missing := [key for key in _LIMITS if key not in row]:
                raise InputError(f"{missing[0]} is missing; add it")
            bands.append(Band(**row))
        except InputError as error:
            raise InputError(f"band {number}: {error}") from error
    return Instrument(str(table.get("name", default_name)), tuple(bands))


def _refuse_unknown_keys(table: dict[str, Any], known: list[str]) -> None:
    for key in table:
        if key not in known:
            close = difflib.get_close_matches(key.lower(), known, n=1, cutoff=0.5)
            fix = f"did you mean {close[0]}?" if close else f"the keys are {', '.join(known)}"
            raise InputError(f"unknown key {key!r}; {fix}")
