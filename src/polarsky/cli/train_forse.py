"""polarsky train forse"""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from polarsky.cli.options import AddParser, add_counts, add_device, add_output, add_reference, add_seed, as_typed
from polarsky.files import check_writable

_COUNTS = {
    "width": (8, "of the first layer; the paper's is 64"),
    "crop": (64, "the side of the squares that are trained on; the paper's is a whole patch, 320"),
    "rounds": (30, "for each generator; the paper's is 400"),
    "steps": (100, "in a round; the paper's is 500"),
    "scored": (58, "patches whose overlap picks the best round"),
}


def add_to(add_parser: AddParser) -> None:
    parser = add_parser("forse", help="the four generators of ForSE+ as published")
    parser.add_argument("reference", type=Path, metavar="MAP", help="full-sky intensity at 12' or finer, in any unit")
    add_output(parser, "WEIGHTS", "the safetensors file to write; the checkpoints are kept in a folder beside it")
    parser.add_argument(
        "--input",
        default="galaxy",
        metavar="MAP",
        help="Q/U at 80' for the generators' input: a file, galaxy (default), or a preset, which PySM downloads",
    )
    add_reference(parser, longitudes=(0, 360))
    add_counts(parser, _COUNTS)
    parser.add_argument(
        "--learning-rate", type=float, default=5e-4, metavar="X", help="the paper's is 5e-5; default: 5e-4"
    )
    parser.add_argument("--separate-fields", action="store_true", help="train for Q and for U, as the paper does")
    add_device(parser)
    add_seed(parser, default=1)
    parser.set_defaults(run=run)


def run(options: Namespace) -> None:
    check_writable([options.output], options.overwrite)
    from polarsky.dust.coarse import read_coarse
    from polarsky.dust.forse.model import save_forse
    from polarsky.dust.reference import read_reference
    from polarsky.dust.spectra import DustSpectra
    from polarsky.workflows.dust_sources import coarse_source
    from polarsky.workflows.train_forse import ForseSettings, train_forse

    names = *_COUNTS, "learning_rate", "separate_fields"
    settings = ForseSettings(**{name: getattr(options, name) for name in names})
    reference = read_reference(options.reference, options.reference_fwhm, options.good, options.longitudes)
    coarse = read_coarse(coarse_source(options.input, None, options.seed), DustSpectra())
    work = options.output.with_name(f"{options.output.name}.checkpoints")
    model = train_forse(coarse, reference, work, settings, options.seed, options.device)
    options.input = Path(options.input)
    typed = as_typed(options, "input", "reference_fwhm", "good", "longitudes", *names, "seed")
    about = {"command": f"polarsky train forse {options.reference.name} {typed}", **model.about}
    save_forse(replace(model, about=about), options.output, options.overwrite)
    for name in model.about["overlaps"]:
        (work / f"{name}.checkpoint").unlink()
    if not any(work.iterdir()):
        work.rmdir()
    print(f"wrote {options.output}")
