"""What an instrument sees of a sky."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from polarsky.errors import InputError
from polarsky.sky.band import Band
from polarsky.sky.instrument import Instrument
from polarsky.sphere.harmonics import (
    Array,
    analyze,
    gaussian_beam,
    healpix_grid,
    lmax_of,
    random_alm,
    scale,
    synthesize,
)
from polarsky.sphere.maps import SkyMap, regrade, to_ring
from polarsky.sphere.masks import resample
from polarsky.sphere.pixel_window import pixel_window
from polarsky.threads import together

LARGEST_SPLIT_COUNT = 16


def observe(
    sky: Array,
    instrument: Instrument,
    nside: int,
    rng: np.random.Generator,
    variances: Sequence[SkyMap | None] | None = None,
    splits: int = 1,
    common_fwhm_arcmin: float | None = None,
) -> list[list[SkyMap]]:
    """For each split, Galactic Q/U maps of (band, 2, alm) in uK_CMB, with the beam, the pixel window and noise.

    `variances` are as `relative_variances` gives them. The splits' mean has the bands' depths.
    """
    grid, lmax = healpix_grid(nside), lmax_of(sky)
    if (
        common_fwhm_arcmin is not None
        and not (widest := max(b.fwhm_arcmin for b in instrument.bands)) <= common_fwhm_arcmin <= 240
    ):
        raise InputError(f"the common beam is {common_fwhm_arcmin:g} arcmin; give from {widest:g}, the widest, to 240")
    common = None if common_fwhm_arcmin is None else gaussian_beam(common_fwhm_arcmin, lmax)
    window = pixel_window(nside, lmax)

    def signal_in(band: Band, alm: Array) -> Array:
        beam = band.window(lmax) if common is None else common
        return synthesize(scale(alm.astype(complex), beam * window), grid, spin=2)

    def noises_in(band: Band, variance: SkyMap | None) -> list[Array]:
        deviation = np.sqrt(splits * (1 if variance is None else _pixels(variance, nside)))
        noises = _noises(splits, band, nside, lmax, rng, deviation)
        if common is None:
            return noises
        modes = (analyze(np.nan_to_num(noise), grid, lmax, spin=2) for noise in noises)
        return [synthesize(scale(alm, common / band.window(lmax)), grid, spin=2) + 0 * deviation for alm in modes]

    # One job draws all the noise, since the order of the draws is part of the seed.
    by_band, *signals = together(
        lambda: list(map(noises_in, instrument.bands, variances or [None] * len(sky))),
        *(partial(signal_in, band, alm) for band, alm in zip(instrument.bands, sky, strict=True)),
    )
    maps: list[list[SkyMap]] = [[] for _ in range(splits)]
    for band, signal, noises in zip(instrument.bands, signals, by_band, strict=True):
        fwhm = common_fwhm_arcmin or (None if band.beam else band.fwhm_arcmin)
        for split, noise in zip(maps, noises, strict=True):
            fields = dict(zip("QU", np.add(signal, noise, out=noise), strict=True))
            split.append(SkyMap(fields, "uK_CMB", "galactic", False, fwhm, band.frequency_ghz, band.label))
    return maps


def observe_harmonics(sky: Array, instrument: Instrument, rng: np.random.Generator) -> Array:
    """Add noise to (band, 2, alm), as it is once the beams are divided out. No maps are made."""
    lmax = lmax_of(sky)
    power = instrument.noise_power(lmax) * (np.arange(lmax + 1) > 1)
    return sky + random_alm(np.stack([power, power], axis=1), rng)


def _noises(count: int, band: Band, nside: int, lmax: int, rng: np.random.Generator, deviation: Array) -> list[Array]:
    grid, white = healpix_grid(nside), np.radians(band.depth_uk_arcmin / 60) ** 2
    excess, noises = np.outer([1, 1], (band.noise_power(lmax) - white) * (np.arange(lmax + 1) > 1)), []
    for _ in range(count):
        noise = rng.standard_normal((2, grid.size))
        noise *= np.sqrt(white / grid.ring_area[0]) * deviation
        if band.knee_ell:
            noise += deviation * synthesize(random_alm(excess, rng).astype(np.complex64), grid, spin=2)
        noises.append(noise)
    return noises


def _pixels(variance: SkyMap, nside: int) -> Array:
    return to_ring(regrade(resample(variance["VARIANCE"], variance, "galactic"), nside))
