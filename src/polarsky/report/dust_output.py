"""The files of `validate dust`."""

from pathlib import Path

import numpy as np

from polarsky.dust import measures
from polarsky.report import dust_figures
from polarsky.report.page import write_validation_files
from polarsky.workflows.validate_dust import DustValidation


def write_validation(found: DustValidation, folder: str | Path, overwrite: bool = False) -> None:
    figures = {
        "patches": dust_figures.draw_patches(found),
        "patch_functionals": dust_figures.draw_patch_functionals(found),
        "sphere_functionals": dust_figures.draw_sphere_functionals(found),
        "spectra": dust_figures.draw_spectra(found),
        "correlations": dust_figures.draw_correlations(found),
    }
    numbers = {
        **found.settings,
        "minkowski_overlaps": found.overlaps,
        "band_pass": measures.BAND_PASS,
        "sky_fractions": measures.SKY_FRACTIONS,
        "band_edges": measures.SPECTRUM_EDGES.tolist(),
        "tt_ee_bb_te": {method: np.ma.masked_invalid(spectra).tolist() for method, spectra in found.spectra.items()},
    }
    write_validation_files(Path(folder), overwrite, "dust.html", figures, numbers)
