"""polarsky train purepath"""

from argparse import Namespace
from dataclasses import replace

from polarsky.cli.options import (
    AddParser,
    add_counts,
    add_device,
    add_output,
    add_seed,
    as_typed,
    at_least,
    checkpoint_beside,
    picked,
)
from polarsky.files import check_writable

_COUNTS = {
    "sets": (3000, "simulations, split as in the paper"),
    "epochs": (30, "at most"),
    "plateau": (1, "epochs without gain that cut the rate by a quarter; the paper's is 100"),
    "patience": (6, "epochs without gain that stop the run; the paper's is 300"),
    "batch_size": (16, "skies at a time, of the 80 in a step; a GPU is fastest with all"),
    "encoder_width": (1, "features that each band gains at each resolution"),
}


def add_to(add_parser: AddParser) -> None:
    parser = add_parser("purepath", help="PUREPath-B as published, on skies from PySM, which downloads their templates")
    add_output(parser, "WEIGHTS", "the safetensors file to write; the checkpoint is kept beside it")
    add_counts(parser, _COUNTS)
    parser.add_argument(
        "--decoder-widths",
        type=at_least(8),
        nargs="+",
        default=[8, 8, 12, 16],
        metavar="N",
        help="from the finest resolution to the latent space; default: 8 8 12 16",
    )
    add_device(parser)
    add_seed(parser, default=1)
    parser.set_defaults(run=run)


def run(options: Namespace) -> None:
    check_writable([options.output], options.overwrite)
    from polarsky.cleaning.purepath.model import save_purepath
    from polarsky.cleaning.purepath.network import Widths
    from polarsky.workflows.train_purepath import PAPER_SCHEDULE, train_purepath

    batches = max(round(PAPER_SCHEDULE.batch_size * PAPER_SCHEDULE.accumulation / options.batch_size), 1)
    schedule = replace(PAPER_SCHEDULE, accumulation=batches, **picked(options, "epochs plateau patience batch_size"))
    widths, checkpoint = Widths(options.encoder_width, tuple(options.decoder_widths)), checkpoint_beside(options.output)
    model = train_purepath(checkpoint, schedule, widths, options.sets, options.seed, options.device)
    command = f"polarsky train purepath {as_typed(options, *_COUNTS, 'decoder_widths', 'seed')}"
    save_purepath(replace(model, about={"command": command, **model.about}), options.output, options.overwrite)
    checkpoint.unlink()
    print(f"wrote {options.output}")
