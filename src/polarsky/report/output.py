"""The files of one result."""

import json
from pathlib import Path

import numpy as np

from polarsky.choices import RESULT_FILES
from polarsky.cleaning.channels import OUTPUT_LMAX
from polarsky.files import staged
from polarsky.report.page import render_report
from polarsky.report.tables import FORMAT_VERSION, spectrum_table, summary_table
from polarsky.sphere.fits import write_map
from polarsky.workflows.result import CleanResult


def write_result(result: CleanResult, folder: str | Path, overwrite: bool = False, true_r: float | None = None) -> None:
    """Write all of the files, or none. `true_r` is marked in the report, if the sky was a simulation."""
    version = {"FORMAT": (FORMAT_VERSION, "polarsky's format version")}
    cards = {
        "LMAX": (OUTPUT_LMAX, "sharp cut; no pixel window"),
        "METHOD": (result.provenance["method"], ""),
        **version,
    }
    with staged(Path(folder), overwrite) as scratch:
        b_map, qu_map, mask, spectrum, summary, report = (scratch / name for name in RESULT_FILES)
        write_map(b_map, result.b_map, cards)
        write_map(qu_map, result.qu_map, cards)
        write_map(mask, result.mask, version)
        spectrum_table(result).write(spectrum)
        summary.write_text(json.dumps(summary_table(result), indent=2, default=np.generic.item) + "\n")
        report.write_text(render_report(result, true_r), encoding="utf-8", errors="replace")
