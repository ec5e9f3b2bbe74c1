"""Gather what a user brings into one data set: the bands, their noise, any splits and the mask."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from polarsky.cleaning.laws import check_bands
from polarsky.cleaning.split_noise import measured_noise, measured_pattern, null_sets
from polarsky.errors import InputError
from polarsky.sky.depths import Hits, relative_variances, shared_variance, too_shallow
from polarsky.sky.instrument import Instrument
from polarsky.sky.observing import LARGEST_SPLIT_COUNT
from polarsky.sphere.fits import read_mask
from polarsky.sphere.harmonics import Array, smooth
from polarsky.sphere.maps import SkyMap, regrade, to_nested
from polarsky.sphere.masks import (
    FINE_NSIDE,
    MASK_GRID,
    coarsened,
    mask_values,
    resample,
    resample_mask,
    sky_fraction,
    source_holes,
    taper,
)
from polarsky.workflows.band_headers import list_maps
from polarsky.workflows.band_maps import BandHarmonics, band_harmonics
from polarsky.workflows.band_reading import MapSource, Reading

type Mask = SkyMap | Array | str | Path
SMALLEST_SKY_FRACTION = 0.01


@dataclass(frozen=True)
class DataSet:
    bands: BandHarmonics
    """With the noise as the hits or the splits show it."""
    alms: Array
    """(band, E or B, alm) of all the data."""
    nulls: Array | None
    """The same for each independent difference of the splits."""
    mask: Array | None
    """The user's, Galactic, and tapered at the edges of the data."""


def gather(
    maps: Iterable[MapSource] | None,
    splits: Sequence[Iterable[MapSource]],
    instrument: Instrument,
    mask: SkyMap | None,
    hits: Hits | None,
    reading: Reading,
) -> DataSet:
    if len(splits) == 1 or len(splits) > LARGEST_SPLIT_COUNT or (maps is None and not splits):
        raise InputError(
            f"{len(splits)} splits were given; give the maps, or from 2 to {LARGEST_SPLIT_COUNT} splits, or both"
        )
    listing = list_maps([*([] if maps is None else [maps]), *splits], instrument, reading)
    check_bands(instrument := listing.instrument)
    variances, frame = relative_variances(instrument.bands, hits), listing.reading.frame or "galactic"
    blanks, weights = (
        [too_shallow(variance) for variance in dict.fromkeys(variances) if variance],
        np.ones(MASK_GRID.size),
    )
    if mask is not None:
        closed, sources = _without_sources(mask)
        blanks, weights = [*blanks, sources], _galactic(closed, frame)
        _check_sky(weights, f"{mask.name} keeps")
    reading = replace(listing.reading, blanks=tuple(blank for blank in blanks if blank["BLANK"].any()))
    bands = band_harmonics(replace(listing, reading=reading))
    survey, noise, weights = bands.survey, bands.noise, weights * bands.survey.weights
    _check_sky(weights, f"{mask.name} and the maps share" if mask else "the maps cover")
    if uneven := any(variances):
        variance, factors = shared_variance(instrument.bands, variances, frame, weights)
        survey, noise = replace(survey, variance=variance), noise * factors
    nulls = null_sets(bands.alms[-len(splits) :]) if splits else None
    if nulls is not None:
        survey = survey if uneven else measured_pattern(nulls, noise, survey)
        noise = measured_noise(nulls, noise, survey, weights)
    alms = bands.alms.mean(axis=0) if maps is None else bands.alms[0]
    return DataSet(replace(bands, survey=survey, noise=noise), alms, nulls, None if mask is None else weights)


def as_mask(mask: Mask) -> SkyMap:
    if isinstance(mask, str | Path):
        return read_mask(mask)
    return mask if isinstance(mask, SkyMap) else SkyMap({"MASK": mask}, name="the mask")


def _without_sources(mask: SkyMap) -> tuple[SkyMap, SkyMap]:
    """The mask with its small holes closed, and those holes: a bright source must leave the bands to leave B."""
    coarse = resample_mask(replace(mask, frame=None), "galactic")
    values = resample(mask_values(mask), mask, None)
    binary = bool(np.isin(mask_values(mask), (0, 1)).all())
    masked, holes = values < (1 if binary else 1e-6), np.zeros(len(values), bool)
    open_sky = regrade(to_nested(smooth(coarse, MASK_GRID, 300) > 0.6), FINE_NSIDE)
    if (masked & open_sky).any():
        holes = source_holes(masked) & open_sky
    if binary:
        values = taper(1.0 * (coarsened(np.where(holes, 1, values)) > 0.999), fwhm_arcmin=240)
    closed = replace(mask, fields={"MASK": values}, nested=False) if binary else mask
    return closed, replace(mask, fields={"BLANK": holes}, nested=True)


def _galactic(mask: SkyMap, maps_frame: str) -> Array:
    weights = resample_mask(replace(mask, frame=mask.frame or maps_frame), "galactic")
    if mask.frame is None and maps_frame != "galactic":
        equator = np.abs(MASK_GRID.directions[:, 2]) < 0.1
        if resample_mask(mask, "galactic")[equator].mean() < weights[equator].mean() / 4 > 0.1:
            raise InputError(f"{mask.name}: has no COORDSYS and looks Galactic, unlike the maps; set its COORDSYS")
    return weights


def _check_sky(weights: Array, subject: str) -> None:
    if (fraction := sky_fraction(weights) if weights.max() > 0.05 else 0) < SMALLEST_SKY_FRACTION:
        raise InputError(
            f"{subject} {fraction:.1%} of the sky once tapered; "
            f"give {SMALLEST_SKY_FRACTION:.0%} or more, with 1 in a mask where the sky is to be used"
        )
