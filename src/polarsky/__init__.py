"""Clean CMB polarization maps and measure the tensor-to-scalar ratio r, and grow realistic Galactic dust."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from polarsky.dust.spectra import DustSpectra as DustSpectra
    from polarsky.errors import InputError as InputError
    from polarsky.inference.cobaya_likelihood import CobayaLikelihood as CobayaLikelihood
    from polarsky.inference.likelihoods import load_likelihood as load_likelihood
    from polarsky.inference.posterior import LensingPrior as LensingPrior
    from polarsky.report.clean_output import write_result as write_result
    from polarsky.sky.band import Band as Band
    from polarsky.sky.instrument import Instrument as Instrument
    from polarsky.sphere.fits import read_map as read_map
    from polarsky.sphere.fits import save_map as save_map
    from polarsky.sphere.maps import SkyMap as SkyMap
    from polarsky.workflows.apply_cleaning import apply_cleaning as apply_cleaning
    from polarsky.workflows.clean import clean as clean
    from polarsky.workflows.grow_dust import grow_dust as grow_dust
    from polarsky.workflows.grow_dust import grow_dust_patch as grow_dust_patch
    from polarsky.workflows.simulate import simulate as simulate

# Imported on first use, so that the command line starts at once.
_HOMES = {
    "Band": "sky.band",
    "DustSpectra": "dust.spectra",
    "InputError": "errors",
    "Instrument": "sky.instrument",
    "LensingPrior": "inference.posterior",
    "CobayaLikelihood": "inference.cobaya_likelihood",
    "SkyMap": "sphere.maps",
    "apply_cleaning": "workflows.apply_cleaning",
    "clean": "workflows.clean",
    "grow_dust": "workflows.grow_dust",
    "grow_dust_patch": "workflows.grow_dust",
    "load_likelihood": "inference.likelihoods",
    "read_map": "sphere.fits",
    "save_map": "sphere.fits",
    "simulate": "workflows.simulate",
    "write_result": "report.clean_output",
}
# A star import must not need Cobaya.
__all__ = [name for name in _HOMES if name != "CobayaLikelihood"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'polarsky' has no attribute {name!r}")
    return getattr(import_module(f"polarsky.{_HOMES[name]}"), name)
