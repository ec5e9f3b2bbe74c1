"""Clean many skies, each a folder of band maps."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from polarsky.choices import RESULT_FILES, SACC_FILE
from polarsky.errors import InputError
from polarsky.files import other_than
from polarsky.sky.instrument_files import load_instrument
from polarsky.workflows.batch import Batch, check_count
from polarsky.workflows.clean import clean
from polarsky.workflows.runner import Workers

type Writer = Callable[..., None]


def cleaning_batch(skies: Sequence[Path], output: Path, options: dict[str, Any], writing: dict[str, Any]) -> Batch:
    """Each sky's result has the folder of its name. `options` go to `clean`, and `writing` to the writer."""
    check_count(len(skies))
    maps = {sky.resolve().name: other_than(_fits_files(sky), options["mask"], options["hits"]) for sky in skies}
    if len(maps) < len(skies):
        raise InputError("two folders of maps have one name, and so would their results; rename one")
    settings = options | {"instrument": load_instrument(options["instrument"]), "writing": writing}
    return Batch(output, "clean", settings, (*RESULT_FILES, SACC_FILE), maps)


def clean_batch(batch: Batch, write: Writer, overwrite: bool, workers: Workers) -> None:
    batch.complete(partial(_clean_sky, write, batch.settings), batch.inputs, overwrite, workers)


def _fits_files(folder: Path) -> list[Path]:
    files = sorted(path for path in folder.glob("[!.]*") if path.name.lower().endswith((".fits", ".fits.gz")))
    if not files:
        raise InputError(f"{folder}: holds no FITS file; give folders of band maps, as {folder / 'sky_*'}")
    return files


def _clean_sky(write: Writer, settings: dict[str, Any], maps: Sequence[Path], output: Path) -> None:
    options = settings.copy()
    writing = options.pop("writing")
    write(clean(maps, **options), output, **writing)
