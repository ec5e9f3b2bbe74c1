"""polarsky clean"""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path
from typing import Any

from polarsky.choices import CLEANING_METHODS, FRAMES, RESULT_FILES, SACC_FILE
from polarsky.cli.options import (
    AddParser,
    add_device,
    add_hits,
    add_instrument,
    add_multipoles,
    add_output,
    add_seed,
    add_workers,
    picked,
    refuse_scheduler,
)
from polarsky.errors import InputError
from polarsky.files import check_writable, other_than
from polarsky.report.sacc_output import check_sacc

_PASSED_ON = "instrument mask method hits frame unit common_fwhm_arcmin lmin lmax nside weights seed device"


def add_to(add_parser: AddParser) -> None:
    parser = add_parser("clean", help="band maps in; a B map, its spectrum and r out")
    parser.add_argument(
        "maps",
        nargs="*",
        type=Path,
        metavar="MAP",
        help="a FITS file of Q and U for each band; or a folder for each sky",
    )
    add_instrument(parser)
    add_output(parser, "DIR", "the folder for the maps, the spectrum, result.json and report.html")
    parser.add_argument("--mask", type=Path, metavar="FILE", help="the sky to trust; default: made from the data")
    parser.add_argument("--method", choices=CLEANING_METHODS, default=CLEANING_METHODS[0], help="default: %(default)s")
    _add_data_options(parser)
    add_multipoles(parser)
    parser.add_argument(
        "--nside", type=int, metavar="N", help="of the output, up to 256; default: the least that serves"
    )
    parser.add_argument(
        "--a-lens-prior",
        type=_prior,
        default=(),
        metavar="MEAN,SIGMA|flat",
        help="the prior on A_lens; default: 1,0.05",
    )
    parser.add_argument("--weights", type=Path, metavar="FILE", help="from 'train'; default: the shipped ones")
    parser.add_argument("--sacc", action="store_true", help=f"also write the band powers to {SACC_FILE}")
    parser.add_argument("--no-report", action="store_true", help="leave out report.html")
    add_seed(parser)
    add_device(parser)
    add_workers(parser)
    parser.set_defaults(run=run)


def run(options: Namespace) -> None:
    if not options.maps and not options.split:
        raise InputError("no maps were given; give a FITS file for each band")
    if any(folders := [path.is_dir() for path in options.maps]):
        for path in (path for path in options.maps if not path.exists()):
            raise InputError(f"{path}: no such folder; check the path")
        if not all(folders) or options.split:
            raise InputError("both folders and files were given; give one sky's files, or a folder for each sky")
        _run_many(options)
    else:
        _run_one(options)


def _run_one(options: Namespace) -> None:
    refuse_scheduler(options)
    check_writable([options.output / name for name in (*RESULT_FILES, SACC_FILE)], options.overwrite)
    if options.sacc or (options.output / SACC_FILE).exists():
        check_sacc()
    from polarsky import clean

    maps, *splits = (other_than(paths, options.mask, options.hits) for paths in (options.maps, *options.split))
    result = clean(maps or None, splits=splits, **_settings(options))
    from polarsky import write_result
    from polarsky.report.summary import summary_lines

    write_result(result, options.output, options.overwrite, sacc=options.sacc, report=not options.no_report)
    print(*summary_lines(result), sep="\n")
    print(f"wrote {options.output}" if options.no_report else f"report: {options.output / 'report.html'}")


def _run_many(options: Namespace) -> None:
    if options.sacc:
        check_sacc()
    from polarsky.report.clean_output import write_result
    from polarsky.report.tables import write_overview
    from polarsky.workflows.batch import RECORD
    from polarsky.workflows.clean_many import clean_batch, cleaning_batch

    writing, overview = {"sacc": options.sacc, "report": not options.no_report}, options.output / "results.ecsv"
    batch = cleaning_batch(options.maps, options.output, _settings(options), writing)
    check_writable([overview], options.overwrite or (options.output / RECORD).exists())
    try:
        clean_batch(batch, write_result, options.overwrite, options.workers)
    finally:
        if results := batch.finished():
            trusted = write_overview(results, overview)["trusted"].sum()
            print(f"{overview} lists {len(results)} skies, of which {trusted} are trusted")


def _settings(options: Namespace) -> dict[str, Any]:
    from polarsky import LensingPrior

    made = {"pixel_window": not options.no_pixel_window, "a_lens_prior": LensingPrior(*options.a_lens_prior)}
    return picked(options, _PASSED_ON) | made


def _add_data_options(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("what the maps are")
    add_hits(group)
    group.add_argument(
        "--split",
        nargs="+",
        action="append",
        default=[],
        type=Path,
        metavar="MAP",
        help="one split's maps; repeat for each split. They give the noise, cross-spectra and a null test",
    )
    group.add_argument("--frame", choices=FRAMES, help="for maps without COORDSYS")
    group.add_argument("--unit", metavar="U", help="for maps without a full unit: uK_CMB, K_RJ, MJy/sr and so on")
    group.add_argument("--no-pixel-window", action="store_true", help="the maps were sampled at pixel centres")
    group.add_argument(
        "--common-fwhm",
        dest="common_fwhm_arcmin",
        type=float,
        metavar="ARCMIN",
        help="the maps were all smoothed to this beam",
    )


def _prior(text: str) -> tuple[float, float]:
    if text == "flat":
        return 1.0, float("inf")
    try:
        mean, deviation = map(float, text.split(","))
    except ValueError:
        raise ArgumentTypeError(f"{text!r} is neither flat nor MEAN,SIGMA such as 0.5,0.05") from None
    return mean, deviation
