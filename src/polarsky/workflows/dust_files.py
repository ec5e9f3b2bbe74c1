"""Grow dust into files: one sky, or one for each of many seeds."""

from functools import partial
from pathlib import Path
from typing import Any

from polarsky import __version__
from polarsky.errors import InputError
from polarsky.files import check_space, staged
from polarsky.sphere.fits import write_map
from polarsky.workflows.batch import Batch, check_count
from polarsky.workflows.grow_dust import grow_dust, grow_dust_patch, output_nside
from polarsky.workflows.runner import Workers


def write_dust(
    seed: int, path: Path, overwrite: bool, patch: tuple[float, float, float] | None = None, **options: Any
) -> None:
    """`options` go to `grow_dust`, or with a longitude, a latitude and a side in `patch`, to `grow_dust_patch`."""
    cards = {"SEED": (seed, ""), "METHOD": (options["method"], ""), "POLARSKY": (__version__, "")}
    if options["method"] == "forse":
        cards["STOCHAST"] = not options["deterministic"], ""
    if patch:
        if options.pop("deterministic"):
            raise InputError("a patch has no deterministic model; drop --deterministic, and fix the seed")
        del options["nside"]
        grow_dust_patch(longitude=patch[0], latitude=patch[1], side=patch[2], seed=seed, **options).write(
            path, overwrite, cards
        )
        return
    check_space(path, _file_size(options))
    sky = grow_dust(seed=seed, **options)
    with staged(path.parent, overwrite) as scratch:
        write_map(scratch / path.name, sky, cards)


def write_many_dusts(folder: Path, seeds: range, overwrite: bool, workers: Workers, **options: Any) -> None:
    """Write those that are missing of dust_0000.fits and so on, which are numbered by their seeds."""
    check_count(len(seeds))
    tasks = {f"dust_{seed:04d}.fits": seed for seed in seeds}
    if not options.get("patch"):
        check_space(folder, sum(not (folder / name).exists() for name in tasks) * _file_size(options))
    Batch(folder, "dust", options).complete(partial(write_dust, overwrite=True, **options), tasks, overwrite, workers)


def _file_size(options: dict[str, Any]) -> int:
    return 3 * 4 * 12 * output_nside(options["fwhm_arcmin"], options["nside"]) ** 2
