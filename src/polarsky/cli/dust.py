"""polarsky dust"""

from argparse import Namespace

from polarsky import __version__
from polarsky.choices import DUST_METHODS
from polarsky.cli.options import AddParser, add_dust_source, add_output, add_seed
from polarsky.errors import InputError
from polarsky.files import check_space, check_writable, staged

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
    add_seed(parser)
    parser.set_defaults(run=run)


def run(options: Namespace) -> None:
    check_writable([options.output], options.overwrite)
    from polarsky.dust.spectra import DustSpectra
    from polarsky.sphere.fits import write_map
    from polarsky.workflows.grow_dust import grow_dust, grow_dust_patch, output_nside

    spectra = DustSpectra(**{name: value for name in _SPECTRA if (value := getattr(options, name)) is not None})
    shared = {"input_fwhm_arcmin": options.input_fwhm, "spectra": spectra, "weights": options.weights}
    cards = {"SEED": (options.seed, ""), "METHOD": (options.method, ""), "POLARSKY": (__version__, "")}
    if options.method == "forse":
        cards["STOCHAST"] = not options.deterministic, ""
    if options.patch:
        if options.deterministic:
            raise InputError("a patch has no deterministic model; drop --deterministic, and fix the seed")
        longitude, latitude, side = options.patch
        patch = grow_dust_patch(
            options.source, options.fwhm, longitude, latitude, side, options.seed, options.method, **shared
        )
        patch.write(options.output, options.overwrite, cards)
    else:
        check_space(options.output, 3 * 4 * 12 * output_nside(options.fwhm, options.nside) ** 2)
        sky = grow_dust(
            options.source,
            options.fwhm,
            options.seed,
            options.nside,
            options.method,
            deterministic=options.deterministic,
            **shared,
        )
        with staged(options.output.parent, options.overwrite) as scratch:
            write_map(scratch / options.output.name, sky, cards)
    print(f"wrote {options.output}")
