"""Bandpasses and beams: tables of numbers, as people save and type them."""

import re
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from polarsky.errors import InputError
from polarsky.sphere.harmonics import Array

_LARGEST_BYTES = 20e6
_NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eEdD][-+]?\d+)?")
# A spreadsheet's errors are cells, not comments.
_COMMENT = r"#(?!REF!|N/A|DIV/0!|VALUE!|NUM!|NAME\?)|^\s*[!%]"
_FITS_BEAMS = "B", "CURL", "E", "GRADIENT", "T", "TEMPERATURE"


def as_table(source: str | Path | ArrayLike) -> Array:
    """(column, row), from a file or from arrays."""
    if isinstance(source, str | Path):
        return read_table(Path(source))
    try:
        table = np.atleast_2d(np.asarray(source, float))
    except (TypeError, ValueError) as error:
        raise InputError("is neither a path nor arrays of numbers; give the path of a table") from error
    if table.ndim != 2 or table.shape[1] < 2 or not np.isfinite(table).all():
        raise InputError("is not a table of finite numbers; give the path of one")
    return table


def read_table(path: Path) -> Array:
    """Titles, a header and comments are skipped. Commas, semicolons, tabs or spaces part the columns."""
    if not path.is_file():
        raise InputError(f"{path}: no such file; check the path, which starts from the instrument file's folder")
    if path.stat().st_size > _LARGEST_BYTES:
        raise InputError(f"{path}: larger than {_LARGEST_BYTES / 1e6:.0f} MB; give a table of fewer rows")
    if ".fits" in map(str.lower, path.suffixes):
        return _fits_beam(path)
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from error
    rows: list[list[float]] = []
    for number, line in enumerate(lines, 1):
        cells = _cells(line)
        numeric = [bool(_NUMBER.fullmatch(cell)) for cell in cells]
        if cells and all(numeric) and (not rows or len(cells) == len(rows[0])):
            rows.append([float(cell.replace(",", ".").lower().replace("d", "e")) for cell in cells])
        elif cells and (rows or (any(numeric) and _spoilt(cells) and _starts_table(lines[number:]))):
            raise InputError(f"{path}: line {number}, {line.strip()[:60]!r}, is not a row like the others; correct it")
    if len(rows) < 2:
        raise InputError(f"{path}: has fewer than two rows of only numbers; give a table with no column of text")
    return np.array(rows).T


def _spoilt(cells: list[str]) -> bool:
    """Whether a line with a number in it looks more like a bad row than like a title."""
    return len(cells) <= 3 and not any(re.search("ghz|band|beam|array", cell, re.IGNORECASE) for cell in cells)


def _starts_table(lines: list[str]) -> bool:
    return bool(lines) and all(map(_NUMBER.fullmatch, _cells(lines[0]) or [""]))


def _cells(line: str) -> list[str]:
    text = re.split(_COMMENT, line.replace("\N{MINUS SIGN}", "-"))[0].strip()
    # Beside another separator, a comma between digits is a decimal mark.
    parted = re.search(r"[;\t|]", text) or re.fullmatch(r"\S*[^\s,]\s+[^\s,]\S*", text)
    cells = re.split(r"[;|\s]+" if parted else r"[,\s]+", re.sub(r'"(\d*),(\d+)"', r"\1.\2", text))
    return [cell for cell in (cell.strip("\"',") for cell in cells) if cell]


def _fits_beam(path: Path) -> Array:
    """As healpy and Planck write them."""
    from astropy.table import Table

    try:
        columns = {name.upper(): column for name, column in Table.read(path, format="fits", hdu=1).columns.items()}
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: not a FITS table; give a table of text") from error
    if not (known := [name for name in _FITS_BEAMS if name in columns]):
        raise InputError(f"{path}: has none of a beam's columns, {', '.join(_FITS_BEAMS)}; give a table of text")
    return np.array([np.ravel(columns[name]) for name in (*({"L", "ELL"} & {*columns}), known[0])], float)
