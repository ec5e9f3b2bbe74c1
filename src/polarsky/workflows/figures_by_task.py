"""The figures that a validation takes from each of its tasks, kept on disk so that a stopped run goes on."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from polarsky.learning.archive import read_archive, write_archive
from polarsky.sphere.harmonics import Array
from polarsky.workflows.batch import Batch
from polarsky.workflows.runner import Workers

type Figures = dict[str, Array]
_KIND, _VERSION = "figures of a validation", 1


def figures_by_task[Task](
    batch: Batch, measure: Callable[[Task], Figures], tasks: Mapping[str, Task], restart: bool, workers: Workers
) -> list[Figures]:
    """In the order of `tasks`, whose keys name the files."""
    files = {f"{name}.safetensors": task for name, task in tasks.items()}
    batch.complete(partial(_keep, measure), files, restart, workers)
    return [read_archive(batch.folder / name, _KIND, _VERSION)[0] for name in files]


def _keep[Task](measure: Callable[[Task], Figures], task: Task, path: Path) -> None:
    write_archive(path, _KIND, _VERSION, measure(task), {}, overwrite=True)
