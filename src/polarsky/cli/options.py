"""Options that several commands share."""

import os
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from pathlib import Path

AddParser = Callable[..., ArgumentParser]


def add_output(parser: ArgumentParser, metavar: str, description: str, default: str | None = None) -> None:
    parser.add_argument(
        "-o", "--output", type=Path, metavar=metavar, required=default is None, default=default, help=description
    )
    parser.add_argument("--overwrite", action="store_true", help="replace output that is already there")


def add_instrument(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--instrument", required=True, metavar="NAME|FILE.toml", help="litebird, litebird-8, or a file of [[bands]]"
    )


def add_seed(parser: ArgumentParser, default: int = 0) -> None:
    parser.add_argument("--seed", type=at_least(0), default=default, metavar="N", help="default: %(default)s")


def add_workers(parser: ArgumentParser) -> None:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    parser.add_argument(
        "--workers", type=at_least(1), default=cores, metavar="N", help="processes to use; default: one for each core"
    )


def at_least(smallest: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not text.isdecimal() or int(text) < smallest:
            raise ArgumentTypeError(f"{text!r} is not a whole number of {smallest} or more")
        return int(text)

    return whole_number
