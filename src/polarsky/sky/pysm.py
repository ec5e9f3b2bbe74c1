"""Foregrounds from PySM's presets. PySM fetches their templates unless PYSM_LOCAL_DATA holds them."""

from functools import lru_cache

import numpy as np

from polarsky.errors import InputError
from polarsky.sphere.harmonics import Array, analyze, healpix_grid


@lru_cache(maxsize=4)
def pysm_galaxy(presets: tuple[str, ...], frequencies_ghz: tuple[float, ...], lmax: int) -> Array:
    """E and B in uK_CMB, before any beam, with shape (band, 2, alm)."""
    try:
        import pysm3
        from pysm3 import units
    except ImportError as error:
        raise InputError("PySM's presets need PySM; install polarsky[pysm], or use the foregrounds 'galaxy'") from error
    for preset in presets:
        if preset not in pysm3.sky.PRESET_MODELS or (preset.startswith("c") and not preset.startswith(("co", "cib"))):
            raise InputError(f"{preset!r} is not a foreground of PySM; give 'galaxy', or presets such as d1,s1")
    nside = 2 ** int(np.ceil(np.log2((lmax + 1) / 3)))
    try:
        sky = pysm3.Sky(nside=nside, preset_strings=list(presets), output_unit="uK_CMB")
    except OSError as error:
        raise InputError(
            f"PySM cannot get the templates of {','.join(presets)}; go online, or point PYSM_LOCAL_DATA at a copy"
        ) from error
    # At exactly 545 GHz, their reference for intensity, d0 to d4 skip the scaling of Q and U.
    maps = (sky.get_emission((ghz + 1e-6 * (ghz == 545)) * units.GHz).value[1:] for ghz in frequencies_ghz)
    return np.array([analyze(qu.astype(float), healpix_grid(nside), lmax, spin=2, iterations=3) for qu in maps])
