"""polarsky dust"""

from argparse import Namespace
from pathlib import Path

from polarsky.choices import DUST_METHODS
from polarsky.cli.options import (
    AddParser,
    add_device,
    add_dust_source,
    add_output,
    add_seed,
    add_workers,
    at_least,
    picked,
    refuse_scheduler,
)
from polarsky.files import check_writable

_SPECTRA = {
    "ee_slope": "of C_l; default: -2.42",
    "bb_slope": "of C_l; default: -2.54",
    "bb_over_ee": "default: 0.53",
    "te_correlation": "default: 0.35",
}


def add_to(add_parser: AddParser) -> None:
    parser = add_parser("dust", help="grow seeded, non-Gaussian dust from a blurred map")
    add_dust_source(parser)
    add_output(parser, "FILE", "the FITS file to write")
    parser.add_argument("--fwhm", type=float, required=True, metavar="ARCMIN", help="the output's beam, 3 or more")
    parser.add_argument("--method", choices=DUST_METHODS, default=DUST_METHODS[0], help="default: %(default)s")
    parser.add_argument("--deterministic", action="store_true", help="for forse: its models that take no noise")
    extent = parser.add_mutually_exclusive_group()
    extent.add_argument("--nside", type=int, metavar="N", help="default: 2048 at 12', 4096 at 3'")
    extent.add_argument(
        "--patch", type=float, nargs=3, metavar=("LON", "LAT", "SIDE"), help="make only this flat square; in degrees"
    )
    for name, description in _SPECTRA.items():
        parser.add_argument(f"--{name.replace('_', '-')}", type=float, metavar="X", help=description)
    parser.add_argument(
        "--count", type=at_least(1), default=1, metavar="N", help="skies, from --seed upwards; above 1, -o is a folder"
    )
    add_seed(parser)
    add_device(parser)
    add_workers(parser, default=1, reason="since one sky uses every core, and much memory")
    parser.set_defaults(run=run)


def run(options: Namespace) -> None:
    if options.count == 1:
        refuse_scheduler(options)
        check_writable([options.output], options.overwrite)
    from polarsky.dust.spectra import DustSpectra
    from polarsky.workflows.dust_files import DustJob

    is_file = Path(options.source).is_file()
    job = DustJob(
        source=Path(options.source).absolute() if options.count > 1 and is_file else options.source,
        fwhm_arcmin=options.fwhm,
        input_fwhm_arcmin=options.input_fwhm,
        spectra=DustSpectra(**{name: value for name in _SPECTRA if (value := getattr(options, name)) is not None}),
        **picked(options, "patch nside method deterministic weights device"),
    )
    if options.count == 1:
        job.write(options.seed, options.output, options.overwrite)
    else:
        seeds = range(options.seed, options.seed + options.count)
        job.write_many(seeds, options.output, options.overwrite, options.workers)
    print(f"wrote {options.output}")
