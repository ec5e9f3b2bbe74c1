"""What an instrument sees of a sky."""

import numpy as np

from polarsky.sky.instrument import Instrument
from polarsky.sphere.harmonics import Array, healpix_grid, lmax_of, random_alm, scale, synthesize
from polarsky.sphere.maps import SkyMap
from polarsky.sphere.pixel_window import pixel_window


def observe(sky: Array, instrument: Instrument, nside: int, rng: np.random.Generator) -> list[SkyMap]:
    """Galactic Q/U maps of (band, 2, alm) in uK_CMB, each with its beam, the pixel window and white noise."""
    grid, lmax, maps = healpix_grid(nside), lmax_of(sky), []
    pixel_arcmin = np.degrees(np.sqrt(grid.ring_area[0])) * 60
    for band, alm, beam in zip(instrument.bands, sky, instrument.beams(lmax), strict=True):
        qu = synthesize(scale(alm.astype(complex), beam * pixel_window(nside, lmax)), grid, spin=2)
        q, u = qu + band.depth_uk_arcmin / pixel_arcmin * rng.standard_normal(qu.shape)
        maps.append(
            SkyMap({"Q": q, "U": u}, "uK_CMB", "galactic", False, band.fwhm_arcmin, band.frequency_ghz, band.label)
        )
    return maps


def observe_harmonics(sky: Array, instrument: Instrument, rng: np.random.Generator) -> Array:
    """Add noise to (band, 2, alm), as it is once the beams are divided out. No maps are made."""
    lmax = lmax_of(sky)
    power = instrument.noise_power(lmax) * (np.arange(lmax + 1) > 1)
    return sky + random_alm(np.stack([power, power], axis=1), rng)
