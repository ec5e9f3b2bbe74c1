"""polarsky train dust"""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from polarsky.cli.options import (
    AddParser,
    add_device,
    add_output,
    add_reference,
    add_seed,
    as_typed,
    at_least,
    checkpoint_beside,
)
from polarsky.files import check_writable


def add_to(add_parser: AddParser) -> None:
    parser = add_parser("dust", help="the generator of 'dust', on a sharp intensity map")
    parser.add_argument("reference", type=Path, metavar="MAP", help="full-sky intensity at 12' or finer, in any unit")
    add_output(parser, "WEIGHTS", "the safetensors file to write; the checkpoint is kept beside it")
    add_reference(parser, longitudes=(0, 360))
    parser.add_argument("--patches", type=at_least(20), default=1200, metavar="N", help="default: %(default)s")
    parser.add_argument("--epochs", type=at_least(1), default=12, metavar="N", help="default: %(default)s")
    add_device(parser)
    add_seed(parser, default=1)
    parser.set_defaults(run=run)


def run(options: Namespace) -> None:
    check_writable([options.output], options.overwrite)
    from polarsky.dust.model import save_dust_model
    from polarsky.dust.reference import read_reference
    from polarsky.workflows.train_dust import DUST_SCHEDULE, train_dust

    reference = read_reference(options.reference, options.reference_fwhm, options.good, options.longitudes)
    checkpoint = checkpoint_beside(options.output)
    schedule = replace(DUST_SCHEDULE, epochs=options.epochs)
    model = train_dust(reference, checkpoint, options.seed, options.patches, schedule, options.device)
    typed = as_typed(options, "reference_fwhm", "good", "longitudes", "patches", "epochs", "seed")
    command = f"polarsky train dust {options.reference.name} {typed}"
    save_dust_model(replace(model, about={"command": command, **model.about}), options.output, options.overwrite)
    checkpoint.unlink()
    print(f"wrote {options.output}")
