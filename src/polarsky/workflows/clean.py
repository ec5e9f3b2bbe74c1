"""The main job: band maps in; a B map with errors, its spectrum and a posterior for r out."""

import logging
from collections.abc import Iterable
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from polarsky import __version__
from polarsky.choices import CLEANING_METHODS, FRAMES
from polarsky.cleaning.channels import check_bands, fit_laws, quietest_noise, recombine
from polarsky.cleaning.cleaners import automatic_mask, finish, solve_ilc
from polarsky.cleaning.frozen import FrozenCleaning
from polarsky.cleaning.model import CleanerModel, load_model
from polarsky.cleaning.purepath.model import PurePathModel, load_purepath
from polarsky.cleaning.spectral_fields import choose_prior, fit_spectral_fields
from polarsky.errors import InputError
from polarsky.inference.checks import check_noise_level
from polarsky.inference.measurement import measure
from polarsky.inference.posterior import LensingPrior
from polarsky.seeds import stream
from polarsky.sky.instrument import Instrument, load_instrument
from polarsky.sphere.fits import read_mask
from polarsky.sphere.harmonics import Array
from polarsky.sphere.maps import SkyMap
from polarsky.sphere.masks import mask_values, resample_mask, sky_fraction, taper
from polarsky.workflows.band_maps import BandHarmonics, band_harmonics
from polarsky.workflows.clean_purepath import clean_with_purepath, paper_bands
from polarsky.workflows.result import CleanResult

_log = logging.getLogger(__name__)
SMALLEST_SKY_FRACTION = 0.2


def clean(
    maps: Iterable[SkyMap | str | Path],
    instrument: str | Path | Instrument,
    mask: SkyMap | Array | str | Path | None = None,
    method: str = "bayes",
    *,
    frame: str | None = None,
    unit: str | None = None,
    pixel_window: bool = True,
    a_lens_prior: LensingPrior = LensingPrior(),  # noqa: B008
    weights: str | Path | None = None,
    seed: int = 0,
) -> CleanResult:
    """Clean one full-sky Q/U map for each band of `instrument`, given in memory or as FITS files, in any order.

    `mask` is the sky to trust (an array is RING); without it, one is made from the data. `frame` and `unit` serve maps
    that do not state theirs. Set `pixel_window` to False for maps that were sampled at pixel centres.
    """
    for name, value, known in (("method", method, CLEANING_METHODS), ("frame", frame or FRAMES[0], FRAMES)):
        if value not in known:
            raise InputError(f"the {name} is {value!r}; give {', '.join(known)}")
    instrument = load_instrument(instrument)
    check_bands(instrument)
    model = load_purepath(weights) if method == "purepath" else load_model(weights)
    if method == "purepath":
        paper_bands(instrument)
        if mask is not None:
            _log.warning("purepath works on the full sky, so the mask is not used")
        mask = None
    mask = read_mask(mask) if isinstance(mask, str | Path) else mask
    mask = mask if mask is None or isinstance(mask, SkyMap) else SkyMap({"MASK": mask}, name="the mask")
    unit = None if unit is None else str(unit)
    bands = band_harmonics(maps, instrument, frame, unit, pixel_window)
    provenance = {
        "polarsky": __version__,
        "method": method,
        "seed": seed,
        "maps": bands.names,
        "frame": bands.frame,
        "unit": unit,
        "pixel_window": pixel_window,
        "mask": mask.name if mask else "none" if method == "purepath" else "automatic",
        "instrument": asdict(instrument),
        "a_lens_prior": asdict(a_lens_prior) if np.isfinite(a_lens_prior.deviation) else "flat",
        "weights": {key: value for key, value in model.about.items() if key != "validation"},
    }
    galactic_mask = None if mask is None else _galactic_mask(mask, bands.frame)
    if isinstance(model, PurePathModel):
        return replace(clean_with_purepath(bands, instrument, a_lens_prior, model, seed), provenance=provenance)
    # The matrices are small, and threads that wait for them only slow the transforms.
    with threadpool_limits(1, "blas"):
        result = _clean_harmonics(bands, instrument, galactic_mask, method, a_lens_prior, model, seed)
    return replace(result, provenance=provenance)


def _clean_harmonics(
    bands: BandHarmonics,
    instrument: Instrument,
    mask: Array | None,
    method: str,
    prior: LensingPrior,
    model: CleanerModel,
    seed: int,
) -> CleanResult:
    laws, noise = fit_laws(bands.alms, instrument, bands.pixel_windows)
    channels = recombine(bands.alms, laws, noise)
    mask = automatic_mask(channels) if mask is None else mask
    rng = stream(seed, "clean")
    field_prior = None if method == "nilc" else choose_prior(channels, rng)
    fit = fit_spectral_fields(channels, field_prior) if field_prior else None
    cleaning = finish(solve_ilc(channels, fit, mask), method, model, rng)
    found = measure(cleaning.estimate, mask, model.calibrations[method], prior)
    checks = [check_noise_level(quietest_noise(channels)), *found.checks]
    frozen = FrozenCleaning(instrument, laws, noise, channels.templates, field_prior, cleaning.gains)
    return CleanResult(cleaning, mask, bands.frame, found.spectrum, found.likelihood, found.posterior, checks, frozen)


def _galactic_mask(mask: SkyMap, maps_frame: str) -> Array:
    weights = resample_mask(replace(mask, frame=mask.frame or maps_frame), "galactic")
    if np.isin(mask_values(mask), (0, 1)).all():
        weights = taper(1.0 * (weights > 0.999), fwhm_arcmin=240)
    if (fraction := sky_fraction(weights) if weights.any() else 0) < SMALLEST_SKY_FRACTION:
        raise InputError(
            f"{mask.name}: keeps {fraction:.0%} of the sky; "
            f"give a mask that keeps {SMALLEST_SKY_FRACTION:.0%} or more, with 1 where the sky is to be used"
        )
    return weights
