"""A folder of many results that a rerun completes. It records their settings, so that no others are mixed in."""

import hashlib
import json
import logging
import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, is_dataclass
from functools import partial
from pathlib import Path
from textwrap import shorten
from typing import Any

from polarsky import __version__
from polarsky.errors import InputError
from polarsky.files import SCRATCH_PREFIX, check_writable, file_and_column, write_bytes
from polarsky.workflows.runner import Workers, run_tasks

_log = logging.getLogger(__name__)
RECORD, _VERSION = "batch.json", 1
LARGEST_COUNT = 10_000


def check_count(count: int) -> None:
    if count > LARGEST_COUNT:
        raise InputError(f"{count} skies were asked for; give {LARGEST_COUNT} or fewer, and more seeds")


@dataclass(frozen=True)
class Batch:
    folder: Path
    job: str
    settings: dict[str, Any]
    """What all the results share. Paths count by their content."""
    contents: tuple[str, ...] = ()
    """The files that a result may hold, if it is a folder."""
    inputs: Mapping[str, Sequence[Path]] = field(default_factory=dict)
    """The files that only the result of each name is made from."""

    def complete[Task](
        self, work: Callable[[Task, Path], None], tasks: Mapping[str, Task], overwrite: bool, workers: Workers
    ) -> None:
        """Make each result that is missing, by its name. `work` writes it whole or not at all.

        A task that is refused stops the others only if it is the first.
        """
        check_writable([self.folder / RECORD], overwrite=True)
        settings = _as_recorded({"polarsky": __version__, **self.settings})
        sources = {name: _as_recorded(self.inputs.get(name, ())) for name in tasks}
        was, old = self._read_record()
        # Results of the same settings stay unless they are named.
        kept = {name: made for name, made in old.items() if name not in tasks} if was["settings"] == settings else {}
        replaced = [name for name in old if name not in kept] if overwrite else []
        self._check_names(tasks, old)
        self._check_only_ours(replaced, {*was.get("contents", ()), *self.contents})
        for stale in self.folder.glob(f"{SCRATCH_PREFIX}*"):
            shutil.rmtree(stale)
        record = {"format_version": _VERSION, "job": self.job, "settings": settings, "contents": self.contents}
        if replaced:
            self._replace_first(
                work, *next(iter(tasks.items())), replaced, record | {"results": kept | sources}, workers
            )
        else:
            self._check_same(was["settings"] if old else settings, settings, old, sources)
            self._write_record(record | {"results": old | sources})
            if there := len(old.keys() & tasks.keys()):
                _log.info("%s: %d of %d are there already", self.folder, there, len(tasks))
        try:
            self._run(work, tasks, workers)
        finally:
            if not self.finished():
                (self.folder / RECORD).unlink()

    def finished(self) -> list[Path]:
        return [self.folder / name for name in sorted(self._read_record()[1])]

    def _run[Task](self, work: Callable[[Task, Path], None], tasks: Mapping[str, Task], workers: Workers) -> None:
        missing = [(task, self.folder / name) for name, task in tasks.items() if not (self.folder / name).exists()]
        refusals = []
        for index, refusal in enumerate(run_tasks(partial(_attempt, work), missing, self.job, workers)):
            refusals += [refusal] if refusal else []
            if refusal and len(missing) == len(tasks) and not index:
                raise InputError(refusal)
        for refusal in refusals[1:]:
            _log.warning("%s", refusal)
        if refusals:
            raise InputError(f"{len(refusals)} of {len(tasks)} could not be made; the first is {refusals[0]}")

    def _replace_first[Task](
        self,
        work: Callable[[Task, Path], None],
        name: str,
        task: Task,
        old: list[str],
        record: dict[str, Any],
        workers: Workers,
    ) -> None:
        """The old results go only once a new one has shown that the settings work."""
        with tempfile.TemporaryDirectory(prefix=SCRATCH_PREFIX, dir=self.folder) as scratch:
            (refusal,) = run_tasks(partial(_attempt, work), [(task, Path(scratch, name))], self.job, workers)
            if refusal:
                raise InputError(refusal)
            (replaced := Path(scratch, SCRATCH_PREFIX)).mkdir()
            for result in old:
                (self.folder / result).rename(replaced / result)
            self._write_record(record)
            Path(scratch, name).rename(self.folder / name)
        _log.info("%s: removed %d earlier results", self.folder, len(old))

    def _check_names(self, names: Mapping[str, Any], old: dict[str, Any]) -> None:
        for name in names:
            if name not in old and (self.folder / name).exists():
                raise InputError(
                    f"{self.folder / name}: already exists, and not from {self.job}; choose another output"
                )

    def _check_only_ours(self, names: list[str], contents: set[str]) -> None:
        for result in (self.folder / name for name in names):
            own = {result / file for file in contents}
            for other in sorted(path for path in result.rglob("*") if path not in own and not path.is_dir()):
                raise InputError(f"{other}: would be lost with the result around it; move it, or choose another output")

    def _check_same(self, was: dict[str, Any], now: dict[str, Any], old: dict[str, Any], new: dict[str, Any]) -> None:
        fix = "choose another output, or pass --overwrite"
        for key in now | was:
            if was.get(key) != now.get(key):
                before, after = (shorten(json.dumps(values.get(key)), 100) for values in (was, now))
                raise InputError(f"{self.folder}: made with another {key} ({before}, not {after}); repeat it, {fix}")
        for name in new:
            if old.get(name, new[name]) != new[name]:
                raise InputError(f"{self.folder / name}: made from other maps of that name; delete it, {fix}")

    def _read_record(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """The record, and the inputs of each result that is there."""
        if not (path := self.folder / RECORD).exists():
            return {"settings": {}}, {}
        try:
            record = json.loads(path.read_bytes())
            if record["format_version"] > _VERSION:
                raise InputError(f"{path}: its format is newer than this polarsky reads; upgrade it")
            if record["job"] != self.job:
                raise InputError(f"{self.folder}: holds the results of {record['job']}; choose another output")
            present = {entry.name for entry in self.folder.iterdir()}
            record["settings"] = dict(record["settings"])
            return record, {name: made for name, made in record["results"].items() if name in present}
        except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{path}: not a record of polarsky's; choose another output") from error

    def _write_record(self, record: dict[str, Any]) -> None:
        write_bytes(self.folder / RECORD, json.dumps(record, indent=1).encode(), overwrite=True)


def discard(folder: Path) -> None:
    """Remove a finished batch of files, and its folder if that holds nothing else."""
    for name in [*json.loads((folder / RECORD).read_bytes())["results"], RECORD]:
        (folder / name).unlink(missing_ok=True)
    if not any(folder.iterdir()):
        folder.rmdir()


def _attempt[Task](work: Callable[[Task, Path], None], task: tuple[Task, Path]) -> str | None:
    """Why it was refused, if it was."""
    try:
        # A worker that was given up for dead may have finished.
        if not task[1].exists():
            work(*task)
    except InputError as error:
        return f"{task[1].name}: {error}"
    return None


def _as_recorded(value: Any) -> Any:
    return json.loads(json.dumps(value, default=_plain), parse_constant=str)


def _plain(value: Any) -> Any:
    if is_dataclass(value) and not isinstance(value, type):
        return asdict(value)
    if not isinstance(value, Path):
        return value.tolist()
    file, column = file_and_column(value)
    if not file.is_file():
        raise InputError(f"{value}: no such file; check the path")
    with file.open("rb") as content:
        return f"sha256:{hashlib.file_digest(content, 'sha256').hexdigest()[:16]}{column and ':'}{column}"
