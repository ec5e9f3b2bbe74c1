"""Grow dust into files: one sky, or one for each of many seeds."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from polarsky import __version__
from polarsky.dust.spectra import DustSpectra
from polarsky.errors import InputError
from polarsky.files import check_space
from polarsky.sphere.fits import save_map
from polarsky.workflows.batch import Batch, check_count
from polarsky.workflows.dust_sources import coarse_source
from polarsky.workflows.grow_dust import check_full_skies, grow_dust, grow_dust_patch, output_nside
from polarsky.workflows.runner import Workers


@dataclass(frozen=True)
class DustJob:
    """The arguments of `grow_dust`, or of `grow_dust_patch` if `patch` has a longitude, a latitude and a side."""

    source: str | Path
    fwhm_arcmin: float
    input_fwhm_arcmin: float | None
    spectra: DustSpectra
    method: str
    weights: Path | None
    device: str
    nside: int | None
    deterministic: bool
    patch: tuple[float, float, float] | None

    def __post_init__(self) -> None:
        if self.patch and self.deterministic:
            raise InputError("a patch has no deterministic model; drop --deterministic, and fix the seed")

    def write(self, seed: int, path: Path, overwrite: bool) -> None:
        cards = {"SEED": (seed, ""), "METHOD": (self.method, ""), "POLARSKY": (__version__, "")}
        if self.method == "forse":
            cards["STOCHAST"] = not self.deterministic, ""
        shared: dict[str, Any] = {
            name: getattr(self, name) for name in ("input_fwhm_arcmin", "spectra", "method", "weights", "device")
        }
        if self.patch:
            grow_dust_patch(self.source, self.fwhm_arcmin, *self.patch, seed, **shared).write(path, overwrite, cards)
        else:
            check_space(path, self._file_size)
            sky = grow_dust(self.source, self.fwhm_arcmin, seed, self.nside, deterministic=self.deterministic, **shared)
            save_map(sky, path, overwrite, cards)

    def write_many(self, seeds: range, folder: Path, overwrite: bool, workers: Workers) -> None:
        """Write those that are missing of dust_0000.fits and so on, which are numbered by their seeds."""
        check_count(len(seeds))
        if self.deterministic and self.source != "galaxy":
            raise InputError("every deterministic sky of one input is the same; drop --count or --deterministic")
        tasks = {f"dust_{seed:04d}.fits": seed for seed in seeds}
        if not self.patch:
            missing = sum(not (folder / name).exists() for name in tasks)
            check_space(folder, missing * self._file_size)
            if isinstance(workers, int) and (at_once := min(workers, len(tasks) if overwrite else missing)) > 1:
                sky = coarse_source(self.source, self.input_fwhm_arcmin, seeds[0])
                check_full_skies(sky, self.fwhm_arcmin, self.nside, self.method, at_once)
        Batch(folder, "dust", vars(self)).complete(partial(self.write, overwrite=True), tasks, overwrite, workers)

    @property
    def _file_size(self) -> int:
        return 3 * 4 * 12 * output_nside(self.fwhm_arcmin, self.nside) ** 2
