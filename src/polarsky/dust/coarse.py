"""All that the generator takes from a blurred map."""

from dataclasses import dataclass

import numpy as np

from polarsky.dust.deblur import deblurred_log
from polarsky.dust.octaves import known_window, trusted_top
from polarsky.dust.repair import repaired
from polarsky.dust.spectra import DustSpectra
from polarsky.errors import InputError
from polarsky.sphere.harmonics import (
    Array,
    Grid,
    analyze,
    fade,
    gauss_grid,
    gaussian_beam,
    healpix_grid,
    resize,
    scale,
    spectrum,
    synthesize,
)
from polarsky.sphere.maps import SkyMap

FWHM_RANGE = (18.0, 180.0)
# The small scales take their strength from the input's within a Gaussian this many input beams wide.
ENVELOPE_BEAMS = 3.0


@dataclass(frozen=True)
class CoarseDust:
    """Fields are coefficients in single precision, in the input's frame."""

    source: SkyMap
    fwhm_arcmin: float
    spectra: DustSpectra
    level: float
    """The median intensity. `intensity`, `polarization` and the amplitude are in this unit."""
    intensity: Array
    """Through the input's beam. If the input has none, its polarized brightness stands in."""
    log_intensity: Array
    polarization: Array
    """E and B with the beam taken off, through the window of what can be trusted."""
    log_amplitude: Array
    """The factor on Q and U of `spectra` that matches the input's local power."""
    bb_over_ee: float

    @property
    def top(self) -> float:
        return trusted_top(self.fwhm_arcmin)


def check_coarse(sky: SkyMap) -> float:
    """The input's beam, if it is one that dust can be grown from."""
    fwhm, (finest, widest) = sky.fwhm_arcmin, FWHM_RANGE
    if fwhm is None:
        raise InputError(f"{sky.name}: has no FWHM; give its beam in arcmin with --input-fwhm")
    if not finest <= fwhm <= widest:
        raise InputError(
            f"{sky.name}: its beam is {fwhm:g} arcmin; smooth it to between {finest:g} and {widest:g}, "
            "or give the right one with --input-fwhm"
        )
    if 2.2 * sky.nside < trusted_top(fwhm):
        raise InputError(
            f"{sky.name}: Nside {sky.nside} is too coarse for a beam of {fwhm:g} arcmin; "
            f"smooth it to {trusted_top(2.2 * sky.nside):.0f} arcmin or more"
        )
    return fwhm


def read_coarse(sky: SkyMap, spectra: DustSpectra) -> CoarseDust:
    fwhm = check_coarse(sky)
    fields, top = repaired(sky.in_ring_order()), trusted_top(fwhm)
    lmax, reach = int(top), min(int(2 * top), 3 * sky.nside - 1)
    pixels, grid, ell = healpix_grid(sky.nside), gauss_grid(2 * lmax + 2), np.arange(lmax + 1)
    iterations = 3 if sky.nside < 2 * top else 0

    eb = analyze(np.array([fields["Q"], fields["U"]]), pixels, reach, 2, iterations)
    if "I" in fields:
        intensity = analyze(fields["I"], pixels, reach, 0, iterations)
    else:
        # Blurred a little, since P has holes where the field turns and the dust has none.
        brightness = _local_rms(synthesize(eb, grid, spin=2), grid, fwhm)
        intensity = analyze(brightness, grid, reach)
    level = float(np.quantile(synthesize(intensity, grid), 0.5, weights=grid.area, method="inverted_cdf"))
    log_intensity = deblurred_log(intensity / level, fwhm, top)
    polarization = scale(resize(eb, lmax), known_window(ell, top) / gaussian_beam(fwhm, lmax) / level)

    band = 1 - fade(0.15 * top, 0.35 * top, lmax)
    qu, sharp = synthesize(scale(polarization, band), grid, spin=2), np.exp(synthesize(log_intensity, grid))
    reach_arcmin = ENVELOPE_BEAMS * fwhm
    # Polarized structure sits where the intensity's does, and has the input's power over a few times that scale.
    structure = _local_rms(synthesize(scale(log_intensity, band), grid)[None], grid, reach_arcmin)
    wide = _local_rms(qu, grid, 2 * reach_arcmin)
    fraction = structure * wide / _local_rms((sharp * structure)[None], grid, 2 * reach_arcmin)
    ee, bb = spectrum(analyze(qu / wide, grid, lmax, spin=2)) @ (2 * ell + 1)
    law = (2 * ell + 1) * (band * known_window(ell, top)) ** 2 @ spectra.ee(ell) / (4 * np.pi) * (1 + bb / ee)
    log_amplitude = scale(analyze(np.log(fraction / np.sqrt(law)), grid, lmax), known_window(ell, top)) + log_intensity
    intensity, log_intensity, polarization, log_amplitude = (
        alm.astype(np.complex64) for alm in (intensity / level, log_intensity, polarization, log_amplitude)
    )
    return CoarseDust(sky, fwhm, spectra, level, intensity, log_intensity, polarization, log_amplitude, float(bb / ee))


def _local_rms(maps: Array, grid: Grid, fwhm_arcmin: float) -> Array:
    """The root of the blurred sum of squares. The floor hides the blur's ringing around the brightest sources."""
    squares, lmax = np.sum(maps**2, axis=0), grid.shape[0] - 1
    window = gaussian_beam(fwhm_arcmin, lmax) * fade(0.3 * lmax, lmax + 1, lmax)
    blurred = synthesize(scale(analyze(squares, grid, lmax), window), grid)
    return np.sqrt(np.maximum(blurred, 0.1 * np.quantile(squares, 0.2)))
