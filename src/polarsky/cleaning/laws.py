"""The spectral laws of the foregrounds, as an instrument's bands see them."""

import numpy as np
from scipy.optimize import minimize_scalar

from polarsky.errors import InputError
from polarsky.inference.checks import Check
from polarsky.sky.emission import modified_blackbody, power_law, rayleigh_jeans_to_cmb
from polarsky.sky.instrument import Instrument
from polarsky.sphere.harmonics import Array, Grid, fade, gauss_grid, resize, scale, synthesize
from polarsky.sphere.survey import Survey

_DUST_PIVOT_GHZ, _SYNCHROTRON_PIVOT_GHZ = 300.0, 40.0
# Only beta_d is fitted. A fitted T_d or beta_s would chase the variations of dust, and the cleaners
# absorb an error in either. The spread is how far beta_d strays when the data say little.
_DUST_KELVIN, _SYNCHROTRON_BETA = 20.0, -3.0
_TYPICAL_DUST_BETA, _DUST_BETA_SPREAD = 1.55, 0.05
# Bands that are closer than this ratio see the same laws.
_DISTINCT = 1.03
_DUST_GHZ = 190


def distinct_frequencies(instrument: Instrument) -> int:
    count, last = 0, 0.0
    for ghz in instrument.frequencies_ghz:
        if ghz > _DISTINCT * last:
            count, last = count + 1, ghz
    return count


def check_bands(instrument: Instrument) -> None:
    """Refuse an instrument that cannot tell dust and synchrotron from the CMB."""
    if distinct_frequencies(instrument) < 3:
        ghz = ", ".join(f"{value:g}" for value in instrument.frequencies_ghz)
        raise InputError(f"instrument {instrument.name} has bands at {ghz} GHz; cleaning needs 3 frequencies or more")


def check_dust_traced(instrument: Instrument) -> Check:
    """Without a band where dust outshines the CMB, its residual is a guess, and intervals were found not to cover."""
    highest = float(instrument.frequencies_ghz[-1])
    finding = f"the highest band, which traces dust, is at {highest:g} GHz"
    return Check("dust_traced", highest >= _DUST_GHZ, highest, finding, f"add a band at {_DUST_GHZ} GHz or above")


def fit_laws(alms: Array, instrument: Instrument, noise: Array, survey: Survey) -> Array:
    """(band, 7) for the uniform beta_d that leaves least on large scales away from the plane. The CMB does not enter.

    `noise` is (l, band).
    """
    grid, weights = gauss_grid(48), noise[20, :, None] ** -0.5
    # Whatever 1/f noise there is must not lead the fit.
    window = fade(10, 47, 47) * np.sqrt(np.minimum(noise[20] / noise[:48], 1).min(axis=1))
    maps = synthesize(scale(resize(alms, 47), window), grid, spin=2)
    samples = (maps * quiet_sky(survey, grid) * np.sqrt(grid.area)).reshape(len(alms), -1) * weights
    root = np.transpose(np.linalg.qr(samples.T, mode="r"))

    def misfit(beta: float) -> float:
        span = np.linalg.qr(_laws(instrument, beta)[:, :3] * weights)[0]
        return np.sum((root - span @ (span.T @ root)) ** 2) + ((beta - _TYPICAL_DUST_BETA) / _DUST_BETA_SPREAD) ** 2

    return _laws(instrument, float(minimize_scalar(misfit, bounds=(0.8, 2.5)).x))


def quiet_sky(survey: Survey, grid: Grid) -> Array:
    """A window on the observed sky that favours what is deep and far from the Galactic plane."""
    off_plane = np.clip((np.abs(np.cos(grid.colatitude)) - 0.2) / 0.25, 0.003, 1).astype(np.float32)
    return off_plane * survey.weights_on(grid) / np.sqrt(survey.variance_on(grid))


def _laws(instrument: Instrument, beta_dust: float) -> Array:
    """(band, 7): the CMB, dust, synchrotron, and their changes with beta_d, beta_s, T_d and dust curvature."""
    ghz = instrument.sampled_ghz

    def in_cmb_units(rayleigh_jeans: Array, pivot_ghz: float) -> Array:
        return np.asarray(rayleigh_jeans * rayleigh_jeans_to_cmb(ghz) / rayleigh_jeans_to_cmb(pivot_ghz))

    dust, warmer, cooler = (
        in_cmb_units(modified_blackbody(ghz, _DUST_PIVOT_GHZ, beta_dust, _DUST_KELVIN + step), _DUST_PIVOT_GHZ)
        for step in (0, 0.5, -0.5)
    )
    synchrotron = in_cmb_units(power_law(ghz, _SYNCHROTRON_PIVOT_GHZ, _SYNCHROTRON_BETA), _SYNCHROTRON_PIVOT_GHZ)
    dust_lever, synchrotron_lever = np.log(ghz / _DUST_PIVOT_GHZ), np.log(ghz / _SYNCHROTRON_PIVOT_GHZ)
    changes = [dust * dust_lever, synchrotron * synchrotron_lever, warmer - cooler, dust * dust_lever**2 / 2]
    return instrument.through_passbands(np.column_stack([np.ones_like(ghz), dust, synchrotron, *changes]))
