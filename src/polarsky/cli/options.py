"""Options that several commands share."""

import os
import shlex
from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, Namespace, _ActionsContainer
from collections.abc import Callable
from pathlib import Path
from typing import Any

from polarsky.errors import InputError

type AddParser = Callable[..., ArgumentParser]
EXPERIMENT = "dust nside hits patch splits common_fwhm_arcmin"


def add_output(parser: ArgumentParser, metavar: str, description: str, default: str | None = None) -> None:
    parser.add_argument(
        "-o", "--output", type=Path, metavar=metavar, required=default is None, default=default, help=description
    )
    parser.add_argument("--overwrite", action="store_true", help="replace output that is already there")


def add_instrument(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--instrument",
        required=True,
        metavar="NAME|FILE.toml",
        help="litebird, litebird-8, so-sat, planck, some of their bands (planck:100,143,353), or a TOML file",
    )


def add_seed(parser: ArgumentParser, default: int = 0) -> None:
    parser.add_argument("--seed", type=at_least(0), default=default, metavar="N", help="default: %(default)s")


def add_workers(parser: ArgumentParser, default: int | None = None, reason: str = "one for each core") -> None:
    default = default or (len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count())
    where = parser.add_mutually_exclusive_group()
    where.add_argument(
        "--workers", type=at_least(1), default=default, metavar="N", help=f"processes; default: {default}, {reason}"
    )
    where.add_argument(
        "--scheduler",
        dest="workers",
        default=SUPPRESS,
        metavar="ADDRESS|FILE",
        help="run many skies on this Dask cluster, whose workers must see the same files",
    )


def refuse_scheduler(options: Namespace) -> None:
    if isinstance(options.workers, str):
        raise InputError("a cluster shares out many skies, and this is one; drop --scheduler")


def add_hits(parser: _ActionsContainer) -> None:
    parser.add_argument("--hits", type=Path, metavar="FILE", help="a map of hits, for uneven noise; 0 is unobserved")


def add_multipoles(parser: ArgumentParser) -> None:
    parser.add_argument("--lmin", type=int, metavar="L", help="fit r from this multipole; default: 2, or 30 on a patch")
    parser.add_argument("--lmax", type=int, default=128, metavar="L", help="up to 512; default: %(default)s")


def add_experiment(parser: ArgumentParser) -> None:
    """The options that EXPERIMENT lists."""
    group = parser.add_argument_group("the simulated maps")
    group.add_argument("--dust", type=Path, metavar="FILE", help="a Q/U map, as 'dust' writes, for the thermal dust")
    group.add_argument("--nside", type=int, default=128, metavar="N", help="64 to 512; default: %(default)s")
    add_hits(group)
    group.add_argument(
        "--patch", type=float, metavar="SHARE", help="observe only a southern field, such as 0.1 of the sky"
    )
    group.add_argument("--splits", type=at_least(1), default=1, metavar="N", help="also make this many data splits")
    group.add_argument(
        "--common-fwhm", dest="common_fwhm_arcmin", type=float, metavar="ARCMIN", help="smooth every map to this beam"
    )


def with_whole_paths(value: Any) -> Any:
    """For a cluster, whose workers start in other folders."""
    if isinstance(value, list):
        return [with_whole_paths(part) for part in value]
    if isinstance(value, str) and value.endswith(".toml"):
        return str(Path(value).absolute())
    return value.absolute() if isinstance(value, Path) else value


def picked(options: Namespace, names: str) -> dict[str, Any]:
    return {name: getattr(options, name) for name in names.split()}


def at_least(smallest: int) -> Callable[[str], int]:
    def whole_number(text: str) -> int:
        if not text.isdecimal() or int(text) < smallest:
            raise ArgumentTypeError(f"{text!r} is not a whole number of {smallest} or more")
        return int(text)

    return whole_number


def add_device(parser: ArgumentParser) -> None:
    parser.add_argument("--device", default="cpu", help="a PyTorch device such as cuda; default: cpu")


def add_dust_source(parser: ArgumentParser) -> None:
    parser.add_argument(
        "source",
        metavar="MAP",
        help="a FITS file of I/Q/U or Q/U; or galaxy; or a preset such as d1, which PySM downloads",
    )
    parser.add_argument("--input-fwhm", type=float, metavar="ARCMIN", help="the input's beam; default: its FWHM")
    parser.add_argument("--weights", type=Path, metavar="FILE", help="from 'train'; default: the shipped ones")


def add_reference(parser: ArgumentParser, longitudes: tuple[float, float]) -> None:
    """The options that go with a `reference` argument."""
    parser.add_argument(
        "--reference-fwhm", type=float, metavar="ARCMIN", help="the sharp map's beam; default: its FWHM"
    )
    parser.add_argument("--good", type=Path, metavar="FILE", help="a mask that is 0 where the sharp map is unsound")
    parser.add_argument(
        "--longitudes",
        type=float,
        nargs=2,
        default=longitudes,
        metavar=("FROM", "TO"),
        help="take the patches from this range, in degrees; default: {:g} {:g}".format(*longitudes),
    )


def add_counts(parser: ArgumentParser, counts: dict[str, tuple[int, str]]) -> None:
    """Options that take a number above zero, from their defaults and meanings."""
    for name, (default, meaning) in counts.items():
        parser.add_argument(
            _flag(name), type=at_least(1), default=default, metavar="N", help=f"{meaning}; default: {default}"
        )


def as_typed(options: Namespace, *names: str) -> str:
    """These options as a command line, for a weights file to record. Files lose their folders."""
    words = []
    for name in names:
        if (value := getattr(options, name)) is not None and value is not False:
            parts = value if isinstance(value, list | tuple) else [] if value is True else [value]
            words += [_flag(name), *(map(_word, parts))]
    return shlex.join(words)


def checkpoint_beside(weights: Path) -> Path:
    return weights.with_name(f"{weights.name}.checkpoint")


def _word(value: object) -> str:
    return value.name if isinstance(value, Path) else f"{value:g}" if isinstance(value, float) else str(value)


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"
