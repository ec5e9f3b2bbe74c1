"""How Galactic emission scales with frequency, and the units that it is measured in."""

import numpy as np
from scipy import constants

from polarsky.sphere.harmonics import Array

CMB_KELVIN = 2.7255
# The mean law of polarized dust (Planck 2018 XI).
PLANCK_DUST_BETA, PLANCK_DUST_KELVIN = 1.53, 19.6
_KELVIN_PER_GHZ = constants.h * 1e9 / constants.k


def rayleigh_jeans_to_cmb(frequency_ghz: Array | float) -> Array:
    """Thermodynamic temperature for each unit of Rayleigh-Jeans temperature."""
    x = _KELVIN_PER_GHZ * np.asarray(frequency_ghz) / CMB_KELVIN
    return (np.expm1(x) / x) ** 2 * np.exp(-x)


def modified_blackbody(
    frequency_ghz: Array | float, pivot_ghz: float, beta: Array | float, kelvin: Array | float
) -> Array:
    """Thermal dust in Rayleigh-Jeans units, 1 at the pivot."""
    planck = np.expm1(_KELVIN_PER_GHZ * pivot_ghz / kelvin) / np.expm1(_KELVIN_PER_GHZ * frequency_ghz / kelvin)
    return np.asarray((frequency_ghz / pivot_ghz) ** (beta + 1) * planck)


def power_law(frequency_ghz: Array | float, pivot_ghz: float, beta: Array | float, curvature: float = 0) -> Array:
    """Synchrotron in Rayleigh-Jeans units, 1 at the pivot."""
    log_ratio = np.log(frequency_ghz / pivot_ghz)
    return np.asarray(np.exp((beta + curvature * log_ratio) * log_ratio))


def spinning_dust(frequency_ghz: Array | float, peak_ghz: Array | float, width: float) -> Array:
    """A log-normal bump in intensity, in Rayleigh-Jeans units, 1 at the peak."""
    log_ratio = np.log(frequency_ghz / peak_ghz)
    return np.asarray(np.exp(-2 * log_ratio - log_ratio**2 / (2 * width**2)))
