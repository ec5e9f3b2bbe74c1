"""From the maps that a user brings to one array of harmonics: Galactic, in uK_CMB, with no beam."""

from dataclasses import dataclass, replace

import numpy as np
from tqdm import tqdm

from polarsky.errors import InputError
from polarsky.sky.instrument import Instrument
from polarsky.sphere.fits import as_map
from polarsky.sphere.frames import rotate_alm
from polarsky.sphere.harmonics import Array, fade, gauss_grid, gaussian_beam, resize, scale, synthesize
from polarsky.sphere.pixel_window import pixel_window
from polarsky.sphere.survey import Survey
from polarsky.workflows.band_gaps import purified, reaches_into, shared_gaps, unobserved_pixels
from polarsky.workflows.band_headers import Entry, Listing
from polarsky.workflows.band_reading import BandMap, Reading, read_band


@dataclass(frozen=True)
class BandHarmonics:
    instrument: Instrument
    """The bands that have a map."""
    alms: Array
    """(set, band, E or B, alm), up to the working lmax."""
    noise: Array
    """(l, band): what the depths predict in them."""
    survey: Survey
    reading: Reading
    """With the frame, any common beam and the gaps as they were found."""
    names: list[list[str]]
    unobserved: Array | None
    """True where some band has no data, NESTED at Nside 256 in the maps' frame."""

    @property
    def frame(self) -> str:
        return str(self.reading.frame)


def band_harmonics(listing: Listing) -> BandHarmonics:
    """The maps are transformed with one in memory at a time, and share their gaps."""
    instrument, entries = listing.instrument, listing.entries
    reading = replace(listing.reading, frame=listing.reading.frame or "galactic")
    maps = [_read(entry, reading) for entry in tqdm(entries, "reading", unit="map", delay=3, leave=False)]
    if gaps := shared_gaps(maps, reading.frame):
        reading = replace(reading, blanks=(*reading.blanks, gaps))
        maps = [_read(e, reading) if reaches_into(m, gaps) else m for e, m in zip(entries, maps, strict=True)]

    lmax, common, count = reading.read_lmax, reading.common_fwhm_arcmin, len(instrument.bands)
    beams = np.array([e.band.window(lmax) if common is None else gaussian_beam(common, lmax) for e in entries])
    pixels = np.array(
        [pixel_window(e.header.nside, lmax) if reading.pixel_window else np.ones(lmax + 1) for e in entries]
    )
    alms, survey = purified(maps, beams * pixels, gaps, reading)
    alms = rotate_alm(alms, str(reading.frame), "galactic").reshape(-1, count, *alms.shape[1:])
    if not listing.reading.frame and (survey.missing.mean() > 0.02 or not _plane_on_equator(alms[0, -1])):
        raise InputError(
            f"{entries[-1].header.name}: has no COORDSYS and does not look like the Galactic sky; pass --frame"
        )
    noise = instrument.noise_power(reading.working_lmax) / pixels[:count, : reading.working_lmax + 1] ** 2
    names = np.reshape([entry.header.name for entry in entries], (-1, count)).tolist()
    return BandHarmonics(instrument, alms, noise.T, survey, reading, names, unobserved_pixels(maps))


def _read(entry: Entry, reading: Reading) -> BandMap:
    return read_band(as_map(entry.source), entry.band, reading)


def _plane_on_equator(alm: Array) -> bool:
    """Whether the polarized brightness is a disc about the poles of the frame."""
    grid = gauss_grid(64)
    brightness = np.hypot(*synthesize(scale(resize(alm, 63), fade(30, 63, 63)), grid, spin=2))
    inertia = np.einsum("yx,yxi,yxj->ij", brightness * grid.area, grid.directions, grid.directions)
    return bool(abs(np.linalg.eigh(inertia)[1][2, 0]) > np.cos(np.radians(30)))
