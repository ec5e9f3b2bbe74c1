"""The files of one result."""

import json
from pathlib import Path

import numpy as np

from polarsky.choices import RESULT_FILES, SACC_FILE
from polarsky.files import staged
from polarsky.inference.likelihoods import save_likelihood
from polarsky.report.sacc_output import write_sacc
from polarsky.report.summary import describe, describe_r
from polarsky.report.tables import FORMAT_VERSION, spectrum_table, summary_table
from polarsky.sphere.fits import write_map
from polarsky.workflows.result import CleanResult


def write_result(
    result: CleanResult,
    folder: str | Path,
    overwrite: bool = False,
    true_r: float | None = None,
    sacc: bool = False,
    report: bool = True,
) -> None:
    """Write all of the files, or none. `true_r` is marked in the report, if the sky was a simulation.

    `sacc` adds the band powers in that format, and `report` may be False to leave out the page.
    """
    version = {"FORMAT": (FORMAT_VERSION, "polarsky's format version")}
    cards = {
        "LMAX": (result.resolution.lmax, "sharp cut; no pixel window"),
        "METHOD": (result.provenance["method"], ""),
        **version,
    }
    with staged(Path(folder), overwrite) as scratch:
        b_map, qu_map, mask, spectrum, likelihood, summary, page = (scratch / name for name in RESULT_FILES)
        write_map(b_map, result.b_map, cards)
        write_map(qu_map, result.qu_map, cards)
        write_map(mask, result.mask, version)
        spectrum_table(result).write(spectrum)
        save_likelihood(result.likelihood, likelihood, bool(result.trusted))
        if sacc or (overwrite and Path(folder, SACC_FILE).exists()):  # An old one would not match the rest.
            write_sacc(result, scratch / SACC_FILE)
        summary.write_text(json.dumps(summary_table(result), indent=2, default=np.generic.item) + "\n")
        if report or (overwrite and Path(folder, page.name).exists()):
            page.write_bytes(render_report(result, true_r))


def render_report(result: CleanResult, true_r: float | None = None) -> bytes:
    # Matplotlib is slow to import.
    from polarsky.report.clean_figures import draw_maps, draw_posterior, draw_spectrum
    from polarsky.report.page import render

    return render(
        "clean.html",
        {"posterior": draw_posterior(result, true_r), "spectrum": draw_spectrum(result), "maps": draw_maps(result)},
        result=result,
        true_r=true_r,
        headline=describe_r(result.r),
        lensing=describe("A_lens", result.a_lens),
        bands=spectrum_table(result),
    )
