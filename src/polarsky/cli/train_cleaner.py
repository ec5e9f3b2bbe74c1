"""polarsky train cleaner"""

from argparse import Namespace
from dataclasses import replace
from pathlib import Path

from polarsky.cli.options import AddParser, add_device, add_output, add_seed, add_workers, as_typed, at_least
from polarsky.files import check_writable


def add_to(add_parser: AddParser) -> None:
    parser = add_parser("cleaner", help="the network and the calibration of 'clean', on random Galaxies")
    add_output(parser, "WEIGHTS", "the safetensors file to write")
    parser.add_argument(
        "--work", type=Path, metavar="DIR", help="holds the skies (3 MB each) and the checkpoint; default: WEIGHTS.work"
    )
    for name, default in (("training", 1000), ("validation", 60), ("calibration", 600)):
        parser.add_argument(
            f"--{name}-skies", type=at_least(2), default=default, metavar="N", help=f"default: {default}"
        )
    parser.add_argument("--epochs", type=at_least(1), default=40, metavar="N", help="default: %(default)s")
    parser.add_argument(
        "--patience", type=at_least(1), default=20, metavar="N", help="stop after N epochs without gain; default: 20"
    )
    add_device(parser)
    add_seed(parser, default=1)
    add_workers(parser)
    parser.set_defaults(run=run)


def run(options: Namespace) -> None:
    check_writable([options.output], options.overwrite)
    from polarsky.cleaning.model import save_model
    from polarsky.learning.training import Schedule
    from polarsky.workflows.train_cleaner import SkyCounts, train_cleaner

    work = options.work or options.output.with_name(f"{options.output.name}.work")
    counts = SkyCounts(options.training_skies, options.validation_skies, options.calibration_skies)
    schedule = Schedule(options.epochs, options.patience)
    model = train_cleaner(work, options.seed, counts, schedule, options.device, options.workers)
    skies = (f"{purpose}_skies" for purpose in vars(counts))
    command = f"polarsky train cleaner {as_typed(options, 'seed', *skies, 'epochs', 'patience')}"
    save_model(replace(model, about={"command": command, **model.about}), options.output, options.overwrite)
    print(f"wrote {options.output}; {work} can now be deleted")
