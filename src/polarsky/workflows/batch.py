"""A folder of many results that a rerun completes. It records their settings, so that no others are mixed in."""

import hashlib
import json
import logging
import shutil
from collections.abc import Sequence
from dataclasses import asdict, is_dataclass
from pathlib import Path
from typing import Any

from polarsky import __version__
from polarsky.errors import InputError
from polarsky.files import SCRATCH_PREFIX, check_writable, write_bytes

_log = logging.getLogger(__name__)
MANIFEST, _VERSION = "batch.json", 1
LARGEST_COUNT = 10_000


def unfinished(folder: Path, names: Sequence[str], settings: dict[str, Any], overwrite: bool) -> list[int]:
    """Which of these files or folders are still to be made. Each must be written whole or not at all.

    Under `overwrite`, the results that the folder's record lists are removed first.
    """
    if len(names) > LARGEST_COUNT:
        raise InputError(f"more than {LARGEST_COUNT} skies were asked for; give fewer, and more seeds")
    path = folder / MANIFEST
    settings = json.loads(json.dumps({"polarsky": __version__, **settings}, default=_recorded))
    check_writable([path], overwrite=True)
    old = _read(path) if path.exists() else {"settings": settings, "names": []}
    own = [name for name in old["names"] if Path(name).name == name != ".." and (folder / name).exists()]
    changed = [key for key in settings | old["settings"] if old["settings"].get(key) != settings.get(key)]
    if changed and own and not overwrite:
        was, now = (json.dumps(values.get(changed[0]))[:60] for values in (old["settings"], settings))
        raise InputError(
            f"{folder}: made with another {changed[0]} ({was}, not {now}); "
            "repeat its settings, choose another output, or pass --overwrite"
        )
    for name in {*names} - {*own}:
        if (folder / name).exists():
            raise InputError(f"{folder / name}: already exists, and not from this command; choose another output")
    for stale in (*folder.glob(f"{SCRATCH_PREFIX}*"), *(folder / name for name in own if overwrite)):
        shutil.rmtree(stale) if stale.is_dir() and not stale.is_symlink() else stale.unlink()
    record = {"format_version": _VERSION, "settings": settings, "names": sorted({*names, *(() if overwrite else own)})}
    write_bytes(path, json.dumps(record, indent=1).encode(), overwrite=True)
    missing = [index for index, name in enumerate(names) if not (folder / name).exists()]
    if len(missing) < len(names):
        _log.info("%s: %d of %d are there already", folder, len(names) - len(missing), len(names))
    return missing


def _read(path: Path) -> dict[str, Any]:
    try:
        record = json.loads(path.read_bytes())
        if record["format_version"] > _VERSION:
            raise InputError(f"{path}: its format is newer than this polarsky reads; upgrade it")
        return {"settings": dict(record["settings"]), "names": [str(name) for name in record["names"]]}
    except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError) as error:
        raise InputError(f"{path}: not a record of polarsky's; choose another output") from error


def _recorded(value: Any) -> Any:
    """Files count by their content, wherever they lie."""
    if is_dataclass(value) and not isinstance(value, type):
        return asdict(value)
    if isinstance(value, Path):
        file = value if value.exists() else value.with_name(value.name.rpartition(":")[0] or value.name)
        with file.open("rb") as content:
            return (
                f"sha256:{hashlib.file_digest(content, 'sha256').hexdigest()[:16]}{value.name.removeprefix(file.name)}"
            )
    return value.tolist()
