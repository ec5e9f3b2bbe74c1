"""Writing that never leaves half a result, and never replaces one unless asked."""

import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from polarsky.errors import InputError

SCRATCH_PREFIX = ".polarsky-"


def check_writable(paths: Iterable[Path], overwrite: bool) -> None:
    """Refuse before the work starts, and not after it."""
    for path in paths:
        if path.is_dir():
            raise InputError(f"{path}: a folder is in the way; choose another output")
        if os.path.lexists(path) and not overwrite:
            raise InputError(f"{path}: already exists; choose another output, or pass --overwrite")
        parent = _nearest_existing(path.parent)
        if not parent.is_dir():
            raise InputError(f"{parent}: a file, where a folder is needed; choose another output")
        if not os.access(parent, os.W_OK):
            raise InputError(f"{parent}: not writable; choose another output")


@contextmanager
def staged(folder: Path, overwrite: bool) -> Iterator[Path]:
    """Yield a scratch folder, whose files move into `folder` only if the block succeeds."""
    holder = Path(tempfile.mkdtemp(prefix=SCRATCH_PREFIX, dir=_nearest_existing(folder)))
    try:
        (scratch := holder / "new").mkdir()
        yield scratch
        if not folder.exists():  # A new folder appears whole, even if the process is killed.
            folder.parent.mkdir(parents=True, exist_ok=True)
            with suppress(OSError):  # Another process has just made it.
                scratch.rename(folder)
        moves = {path: folder / path.relative_to(scratch) for path in sorted(scratch.rglob("*")) if path.is_file()}
        check_writable(moves.values(), overwrite)
        for source, target in moves.items():
            target.parent.mkdir(parents=True, exist_ok=True)
            source.replace(target)
    finally:
        shutil.rmtree(holder)


def check_space(path: Path, size: float) -> None:
    if size > (free := shutil.disk_usage(_nearest_existing(path)).free):
        raise InputError(f"{path}: needs {size / 1e9:.1f} GB of disk and {free / 1e9:.1f} GB are free; choose another")


def write_bytes(path: Path, content: bytes, overwrite: bool) -> None:
    with staged(path.parent, overwrite) as scratch:
        (scratch / path.name).write_bytes(content)


def file_and_column(path: str | Path) -> tuple[Path, str]:
    """A column may be named as in "masks.fits:GAL070"."""
    path = Path(path)
    name, _, column = path.name.rpartition(":")
    return (path.with_name(name), column) if name and not path.exists() else (path, "")


def other_than(paths: Iterable[Path], *others: Path | None) -> list[Path]:
    """A mask that lies among the maps is caught by *.fits too."""
    files = {file_and_column(other)[0].resolve() for other in others if other}
    return [path for path in paths if path.resolve() not in files]


def _nearest_existing(path: Path) -> Path:
    return next(candidate for candidate in (path, *path.absolute().parents) if candidate.exists())
