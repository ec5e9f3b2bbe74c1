"""polarsky train"""

from polarsky.cli import train_cleaner, train_dust, train_forse, train_purepath
from polarsky.cli.options import AddParser


def add_to(add_parser: AddParser) -> None:
    models = add_parser("train", help="train a cleaner or a dust generator").add_subparsers(
        required=True, metavar="MODEL"
    )
    for model in (train_cleaner, train_purepath, train_dust, train_forse):
        model.add_to(models.add_parser)
