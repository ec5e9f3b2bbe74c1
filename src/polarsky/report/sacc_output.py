"""The band powers with their windows and covariance, in SACC's FITS format."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from polarsky.errors import InputError

if TYPE_CHECKING:
    from polarsky.workflows.result import CleanResult

TRACER = "cmb"


def check_sacc() -> None:
    if find_spec("sacc") is None:
        raise InputError("SACC files need the sacc package; install polarsky[sacc]")


def write_sacc(result: "CleanResult", path: Path) -> None:
    check_sacc()
    import numpy as np
    import sacc

    spectrum, data = result.spectrum, sacc.Sacc()
    ell = np.arange(spectrum.windows.shape[1])
    data.add_tracer("Map", TRACER, quantity="cmb_polarization", spin=2, ell=ell, beam=np.ones(len(ell)))
    window = sacc.BandpowerWindow(ell, spectrum.windows.T)
    data.add_ell_cl("cl_bb", TRACER, TRACER, spectrum.windows @ ell, spectrum.cmb, window=window)
    data.add_covariance(spectrum.cmb_covariance(result.r.best, result.a_lens.best))
    data.metadata["trusted"] = bool(result.trusted)
    data.save_fits(str(path))
