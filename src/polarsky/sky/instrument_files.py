"""Find an instrument from what a user types: a preset, some of its bands, or a TOML file."""

import difflib
import tomllib
from dataclasses import fields
from pathlib import Path
from typing import Any

from polarsky.errors import InputError
from polarsky.sky.band import Band
from polarsky.sky.instrument import Instrument
from polarsky.sky.presets import PRESETS

_FORMAT_VERSION = 1
_LARGEST_BYTES = 1e6
_KEYS = [key.name for key in fields(Band)]
_REQUIRED, _PATHS = _KEYS[:3], ("bandpass", "beam", "hits", "depth_map")


def load_instrument(source: str | Path | Instrument) -> Instrument:
    """A preset by its name, some of its bands as in "planck:100,143,353", or the instrument in a TOML file."""
    if isinstance(source, Instrument):
        return source
    name, colon, chosen = str(source).partition(":")
    if preset := PRESETS.get(name.strip().lower()):
        return _subset(preset, chosen) if colon else preset
    path = Path(source)
    if not path.is_file():
        raise InputError(f"{source}: no such instrument; give {', '.join(PRESETS)} or the path of a TOML file")
    if path.stat().st_size > _LARGEST_BYTES:
        raise InputError(f"{path}: too large for an instrument; give a TOML file of [[bands]]")
    try:
        return _from_table(tomllib.loads(path.read_text(encoding="utf-8-sig")), path)
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not valid TOML ({error}); correct that line") from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def _subset(preset: Instrument, chosen: str) -> Instrument:
    offered, asked = {f"{band.frequency_ghz:g}": band for band in preset.bands}, chosen.replace(",", " ").split()
    for ghz in asked:
        if ghz not in offered:
            raise InputError(f"{preset.name} has no band at {ghz} GHz; choose among {', '.join(offered)}")
    return Instrument(f"{preset.name}:{','.join(asked)}", tuple(offered[ghz] for ghz in offered if ghz in asked))


def _from_table(table: dict[str, Any], path: Path) -> Instrument:
    _refuse_unknown_keys(table, ["name", "version", "bands"])
    if table.get("version", _FORMAT_VERSION) != _FORMAT_VERSION:
        raise InputError(f"version is {table['version']!r}; this polarsky reads version {_FORMAT_VERSION}")
    rows = table.get("bands", [])
    if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
        raise InputError("bands is not a list of tables; start each band with [[bands]]")
    bands = []
    for number, row in enumerate(rows, 1):
        try:
            bands.append(_band(row, path.parent))
        except InputError as error:
            raise InputError(f"band {number}: {error}") from error
    return Instrument(str(table.get("name", path.stem)), tuple(bands))


def _band(row: dict[str, Any], folder: Path) -> Band:
    _refuse_unknown_keys(row, _KEYS)
    row = {"fwhm_arcmin": 0} | row if "beam" in row else row
    if missing := [key for key in _REQUIRED if key not in row]:
        raise InputError(f"{missing[0]} is missing; add it")
    for key in set(_PATHS) & set(row):
        if not isinstance(row[key], str):
            raise InputError(f"{key} is {row[key]!r}; give the path of a file, in quotes")
        row[key] = folder / Path(row[key]).expanduser()
    return Band(**row)


def _refuse_unknown_keys(table: dict[str, Any], known: list[str]) -> None:
    for key in table:
        if key not in known:
            longer = [name for name in known if name.startswith(key.lower())]
            close = longer or difflib.get_close_matches(key.lower(), known, n=1, cutoff=0.5)
            fix = f"did you mean {close[0]}?" if close else f"the keys are {', '.join(known)}"
            raise InputError(f"unknown key {key!r}; {fix}")
