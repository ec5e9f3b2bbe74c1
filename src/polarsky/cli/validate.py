"""polarsky validate"""

from polarsky.cli import validate_cleaner, validate_dust, validate_purepath
from polarsky.cli.options import AddParser


def add_to(add_parser: AddParser) -> None:
    jobs = add_parser("validate", help="measure how well a job is done").add_subparsers(required=True, metavar="JOB")
    for job in (validate_cleaner, validate_dust, validate_purepath):
        job.add_to(jobs.add_parser)
