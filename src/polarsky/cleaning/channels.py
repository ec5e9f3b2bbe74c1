"""Split the bands into one channel that carries the CMB and others that hold none.

The CMB-free channels are turned onto dust, synchrotron and their spectral derivatives, and scaled
by their noise, so that they look alike for every instrument.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize_scalar

from polarsky.errors import InputError
from polarsky.sky.emission import modified_blackbody, power_law, rayleigh_jeans_to_cmb
from polarsky.sky.instrument import Instrument
from polarsky.sphere.harmonics import (
    Array,
    Grid,
    analyze,
    fade,
    gauss_grid,
    mix,
    resize,
    scale,
    smooth,
    spectrum,
    synthesize,
)

# The cleaners work a little beyond the multipoles that they return, to keep the edge out of the result.
WORKING_LMAX = 143
OUTPUT_LMAX = 128
# Channels that the cleaners model: two for the amplitudes, three for changes of law.
MODELLED = 5

_DUST_PIVOT_GHZ, _SYNCHROTRON_PIVOT_GHZ = 300.0, 40.0
# Only beta_d is fitted. A fitted T_d or beta_s would chase the variations of dust, and the cleaners
# absorb an error in either. The spread is how far beta_d strays when the data say little.
_DUST_KELVIN, _SYNCHROTRON_BETA = 20.0, -3.0
_TYPICAL_DUST_BETA, _DUST_BETA_SPREAD = 1.55, 0.05


@dataclass(frozen=True)
class Channels:
    """One sky's bands, recombined. Every channel has noise of unit C_l; maps are (..., E or B, alm)."""

    carrier: Array
    """The CMB at unit response, with dust and synchrotron of uniform law nulled, in units of `unit_uk`."""
    unit_uk: Array
    """The root of the carrier's noise spectrum, by l."""
    free: Array
    """One fewer CMB-free channels than bands, with independent noise."""
    noise_shares: Array
    """(l, MODELLED): how much of each free channel's noise is in the carrier. The rest is its own."""
    response: Array
    """(l, 4, 4): how free channels 3 to 5 and the carrier answer a change of beta_d, beta_s, T_d or dust curvature."""
    templates: Array
    """Wiener-filtered dust and synchrotron, in uK_CMB at their pivots."""


def check_bands(instrument: Instrument) -> None:
    """Refuse an instrument that cannot tell the foregrounds from the CMB."""
    ghz = instrument.frequencies_ghz
    if len(ghz) <= MODELLED:
        raise InputError(f"instrument {instrument.name} has {len(ghz)} bands; cleaning needs {MODELLED + 1} or more")
    if ghz[0] > 80 or ghz[-1] < 200:
        raise InputError(
            f"instrument {instrument.name} spans {ghz[0]:g} to {ghz[-1]:g} GHz; "
            "cleaning needs a band at 80 GHz or less for synchrotron and one at 200 GHz or more for dust"
        )


def split_bands(alms: Array, instrument: Instrument, pixel_windows: Array | float = 1.0) -> Channels:
    """Recombine (band, 2, alm) in uK_CMB up to WORKING_LMAX, with the beams and these windows divided out."""
    return recombine(alms, *fit_laws(alms, instrument, pixel_windows))


def fit_laws(alms: Array, instrument: Instrument, pixel_windows: Array | float) -> tuple[Array, Array]:
    """All that the recombination takes from a sky: the (band, 7) laws, and the (l, band) noise power."""
    check_bands(instrument)
    noise = (instrument.noise_power(WORKING_LMAX) / pixel_windows**2).T
    return _laws(instrument.frequencies_ghz, _fit_dust_beta(alms, instrument.frequencies_ghz, noise[20])), noise


def recombine(alms: Array, laws: Array, noise: Array) -> Channels:
    basis, triangle = np.linalg.qr(laws[:, : MODELLED + 1] / np.sqrt(noise)[..., None], mode="complete")
    signs = np.ones(noise.shape)
    signs[:, : MODELLED + 1] = np.where(np.einsum("lii->li", triangle[:, : MODELLED + 1]) < 0, -1, 1)
    rotation = basis.swapaxes(1, 2) * signs[..., None] / np.sqrt(noise)[:, None]
    # The first three rotated channels fix the amplitudes of the CMB, dust and synchrotron.
    unmix = np.linalg.inv((triangle * signs[..., None])[:, :3, :3])
    amplitude_noise = np.sum(unmix**2, axis=2).T
    unit_uk = np.sqrt(amplitude_noise[0])
    to_amplitudes = unmix @ rotation[:, :3]
    to_carrier = to_amplitudes[:, :1] / unit_uk[:, None, None]
    return Channels(
        carrier=_mixed(to_carrier, alms)[0],
        unit_uk=unit_uk,
        free=_mixed(rotation[:, 1:], alms),
        noise_shares=np.pad(unmix[:, 0, 1:] / unit_uk[:, None], ((0, 0), (0, MODELLED - 2))),
        response=np.concatenate([rotation[:, 3 : MODELLED + 1], to_carrier], axis=1) @ laws[:, 3:],
        templates=_wiener_filter(_mixed(to_amplitudes[:, 1:], alms), amplitude_noise[1:]),
    )


def _mixed(matrices: Array, alms: Array) -> Array:
    # The bands cancel to a part in a million, which single precision can hold only afterwards.
    return mix(matrices, alms.astype(complex)).astype(np.complex64)


def _laws(ghz: Array, beta_dust: float) -> Array:
    """(band, 7): the CMB, dust, synchrotron, and their changes with beta_d, beta_s, T_d and dust curvature."""

    def in_cmb_units(rayleigh_jeans: Array, pivot_ghz: float) -> Array:
        return np.asarray(rayleigh_jeans * rayleigh_jeans_to_cmb(ghz) / rayleigh_jeans_to_cmb(pivot_ghz))

    dust, warmer, cooler = (
        in_cmb_units(modified_blackbody(ghz, _DUST_PIVOT_GHZ, beta_dust, _DUST_KELVIN + step), _DUST_PIVOT_GHZ)
        for step in (0, 0.5, -0.5)
    )
    synchrotron = in_cmb_units(power_law(ghz, _SYNCHROTRON_PIVOT_GHZ, _SYNCHROTRON_BETA), _SYNCHROTRON_PIVOT_GHZ)
    dust_lever, synchrotron_lever = np.log(ghz / _DUST_PIVOT_GHZ), np.log(ghz / _SYNCHROTRON_PIVOT_GHZ)
    changes = [dust * dust_lever, synchrotron * synchrotron_lever, warmer - cooler, dust * dust_lever**2 / 2]
    return np.column_stack([np.ones_like(ghz), dust, synchrotron, *changes])


def _fit_dust_beta(alms: Array, ghz: Array, noise: Array) -> float:
    """The uniform index that leaves least on large scales away from the plane. The CMB does not enter."""
    grid, weights = gauss_grid(48), noise[:, None] ** -0.5
    maps = synthesize(scale(resize(alms, 47), fade(10, 47, 47)), grid, spin=2)
    samples = (maps * _off_plane(grid.colatitude) * np.sqrt(grid.area)).reshape(len(ghz), -1) * weights
    root = np.transpose(np.linalg.qr(samples.T, mode="r"))

    def misfit(beta: float) -> float:
        span = np.linalg.qr(_laws(ghz, beta)[:, :3] * weights)[0]
        return np.sum((root - span @ (span.T @ root)) ** 2) + ((beta - _TYPICAL_DUST_BETA) / _DUST_BETA_SPREAD) ** 2

    return float(minimize_scalar(misfit, bounds=(0.8, 2.5)).x)


def _off_plane(colatitude: Array) -> Array:
    return np.asarray(np.clip((np.abs(np.cos(colatitude)) - 0.2) / 0.25, 0, 1), np.float32)


def _wiener_filter(amplitudes: Array, noise: Array) -> Array:
    """Suppress the scales where a template is mostly noise, for a power law fitted away from the plane."""
    grid, ell = gauss_grid(64), np.maximum(np.arange(WORKING_LMAX + 1), 1)
    window = _off_plane(grid.colatitude)
    maps = synthesize(scale(resize(amplitudes, 63), fade(35, 63, 63)), grid, spin=2) * window
    power = spectrum(analyze(maps, grid, 29, spin=2)).mean(axis=1) / np.average(window**2, weights=grid.area)
    level = np.mean(((power - noise[:, :30]) * ell[:30] ** 2.6)[:, 8:], axis=1, keepdims=True)
    # Doubled, because the brighter half of the sky is where the templates matter.
    signal = 2 * np.maximum(level, noise[:, 2:3]) * ell**-2.6
    return scale(amplitudes, (signal / (signal + noise))[:, None])


def foreground_risk(channels: Channels, grid: Grid) -> Array:
    """The variance that typical changes of law put in the channels, over unit noise, blurred to 4 degrees."""
    coarse = gauss_grid(64)
    maps = synthesize(scale(resize(channels.templates, 63), fade(35, 64, 63)), coarse, spin=2)
    leverage = np.sum(channels.response[20, :, :2] ** 2, axis=0) * np.array([0.035, 0.07]) ** 2
    variance = smooth(np.einsum("t,tqyx->yx", leverage, maps**2), coarse, fwhm_arcmin=240, onto=grid)
    return np.maximum(variance, 0).astype(np.float32)


def quietest_noise(channels: Channels) -> float:
    """The least power of any mix of the CMB-free channels at small scales off the plane, over the stated noise.

    Foregrounds can only add to it, and reach few of the mixes, so it is 1 if the depths are right.
    """
    grid, window = gauss_grid(WORKING_LMAX + 1), 1 - fade(50, 80, WORKING_LMAX)
    window *= fade(110, WORKING_LMAX, WORKING_LMAX)
    weights = _off_plane(grid.colatitude) ** 2 * grid.area
    maps = synthesize(scale(channels.free[2:], window), grid) * np.sqrt(weights / (2 * weights.sum()))
    samples = maps.reshape(len(maps), -1)
    white = (2 * np.arange(WORKING_LMAX + 1) + 1) @ window**2 / (4 * np.pi)
    return float(np.linalg.eigvalsh(samples @ samples.T)[0] / white)
