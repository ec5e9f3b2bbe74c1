"""Named arrays with a description, in a safetensors file of a stated kind and version."""

import json
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from polarsky.errors import InputError
from polarsky.files import write_bytes
from polarsky.sphere.harmonics import Array

SHIPPED = Path(__file__).parents[1] / "data"


def write_archive(
    path: Path, kind: str, version: int, arrays: dict[str, Array], about: dict[str, Any], overwrite: bool
) -> None:
    header = {"polarsky": json.dumps({"kind": kind, "version": version, "about": about})}
    write_bytes(path, save({name: np.asarray(array, order="C") for name, array in arrays.items()}, header), overwrite)


def read_archive(path: Path, kind: str, version: int) -> tuple[dict[str, Array], dict[str, Any]]:
    """The arrays and their description."""
    try:
        with safe_open(path, framework="numpy") as archive:
            header = json.loads((archive.metadata() or {}).get("polarsky", "{}"))
            if header.get("kind") != kind:
                raise InputError(f"{path}: holds {header.get('kind', 'foreign data')}; give a file of {kind}")
            if header["version"] > version:
                raise InputError(f"{path}: format {header['version']} is newer than this polarsky reads; upgrade it")
            if header["version"] < version:
                raise InputError(f"{path}: format {header['version']} is of an earlier method; make it again")
            return {name: archive.get_tensor(name) for name in archive.keys()}, header["about"]  # noqa: SIM118
    except (OSError, SafetensorError) as error:
        raise InputError(f"{path}: cannot be read as {kind} ({error}); check the path, or make it again") from error


def or_shipped[Model](name: str) -> Callable[[Callable[[Path], Model]], Callable[[str | Path | None], Model]]:
    """Lets a loader take None for the package's own file of this name, which is read once."""

    def decorate(load: Callable[[Path], Model]) -> Callable[[str | Path | None], Model]:
        shipped = cache(lambda: load(SHIPPED / f"{name}.safetensors"))
        return lambda path: shipped() if path is None else load(Path(path))

    return decorate


def prefixed(prefix: str, arrays: dict[str, Array]) -> dict[str, Array]:
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def section(prefix: str, arrays: dict[str, Array]) -> dict[str, Array]:
    """The inverse of `prefixed`, for one prefix among many."""
    return {name.removeprefix(f"{prefix}."): array for name, array in arrays.items() if name.startswith(f"{prefix}.")}
