"""The entry point. Commands import their heavy libraries only once they run."""

import argparse
import logging
import sys
from collections.abc import Sequence

from polarsky import __version__
from polarsky.cli import clean, demo, dust, simulate, train, validate
from polarsky.cli.options import with_whole_paths
from polarsky.errors import InputError


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        prog="polarsky", description="Clean CMB polarization maps and measure r, and grow realistic dust."
    )
    parser.add_argument("--version", action="version", version=f"polarsky {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for command in (demo, clean, dust, simulate, train, validate):
        command.add_to(commands.add_parser)
    options = parser.parse_args(arguments)
    if isinstance(getattr(options, "workers", None), str):
        vars(options).update({name: with_whole_paths(value) for name, value in vars(options).items()})
    logging.basicConfig(format="%(message)s")
    logging.getLogger("polarsky").setLevel(logging.INFO)
    try:
        options.run(options)
    except (InputError, OSError) as error:
        print("polarsky: error:", *str(error).splitlines(), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("polarsky: interrupted", file=sys.stderr)
        return 130
    return 0
