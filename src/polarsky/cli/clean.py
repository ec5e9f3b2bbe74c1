"""polarsky clean"""

from argparse import ArgumentTypeError, Namespace
from pathlib import Path

from polarsky.choices import CLEANING_METHODS, FRAMES, RESULT_FILES, SACC_FILE
from polarsky.cli.options import AddParser, add_instrument, add_output, add_seed
from polarsky.files import check_writable
from polarsky.report.sacc_output import check_sacc


def add_to(add_parser: AddParser) -> None:
    parser = add_parser("clean", help="band maps in; a B map, its spectrum and r out")
    parser.add_argument(
        "maps", nargs="+", type=Path, metavar="MAP", help="a HEALPix FITS file of Q and U for each band"
    )
    add_instrument(parser)
    add_output(parser, "DIR", "the folder for the maps, the spectrum, result.json and report.html")
    parser.add_argument("--mask", type=Path, metavar="FILE", help="the sky to trust; default: made from the data")
    parser.add_argument("--method", choices=CLEANING_METHODS, default=CLEANING_METHODS[0], help="default: %(default)s")
    parser.add_argument("--frame", choices=FRAMES, help="for maps without COORDSYS")
    parser.add_argument("--unit", metavar="U", help="for maps without a full unit: uK_CMB, K_RJ, MJy/sr and so on")
    parser.add_argument("--no-pixel-window", action="store_true", help="the maps were sampled at pixel centres")
    parser.add_argument(
        "--a-lens-prior",
        type=_prior,
        default=(),
        metavar="MEAN,SIGMA|flat",
        help="the prior on A_lens; default: 1,0.05",
    )
    parser.add_argument("--weights", type=Path, metavar="FILE", help="from 'train'; default: the shipped ones")
    parser.add_argument("--sacc", action="store_true", help=f"also write the band powers to {SACC_FILE}")
    add_seed(parser)
    parser.set_defaults(run=run)


def run(options: Namespace) -> None:
    check_writable([options.output / name for name in (*RESULT_FILES, SACC_FILE)], options.overwrite)
    if options.sacc or (options.output / SACC_FILE).exists():
        check_sacc()
    from polarsky import LensingPrior, clean

    # A mask that lies among the maps is caught by *.fits too.
    maps = [path for path in options.maps if not options.mask or path.resolve() != options.mask.resolve()]
    result = clean(
        maps,
        options.instrument,
        options.mask,
        options.method,
        frame=options.frame,
        unit=options.unit,
        pixel_window=not options.no_pixel_window,
        a_lens_prior=LensingPrior(*options.a_lens_prior),
        weights=options.weights,
        seed=options.seed,
    )
    from polarsky import write_result
    from polarsky.report.summary import summary_lines

    write_result(result, options.output, options.overwrite, sacc=options.sacc)
    print(*summary_lines(result), f"report: {options.output / 'report.html'}", sep="\n")


def _prior(text: str) -> tuple[float, float]:
    if text == "flat":
        return 1.0, float("inf")
    try:
        mean, deviation = map(float, text.split(","))
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is neither flat nor MEAN,SIGMA such as 0.5,0.05") from None
    return mean, deviation
