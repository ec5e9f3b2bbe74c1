"""HEALPix maps in FITS files."""

import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from zlib import error as CompressionError

import numpy as np
from astropy.io import fits
from astropy.utils.exceptions import AstropyWarning

from polarsky.errors import InputError
from polarsky.files import file_and_column, staged
from polarsky.sphere.harmonics import Array
from polarsky.sphere.maps import SkyMap

LARGEST_NSIDE = 4096
_FRAME_CODES = {"galactic": "G", "equatorial": "C", "ecliptic": "E"}
_FRAME_SPELLINGS = {
    "galactic": "G|GAL|GALACTIC",
    "equatorial": "C|Q|EQ|EQU|EQUATORIAL|CELESTIAL|ICRS|FK5",
    "ecliptic": "E|ECL|ECLIPTIC",
}
_WMAP_GHZ = {"K": 23.0, "KA": 33.0, "Q": 41.0, "V": 61.0, "W": 94.0}
_STOKES_COLUMN = "(STOKES)?{}(STOKES|POLARI[SZ]ATION|POL|MAP)?"


def read_map(path: str | Path, stokes: str = "iQU", pixels: bool = True) -> SkyMap:
    """Read these Stokes parameters, found by their column names, in the COSMO convention.

    A lower-case letter is read only if the file has it. Without `pixels`, only the header is read, and they are 0.
    """
    with _healpix_table(path) as (table, header):
        stokes = "".join(field.upper() for field in stokes if field.isupper() or _named(table, field.upper()))
        columns = {field: _stokes_column(table, field) for field in stokes}
        units = {(column.unit or header.get("BUNIT") or "").strip() or None for column in columns.values()}
        if len(units) > 1:
            raise InputError(f"its columns have different units ({sorted(map(str, units))}); give them one")
        fields = {
            field: (_pixels if pixels else _zeros)(table, header, column.name) for field, column in columns.items()
        }
        convention = _word(header, "POLCCONV") or _word(header, "POLCONV") or "COSMO"
        if convention not in ("COSMO", "IAU"):
            raise InputError(f"POLCCONV is {convention!r}; set it to COSMO or IAU")
        if convention == "IAU" and "U" in fields and pixels:
            fields["U"] = -fields["U"]
        fwhm = _number(header, "FWHM", "ARCMIN")
        described = units.pop(), _frame(header), _nested(header), fwhm, _frequency(header)
    return SkyMap(fields, *described, name=str(path))


def as_map(source: SkyMap | str | Path, stokes: str = "QU", pixels: bool = True) -> SkyMap:
    if not isinstance(source, SkyMap | str | os.PathLike):
        raise InputError(f"a map was given as {type(source).__name__}; give a path, or wrap it in polarsky.SkyMap")
    return source if isinstance(source, SkyMap) else read_map(source, stokes, pixels)


def read_mask(path: str | Path) -> SkyMap:
    column = read_column(path, "MASK")
    return replace(column, fields={"MASK": next(iter(column.fields.values()))})


def read_column(path: str | Path, usual: str) -> SkyMap:
    """The column named as in "file.fits:NAME", else the only one, else the one that matches the pattern `usual`."""
    file, chosen = file_and_column(path)
    with _healpix_table(file) as (table, header):
        names = [name for name in table.columns.names if name.upper() != "PIXEL"]
        pattern = _bare(chosen) or (usual if len(names) > 1 else ".*")
        if len(found := [name for name in names if re.fullmatch(pattern, _bare(name))]) != 1:
            raise InputError(f"has the columns {', '.join(names)}; choose one, as in {file.name}:{names[-1]}")
        values, frame, nested = _pixels(table, header, found[0]), _frame(header), _nested(header)
    return SkyMap({_bare(found[0]): values}, frame=frame, nested=nested, name=str(path))


def write_map(path: Path, sky_map: SkyMap, cards: dict[str, tuple[Any, str]] | None = None) -> None:
    """Write a new file in single precision, with further header `cards` of (value, comment)."""
    columns = [
        fits.Column(f"{name}_STOKES" if name in ("I", "Q", "U") else name, "E", sky_map.unit, array=values)
        for name, values in sky_map.fields.items()
    ]
    table = fits.BinTableHDU.from_columns(columns)
    described = {
        "PIXTYPE": ("HEALPIX", ""),
        "ORDERING": ("NESTED" if sky_map.nested else "RING", ""),
        "NSIDE": (sky_map.nside, ""),
        "INDXSCHM": ("IMPLICIT", ""),
        "OBJECT": ("FULLSKY", ""),
        "COORDSYS": (_FRAME_CODES.get(sky_map.frame or ""), sky_map.frame),
        "POLCCONV": ("COSMO", "the sign convention of U"),
        "FWHM": (sky_map.fwhm_arcmin, "[arcmin] Gaussian beam"),
        "FREQ": (sky_map.frequency_ghz, "[GHz]"),
    }
    table.header.update({key: card for key, card in (described | (cards or {})).items() if card[0] is not None})
    table.writeto(path)


def save_map(
    sky_map: SkyMap, path: str | Path, overwrite: bool = False, cards: dict[str, tuple[Any, str]] | None = None
) -> None:
    """Write a HEALPix FITS file, whole or not at all."""
    with staged(Path(path).parent, overwrite) as scratch:
        write_map(scratch / Path(path).name, sky_map, cards)


@contextmanager
def _healpix_table(path: str | Path) -> Iterator[tuple[fits.BinTableHDU, fits.Header]]:
    """The first table, and its header over the primary one. Every failure in the block names the file."""
    if Path(path).is_dir():
        raise InputError(f"{path}: a folder; give the files in it, as {Path(path) / '*.fits'}")
    if not Path(path).is_file():
        raise InputError(f"{path}: no such file; check the path")
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", AstropyWarning)
            with Path(path).open("rb") as file, fits.open(file) as units:
                table = next((unit for unit in units if isinstance(unit, fits.BinTableHDU)), None)
                if table is None:
                    raise InputError("holds no HEALPix table, or is truncated; copy or write the map again")
                header = units[0].header.copy()
                header.update(table.header)
                yield table, header
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except PermissionError as error:
        raise InputError(f"{path}: permission denied; make it readable") from error
    except (OSError, EOFError, TypeError, ValueError, KeyError, CompressionError, fits.VerifyError) as error:
        raise InputError(f"{path}: truncated, damaged or not FITS; copy or write the map again") from error


def _named(table: fits.BinTableHDU, field: str) -> list[fits.Column]:
    pattern = _STOKES_COLUMN.format(field) + ("|T|TEMPERATURE|INTENSITY" if field == "I" else "")
    return [column for column in table.columns if re.fullmatch(pattern, _bare(column.name))]


def _bare(name: str) -> str:
    return re.sub("[^A-Z0-9]", "", name.upper())


def _stokes_column(table: fits.BinTableHDU, field: str) -> fits.Column:
    found = _named(table, field)
    if field == "I" and not found and len(table.columns) == 1:
        return table.columns[0]
    if len(found) != 1:
        raise InputError(f"needs one column of {field} among {', '.join(table.columns.names)}; name it {field}_STOKES")
    return found[0]


def _nside(table: fits.BinTableHDU, header: fits.Header, column: str) -> int:
    count = header["NAXIS2"] * table.columns[column].format.repeat
    nside = int(_number(header, "NSIDE") or np.sqrt(count / 12))
    if nside > LARGEST_NSIDE:
        raise InputError(f"Nside is {nside}; degrade the map to {LARGEST_NSIDE} or less")
    return nside


def _zeros(table: fits.BinTableHDU, header: fits.Header, column: str) -> Array:
    return np.broadcast_to(0.0, 12 * _nside(table, header, column) ** 2)


def _pixels(table: fits.BinTableHDU, header: fits.Header, column: str) -> Array:
    nside = _nside(table, header, column)
    values = table.data[column].ravel()
    values = values.astype(np.result_type(values.dtype.newbyteorder("="), np.float32))
    if "PIXEL" in map(str.upper, table.columns.names):
        indices, full = table.data["PIXEL"].ravel().astype(int), np.full(12 * nside**2, np.nan, values.dtype)
        if not np.all((indices >= 0) & (indices < len(full))):
            raise InputError(f"its PIXEL column does not fit Nside {nside}; correct NSIDE in the header")
        full[indices] = values
        values = full
    if len(values) != 12 * nside**2:
        raise InputError(f"has {len(values)} pixels where Nside {nside} needs {12 * nside**2}; write the map again")
    bad = _number(header, "BAD_DATA")
    return values if bad is None else np.where(values == bad, np.nan, values)


def _word(header: fits.Header, key: str) -> str:
    return str(header.get(key) or "").strip().upper()


def _number(header: fits.Header, key: str, unit: str = "") -> float | None:
    if header.get(key) in (None, ""):
        return None
    try:
        return float(_word(header, key).removesuffix(unit) or 0)
    except ValueError:
        raise InputError(f"{key} is {header[key]!r}; set it to a number") from None


def _frequency(header: fits.Header) -> float | None:
    return _WMAP_GHZ.get(_word(header, "FREQ").removesuffix("-BAND")) or _number(header, "FREQ", "GHZ")


def _nested(header: fits.Header) -> bool:
    ordering = _word(header, "ORDERING")
    if ordering not in ("RING", "NEST", "NESTED"):
        raise InputError(f"ORDERING is {ordering or 'missing'}; set it to RING or NESTED in the header")
    return ordering != "RING"


def _frame(header: fits.Header) -> str | None:
    if (code := _word(header, "COORDSYS")) in ("", "UNKNOWN"):
        return None
    for frame, spellings in _FRAME_SPELLINGS.items():
        if re.fullmatch(spellings, code):
            return frame
    raise InputError(f"COORDSYS is {code!r}; set it to G, C or E")
