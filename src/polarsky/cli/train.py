"""polarsky train"""

from polarsky.cli import train_cleaner, train_dust
from polarsky.cli.options import AddParser


def add_to(add_parser: AddParser) -> None:
    models = add_parser("train", help="train the cleaner or the dust generator").add_subparsers(
        required=True, metavar="MODEL"
    )
    for model in (train_cleaner, train_dust):
        model.add_to(models.add_parser)
