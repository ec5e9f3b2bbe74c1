"""polarsky validate cleaner"""

from argparse import Namespace
from pathlib import Path

from polarsky.choices import BLEND_METHODS
from polarsky.cli.options import (
    EXPERIMENT,
    AddParser,
    add_counts,
    add_experiment,
    add_instrument,
    add_multipoles,
    add_output,
    add_seed,
    add_workers,
    picked,
)
from polarsky.cli.validation_folder import resumable


def add_to(add_parser: AddParser) -> None:
    parser = add_parser("cleaner", help="the residual, the signal kept and the coverage of 'clean', on simulations")
    add_instrument(parser)
    add_output(parser, "DIR", "the folder for report.html and validation.json")
    parser.add_argument(
        "--foregrounds",
        nargs="+",
        default=["galaxy"],
        metavar="galaxy|d1,s1",
        help="one or more kinds of sky: the random Galaxy (default), or presets of PySM, which downloads them",
    )
    parser.add_argument("--r", nargs="+", type=float, default=[0, 0.001, 0.01], help="default: 0 0.001 0.01")
    parser.add_argument("--method", nargs="+", choices=BLEND_METHODS, default=["bayes"], help="default: bayes")
    add_counts(parser, {"skies": (100, "of each kind, at each r")})
    parser.add_argument("--mask", type=Path, metavar="FILE", help="default: made from each sky")
    parser.add_argument("--weights", type=Path, metavar="FILE", help="from 'train cleaner'; default: the shipped ones")
    add_experiment(parser)
    add_multipoles(parser)
    add_seed(parser)
    add_workers(parser)
    parser.set_defaults(run=run)


def run(options: Namespace) -> None:
    with resumable(options) as running:
        from polarsky.report.cleaner_validation import write_cleaner_validation
        from polarsky.workflows.validate_cleaner import validate_cleaner

        given = picked(options, f"seed mask weights lmin lmax {EXPERIMENT}")
        ensembles = validate_cleaner(
            options.instrument, options.foregrounds, options.r, options.method, options.skies, **given, **running
        )
        settings = {name: getattr(value, "name", value) for name, value in given.items() if value is not None}
        settings = {"instrument": options.instrument, "mask": "automatic"} | settings
        write_cleaner_validation(ensembles, settings, options.output, options.overwrite)
        line = "{foregrounds}, {method}, r = {r:g}: median {median_best:.2g}; "
        line += "covered {inside68:.0%} and {inside95:.0%}; trusted {trusted:.0%}"
        print(*(line.format(**ensemble.summary) for ensemble in ensembles), sep="\n")
