"""Clean many skies, each a folder of band maps."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from polarsky.errors import InputError
from polarsky.sky.instrument_files import load_instrument
from polarsky.workflows.batch import unfinished
from polarsky.workflows.clean import clean
from polarsky.workflows.result import CleanResult
from polarsky.workflows.runner import Workers, run_tasks

Writer = Callable[[CleanResult, Path], None]


def clean_folders(
    skies: Sequence[Path], output: Path, write: Writer, overwrite: bool, workers: Workers, **options: Any
) -> list[Path]:
    """Each sky's result goes into the folder of its name in `output`, unless it is there. `options` go to `clean`."""
    names = [sky.resolve().name for sky in skies]
    if len(set(names)) < len(names):
        raise InputError("two folders of maps have one name, and so would their results; rename one")
    options["instrument"] = load_instrument(options["instrument"])
    others = {options[key].resolve() for key in ("mask", "hits") if options.get(key)}
    maps = [[path for path in _fits_files(sky) if path.resolve() not in others] for sky in skies]
    missing = unfinished(output, names, options, overwrite)
    for index in {*range(len(skies))} - {*missing}:
        if max(path.stat().st_mtime for path in maps[index]) > (output / names[index]).stat().st_mtime:
            raise InputError(f"{skies[index]}: changed since {output / names[index]} was made; delete that result")
    tasks = [(maps[index], output / names[index]) for index in missing]
    list(run_tasks(partial(_clean_sky, write, options), tasks, "cleaning", workers))
    return [output / name for name in names]


def _fits_files(folder: Path) -> list[Path]:
    files = sorted(path for path in folder.glob("[!.]*") if path.name.lower().endswith((".fits", ".fits.gz")))
    if not files:
        raise InputError(f"{folder}: holds no FITS file; give folders of band maps, as {folder / 'sky_*'}")
    return files


def _clean_sky(write: Writer, options: dict[str, Any], task: tuple[list[Path], Path]) -> None:
    # A worker that was given up for dead may have finished.
    if not task[1].exists():
        write(clean(task[0], **options), task[1])
