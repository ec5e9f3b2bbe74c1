"""The large scales that dust is grown from: a map, a file, the built-in Galaxy or a PySM preset."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np

from polarsky.errors import InputError
from polarsky.seeds import stream
from polarsky.sky.galaxy import DUST_PIVOT_GHZ, random_dust
from polarsky.sky.pysm import pysm_stokes
from polarsky.sphere.fits import as_map
from polarsky.sphere.harmonics import fade, gaussian_beam, healpix_grid, scale, synthesize
from polarsky.sphere.maps import SkyMap, without_data

_FWHM_ARCMIN, _LMAX, _NSIDE = 80.0, 191, 128


def coarse_source(source: SkyMap | str | Path, input_fwhm_arcmin: float | None, seed: int) -> SkyMap:
    """`input_fwhm_arcmin` takes the place of a map's own. A model is seen through 80' unless it is given."""
    if isinstance(source, str) and re.fullmatch(r"galaxy|d\d+", source) and not Path(source).is_file():
        return _model_sky(source, _FWHM_ARCMIN if input_fwhm_arcmin is None else input_fwhm_arcmin, seed)
    sky = as_map(source, "iQU")
    # healpy's three columns are often saved with a blank I.
    if "I" in sky.fields and np.all(without_data(sky["I"]) | (sky["I"] == 0)):
        sky = replace(sky, fields={name: sky[name] for name in "QU"})
    return sky if input_fwhm_arcmin is None else replace(sky, fwhm_arcmin=input_fwhm_arcmin)


def _model_sky(name: str, fwhm_arcmin: float, seed: int) -> SkyMap:
    if not fwhm_arcmin >= _FWHM_ARCMIN:
        raise InputError(f"{name} has no detail finer than {_FWHM_ARCMIN:g} arcmin; drop --input-fwhm, or give a file")
    if name == "galaxy":
        alms = random_dust(_LMAX, stream(seed, "large scales"))
    else:
        alms = pysm_stokes((name,), DUST_PIVOT_GHZ, _LMAX)
    alms, grid = scale(alms, gaussian_beam(fwhm_arcmin, _LMAX) * fade(140, _LMAX, _LMAX)), healpix_grid(_NSIDE)
    fields = dict(zip("IQU", [synthesize(alms[0], grid), *synthesize(alms[1:], grid, spin=2)], strict=True))
    return SkyMap(fields, "uK_RJ", "galactic", False, fwhm_arcmin, DUST_PIVOT_GHZ, name)
