"""polarsky simulate"""

from argparse import Namespace

from polarsky.cli.options import (
    EXPERIMENT,
    AddParser,
    add_experiment,
    add_instrument,
    add_output,
    add_seed,
    add_workers,
    at_least,
    picked,
    refuse_scheduler,
)


def add_to(add_parser: AddParser) -> None:
    parser = add_parser("simulate", help="make band maps of the CMB, the Galaxy and noise")
    add_instrument(parser)
    add_output(parser, "DIR", "the folder for the maps; with --count above 1, for a folder for each sky")
    parser.add_argument("--r", type=float, default=0.0, help="the tensor-to-scalar ratio; default: 0")
    parser.add_argument("--a-lens", type=float, default=1.0, metavar="A", help="the lensing amplitude; default: 1")
    parser.add_argument(
        "--foregrounds",
        default="galaxy",
        metavar="galaxy|d1,s1",
        help="the built-in random Galaxy (default), or presets of PySM, which downloads their templates",
    )
    add_experiment(parser)
    parser.add_argument("--count", type=at_least(1), default=1, metavar="N", help="how many skies; default: 1")
    add_seed(parser)
    add_workers(parser)
    parser.set_defaults(run=run)


def run(options: Namespace) -> None:
    if options.count == 1:
        refuse_scheduler(options)
    from polarsky.workflows.simulate import simulate_files

    settings = picked(options, f"instrument count overwrite workers r a_lens seed foregrounds {EXPERIMENT}")
    simulate_files(options.output, **settings)
    print(f"wrote {options.count} {'sky' if options.count == 1 else 'skies'} to {options.output}")
