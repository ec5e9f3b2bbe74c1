"""Foregrounds from PySM's presets. PySM fetches their templates unless PYSM_LOCAL_DATA holds them."""

import re
from functools import lru_cache
from typing import Any

import numpy as np
from astropy import units

from polarsky.errors import InputError
from polarsky.sky.emission import rayleigh_jeans_to_cmb
from polarsky.sky.galaxy import DUST_PIVOT_GHZ
from polarsky.sphere.harmonics import Array, analyze, healpix_grid, lmax_of, synthesize


@lru_cache(maxsize=4)
def pysm_galaxy(presets: tuple[str, ...], frequencies_ghz: tuple[float, ...], lmax: int) -> Array:
    """E and B in uK_CMB, before any beam, with shape (band, 2, alm)."""
    sky = _sky(presets, lmax, "uK_CMB")
    return np.array([_polarization(_emission(sky, ghz), lmax) for ghz in frequencies_ghz])


def pysm_dust_laws(presets: tuple[str, ...], frequencies_ghz: tuple[float, ...], template: Array) -> Array:
    """Another dust's E and B in uK_RJ at DUST_PIVOT_GHZ, scaled as these presets' intensity is in each pixel."""
    lmax = lmax_of(template)
    sky, qu = _sky(presets, lmax, "uK_CMB"), synthesize(template, healpix_grid(_nside(lmax)), spin=2)
    pivot = _emission(sky, DUST_PIVOT_GHZ)[0] / rayleigh_jeans_to_cmb(DUST_PIVOT_GHZ)
    laws = (
        np.divide(_emission(sky, ghz)[0], pivot, out=np.zeros_like(pivot), where=pivot > 0) for ghz in frequencies_ghz
    )
    return np.array([_polarization(qu * law, lmax) for law in laws])


def pysm_stokes(presets: tuple[str, ...], frequency_ghz: float, lmax: int) -> Array:
    """T, E and B in uK_RJ, before any beam."""
    sky = _sky(presets, lmax, "uK_RJ")
    maps = _emission(sky, frequency_ghz)
    return np.array([analyze(maps[0], healpix_grid(sky.nside), lmax, iterations=1), *_polarization(maps, lmax)])


def _sky(presets: tuple[str, ...], lmax: int, unit: str) -> Any:
    try:
        import pysm3
    except ImportError as error:
        raise InputError("PySM's presets need PySM; install polarsky[pysm], or use the built-in 'galaxy'") from error
    for preset in presets:
        if preset not in pysm3.sky.PRESET_MODELS or re.fullmatch(r"c\d+", preset):
            raise InputError(f"{preset!r} is not a foreground of PySM; give 'galaxy', or presets such as d1,s1")
    try:
        return pysm3.Sky(nside=_nside(lmax), preset_strings=list(presets), output_unit=unit)
    except OSError as error:
        raise InputError(
            f"PySM cannot get the templates of {','.join(presets)}; go online, or point PYSM_LOCAL_DATA at a copy"
        ) from error


def _emission(sky: Any, ghz: float) -> Array:
    # At exactly 545 GHz, their reference for intensity, d0 to d4 skip the scaling of Q and U.
    return sky.get_emission((ghz + 1e-6 * (ghz == 545)) * units.GHz).value.astype(float)


def _polarization(maps: Array, lmax: int) -> Array:
    return analyze(maps[-2:], healpix_grid(_nside(lmax)), lmax, spin=2, iterations=1)


def _nside(lmax: int) -> int:
    """Fine enough that degrading the templates to it takes little of their power."""
    return 256 if lmax < 256 else 512
