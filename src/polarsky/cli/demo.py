"""polarsky demo"""

from argparse import Namespace

from polarsky.choices import RESULT_FILES
from polarsky.cli.options import AddParser, add_output, add_seed
from polarsky.files import check_writable

_TRUE_R, _INSTRUMENT = 0.01, "litebird"


def add_to(add_parser: AddParser) -> None:
    parser = add_parser("demo", help=f"simulate a sky with r = {_TRUE_R}, clean it and write the report")
    add_output(parser, "DIR", "default: %(default)s", default="polarsky-demo")
    add_seed(parser)
    parser.set_defaults(run=run)


def run(options: Namespace) -> None:
    check_writable([options.output / name for name in RESULT_FILES], options.overwrite)
    print(f"cleaning LiteBIRD's view of a random Galaxy; true r = {_TRUE_R}", flush=True)
    from polarsky import clean, simulate, write_result
    from polarsky.report.summary import summary_lines

    result = clean(simulate(_INSTRUMENT, _TRUE_R, seed=options.seed).maps, _INSTRUMENT)
    write_result(result, options.output, options.overwrite, true_r=_TRUE_R)
    print(*summary_lines(result), f"report: {options.output / 'report.html'}", sep="\n")
