"""The files of `validate purepath`."""

from itertools import pairwise
from pathlib import Path

from polarsky.report import purepath_figures
from polarsky.report.page import write_validation_files
from polarsky.workflows.validate_purepath import BIN_EDGES, PurePathValidation


def write_purepath_validation(found: PurePathValidation, folder: str | Path, overwrite: bool = False) -> None:
    figures = {
        "regions": purepath_figures.draw_regions(found),
        "maps": purepath_figures.draw_maps(found),
        "spectra": purepath_figures.draw_spectra(found),
        "posteriors": purepath_figures.draw_posteriors(found),
        "recovery": purepath_figures.draw_recovery(found),
    }
    numbers = {
        "seed": found.seed,
        "skies": len(found.true_r),
        "kept": kept_by_bin(found),
        "coverage": found.coverage,
        "trusted": found.trusted,
    }
    write_validation_files(Path(folder), overwrite, "purepath.html", figures, numbers)


def kept_by_bin(found: PurePathValidation) -> dict[str, float]:
    return {f"{low}-{high - 1}": float(kept) for (low, high), kept in zip(pairwise(BIN_EDGES), found.kept, strict=True)}
