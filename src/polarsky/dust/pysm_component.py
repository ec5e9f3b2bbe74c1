"""Grown dust as a component of a PySM sky. Needs the `pysm` extra."""

from pathlib import Path
from typing import Any

import numpy as np
import pysm3
from pysm3 import units

from polarsky.errors import InputError
from polarsky.sky.dust_template import check_whole, frequency_and_unit
from polarsky.sky.emission import PLANCK_DUST_BETA, PLANCK_DUST_KELVIN, modified_blackbody, rayleigh_jeans_to_cmb
from polarsky.sphere.fits import as_map
from polarsky.sphere.harmonics import Array
from polarsky.sphere.maps import SkyMap


class DustComponent(pysm3.Model):  # type: ignore[misc]
    """For `pysm3.Sky(nside=dust.nside, component_objects=[DustComponent(dust)])`.

    It scales a Galactic map or file as a modified blackbody; one of Q and U alone adds no intensity.
    `beta` and `kelvin` are numbers, or RING maps at its Nside. The emission already has the map's beam.
    """

    def __init__(
        self,
        dust: SkyMap | str | Path,
        beta: Array | float = PLANCK_DUST_BETA,
        kelvin: Array | float = PLANCK_DUST_KELVIN,
    ) -> None:
        dust = as_map(dust, "iQU").in_ring_order()
        super().__init__(nside=dust.nside)
        self._pivot_ghz, microkelvin = frequency_and_unit(dust)
        if dust.frame not in ("galactic", None):
            raise InputError(f"{dust.name}: is {dust.frame}, and PySM's skies are Galactic; give a Galactic map")
        for name, law in (("beta", beta), ("kelvin", kelvin)):
            if np.shape(law) not in ((), (12 * dust.nside**2,)):
                raise InputError(f"{name} has shape {np.shape(law)}; give a number, or a map at Nside {dust.nside}")
        self._law = units.Quantity(beta, "").value, units.Quantity(kelvin, units.K).value
        self._stokes = dust.fields.get("I", np.broadcast_to(0.0, dust["Q"].shape)), dust["Q"], dust["U"]
        for values in self._stokes:
            check_whole(dust.name, values[None])
        self._to_rayleigh_jeans = microkelvin / rayleigh_jeans_to_cmb(self._pivot_ghz)

    def get_emission(self, freqs: Any, weights: Array | None = None) -> Any:
        """A new (3, pixel) Quantity in uK_RJ, integrated over the band if several frequencies are given."""
        ghz = pysm3.utils.check_freq_input(freqs)
        spans = np.trapezoid(np.eye(len(ghz)), ghz) if len(ghz) > 1 else 1
        shares = pysm3.utils.normalize_weights(ghz, weights) * spans
        law = sum(
            share * modified_blackbody(f, self._pivot_ghz, *self._law) for f, share in zip(ghz, shares, strict=True)
        )
        emission = np.array(self._stokes, float)
        emission *= law * self._to_rayleigh_jeans
        return emission << units.uK_RJ
