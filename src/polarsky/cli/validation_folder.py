"""The output folder of every `polarsky validate` command."""

from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from polarsky.choices import VALIDATION_FILES
from polarsky.files import check_writable


@contextmanager
def resumable(options: Namespace) -> Iterator[dict[str, Any]]:
    """Yields the keywords that say where and how the work is done. Its folder stays if the block fails."""
    check_writable([options.output / name for name in VALIDATION_FILES], options.overwrite)
    from polarsky.workflows.batch import discard

    work = options.output / "unfinished"
    yield {"work": work, "restart": options.overwrite, "workers": options.workers}
    discard(work)
    print(f"report: {options.output / 'report.html'}")
