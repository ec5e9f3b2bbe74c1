"""polarsky validate purepath"""

from argparse import Namespace
from pathlib import Path

from polarsky.cli.options import AddParser, add_counts, add_output, add_seed, add_workers
from polarsky.cli.validation_folder import resumable


def add_to(add_parser: AddParser) -> None:
    parser = add_parser(
        "purepath", help="redraw PUREPath-B's figures, on skies from PySM, which downloads their templates"
    )
    add_output(parser, "DIR", "the folder for report.html and validation.json")
    add_counts(parser, {"skies": (100, "test skies")})
    parser.add_argument("--weights", type=Path, metavar="FILE", help="from 'train purepath'; default: the shipped ones")
    add_seed(parser)
    add_workers(parser)
    parser.set_defaults(run=run)


def run(options: Namespace) -> None:
    with resumable(options) as running:
        from polarsky.report.purepath_output import kept_by_bin, write_purepath_validation
        from polarsky.workflows.validate_purepath import validate_purepath

        found = validate_purepath(options.skies, options.seed, options.weights, **running)
        write_purepath_validation(found, options.output, options.overwrite)
        print("signal kept:", ", ".join(f"{kept:.2f} at l = {name}" for name, kept in kept_by_bin(found).items()))
        inside = (f"{share:.0%} of the {name}% intervals" for name, share in found.coverage.items())
        print("true r inside:", ", ".join(inside))
