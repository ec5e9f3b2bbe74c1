"""A user's map of polarized dust, made ready to be scaled to any band."""

from pathlib import Path

import numpy as np

from polarsky.errors import InputError
from polarsky.sky.emission import PLANCK_DUST_BETA, PLANCK_DUST_KELVIN, modified_blackbody, rayleigh_jeans_to_cmb
from polarsky.sky.galaxy import DUST_PIVOT_GHZ
from polarsky.sky.units import microkelvin_per_unit
from polarsky.sphere.fits import as_map
from polarsky.sphere.frames import rotate_alm
from polarsky.sphere.harmonics import Array, analyze, gaussian_beam, healpix_grid, resize, scale
from polarsky.sphere.maps import SkyMap, without_data

# The beam is divided out only as far as it passes this much: beyond, a map is noise.
_LEAST_BEAM = 0.1


def dust_template(source: SkyMap | str | Path, lmax: int) -> Array:
    """Galactic E and B in uK_RJ at DUST_PIVOT_GHZ, with the beam divided out."""
    dust = as_map(source).in_ring_order()
    if (fwhm := dust.fwhm_arcmin) is None:
        raise InputError(f"{dust.name}: has no FWHM; add it to the header")
    ghz, microkelvin = frequency_and_unit(dust)
    factor = microkelvin / _law_in_cmb_units(np.array(ghz))
    qu, reach = np.array([dust["Q"], dust["U"]]), min(lmax, 3 * dust.nside - 1)
    check_whole(dust.name, qu)
    eb = resize(analyze(qu, healpix_grid(dust.nside), reach, 2, iterations=3 * (dust.nside < reach)), lmax)
    return rotate_alm(
        scale(eb, factor / np.maximum(gaussian_beam(fwhm, lmax), _LEAST_BEAM)), dust.frame or "galactic", "galactic"
    )


def check_whole(name: str, stokes: Array) -> None:
    if holes := np.count_nonzero(without_data(stokes).any(axis=0)):
        raise InputError(f"{name}: {holes} pixels have no data; give a full-sky map")


def frequency_and_unit(dust: SkyMap) -> tuple[float, float]:
    """The GHz of a map that is to be scaled to others, and the uK_CMB in its unit."""
    if dust.frequency_ghz is None:
        raise InputError(f"{dust.name}: has no frequency; set FREQ in its header, or frequency_ghz")
    if not 10 <= dust.frequency_ghz <= 5000:
        raise InputError(f"{dust.name}: its frequency is {dust.frequency_ghz:g}; give it in GHz, from 10 to 5000")
    try:
        return dust.frequency_ghz, microkelvin_per_unit(dust.unit, None, dust.frequency_ghz)
    except InputError as error:
        raise InputError(f"{dust.name}: its unit is {dust.unit}; give it a full one such as uK_RJ") from error


def uniform_dust(template: Array, frequencies_ghz: Array) -> Array:
    """(band, 2, alm) in uK_CMB, under Planck's mean law."""
    return _law_in_cmb_units(frequencies_ghz)[:, None, None] * template


def _law_in_cmb_units(ghz: Array) -> Array:
    return modified_blackbody(ghz, DUST_PIVOT_GHZ, PLANCK_DUST_BETA, PLANCK_DUST_KELVIN) * rayleigh_jeans_to_cmb(ghz)
