"""The files of `validate dust`."""

import json
from pathlib import Path

from polarsky import __version__
from polarsky.choices import VALIDATION_FILES
from polarsky.dust import measures
from polarsky.files import staged
from polarsky.report import dust_figures
from polarsky.report.page import render
from polarsky.workflows.validate_dust import DustValidation

_FORMAT_VERSION = 1


def write_validation(found: DustValidation, folder: str | Path, overwrite: bool = False) -> None:
    figures = {
        "patches": dust_figures.draw_patches(found),
        "patch_functionals": dust_figures.draw_patch_functionals(found),
        "sphere_functionals": dust_figures.draw_sphere_functionals(found),
        "spectra": dust_figures.draw_spectra(found),
        "correlations": dust_figures.draw_correlations(found),
    }
    numbers = {
        "format_version": _FORMAT_VERSION,
        "polarsky": __version__,
        **found.settings,
        "minkowski_overlaps": found.overlaps,
        "sky_fractions": measures.SKY_FRACTIONS,
        "band_edges": measures.SPECTRUM_EDGES.tolist(),
        "tt_ee_bb_te": {method: spectra.tolist() for method, spectra in found.spectra.items()},
    }
    with staged(Path(folder), overwrite) as scratch:
        summary, report = (scratch / name for name in VALIDATION_FILES)
        summary.write_text(json.dumps(numbers, indent=2) + "\n")
        report.write_bytes(render("dust.html", figures, about=numbers, band_pass=measures.BAND_PASS))
