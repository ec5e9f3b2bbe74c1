"""A result as data: the band powers and the summary."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from astropy.table import Table

from polarsky.errors import InputError
from polarsky.files import staged
from polarsky.inference.corrected_spectrum import CorrectedSpectrum
from polarsky.workflows.result import CleanResult

FORMAT_VERSION = 1


def spectrum_table(result: CleanResult) -> Table:
    spectrum = result.spectrum
    columns = {
        "ell_min": (spectrum.edges[:-1], None, "the band's first multipole"),
        "ell_max": (spectrum.edges[1:] - 1, None, "the band's last multipole"),
        "bb": (spectrum.cmb, "uK2", "the CMB's C_l: (raw - noise - residual) / transfer"),
        "bb_error": (result.band_errors, "uK2", "its deviation at the best fit"),
        "raw": (spectrum.measured, "uK2", "the cleaned map's C_l on the mask"),
        "noise": (spectrum.noise, "uK2", "the instrument's noise in raw"),
        "residual": (spectrum.residual, "uK2", "the foreground residual expected in raw"),
        "transfer": (spectrum.transfer, None, "the share of the CMB's power that the cleaning keeps"),
        "tensor": (spectrum.tensor, "uK2", "theory for r = 1, through the band's window"),
        "lensing": (spectrum.lensing, "uK2", "theory for A_lens = 1, through the band's window"),
        "modes": (spectrum.modes, None, "the effective number of modes"),
    }
    if isinstance(spectrum, CorrectedSpectrum):
        columns["network_error"] = spectrum.network_error, "uK2", "the network's part of bb_error"
    values, units, descriptions = zip(*columns.values(), strict=True)
    meta = {"format_version": FORMAT_VERSION, "sky_fraction": spectrum.sky_fraction}
    return Table(values, names=list(columns), units=units, descriptions=descriptions, meta=meta)


def write_overview(results: list[Path], path: Path) -> Table:
    """A row for each folder of a result."""
    table = Table([_overview_row(result) for result in results], meta={"format_version": FORMAT_VERSION})
    with staged(path.parent, overwrite=True) as scratch:
        table.write(scratch / path.name)
    return table


def _overview_row(result: Path) -> dict[str, Any]:
    try:
        summary = json.loads((result / "result.json").read_bytes())
        return {"sky": result.name, "bands": len(summary["provenance"]["maps"]), "trusted": summary["trusted"]} | {
            f"{parameter}_{key}": value for parameter in ("r", "a_lens") for key, value in summary[parameter].items()
        }
    except (OSError, ValueError, KeyError) as error:
        raise InputError(
            f"{result}: its result.json is missing or damaged; delete the folder, and run again"
        ) from error


def summary_table(result: CleanResult) -> dict[str, Any]:
    return {
        "format_version": FORMAT_VERSION,
        "r": asdict(result.r),
        "a_lens": asdict(result.a_lens),
        "trusted": result.trusted,
        "checks": [asdict(check) for check in result.checks],
        "sky_fraction": result.spectrum.sky_fraction,
        "provenance": result.provenance,
    }
