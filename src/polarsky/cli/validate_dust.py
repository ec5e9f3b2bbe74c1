"""polarsky validate dust"""

from argparse import Namespace
from pathlib import Path

from polarsky.cli.options import AddParser, add_dust_source, add_output, add_reference, add_seed, add_workers, at_least
from polarsky.cli.validation_folder import resumable


def add_to(add_parser: AddParser) -> None:
    parser = add_parser("dust", help="grown dust beside its Gaussian control, ForSE+ and a real map")
    add_dust_source(parser)
    add_output(parser, "DIR", "the folder for report.html and validation.json")
    parser.add_argument("--reference", type=Path, metavar="FILE", help="a real intensity map at 12' or finer")
    # The shipped weights have never seen these longitudes.
    add_reference(parser, longitudes=(0, 120))
    parser.add_argument(
        "--mask", type=Path, metavar="FILE", help="for the functionals on the sphere; default: |b| > 20"
    )
    parser.add_argument("--patches", type=at_least(4), default=80, metavar="N", help="default: %(default)s")
    parser.add_argument("--realisations", type=at_least(4), default=60, metavar="N", help="default: %(default)s")
    parser.add_argument(
        "--forse-weights", type=Path, metavar="FILE", help="from 'train forse'; default: the shipped ones"
    )
    add_seed(parser)
    add_workers(parser, 2, "since each may take 3 GB")
    parser.set_defaults(run=run)


def run(options: Namespace) -> None:
    with resumable(options) as running:
        from polarsky.dust.reference import read_reference
        from polarsky.report.dust_output import write_validation
        from polarsky.sphere.fits import read_mask
        from polarsky.workflows.validate_dust import validate_dust

        found = validate_dust(
            options.source,
            options.reference
            and read_reference(options.reference, options.reference_fwhm, options.good, options.longitudes),
            options.mask and read_mask(options.mask),
            options.seed,
            options.patches,
            options.realisations,
            options.input_fwhm,
            options.weights,
            options.forse_weights,
            **running,
        )
        write_validation(found, options.output, options.overwrite)
        for pair, overlaps in found.overlaps.items():
            print(f"Minkowski overlap, {pair}:", *(f"{value:.2f}" for value in overlaps))
