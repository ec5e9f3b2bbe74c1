"""The main job: band maps in; a B map with errors, its spectrum and a posterior for r out."""

import logging
from collections.abc import Iterable, Sequence
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from polarsky import __version__
from polarsky.choices import CLEANING_METHODS, FRAMES
from polarsky.cleaning.channels import Recombination
from polarsky.cleaning.cleaners import DEFAULT_SKY_SHARES, automatic_masks, choose_steps, finish, is_small, solve_ilc
from polarsky.cleaning.field_model import FieldModel
from polarsky.cleaning.field_prior import learn_prior
from polarsky.cleaning.frozen import FrozenCleaning
from polarsky.cleaning.laws import check_bands, check_dust_traced
from polarsky.cleaning.model import CleanerModel, load_model
from polarsky.cleaning.noise_level import check_noise
from polarsky.cleaning.purepath.model import PurePathModel, load_purepath
from polarsky.cleaning.spectral_fields import fit_spectral_fields
from polarsky.errors import InputError
from polarsky.inference.bandpowers import band_edges
from polarsky.inference.measurement import measure
from polarsky.inference.posterior import LensingPrior
from polarsky.seeds import stream
from polarsky.sky.depths import Hits
from polarsky.sky.instrument import Instrument
from polarsky.sky.instrument_files import load_instrument
from polarsky.sphere.maps import Resolution
from polarsky.threads import serial_blas
from polarsky.workflows.band_reading import MapSource, Reading
from polarsky.workflows.clean_purepath import clean_with_purepath, paper_bands
from polarsky.workflows.data_set import DataSet, Mask, as_mask, gather
from polarsky.workflows.result import CleanResult

_log = logging.getLogger(__name__)
DEFAULT_LMAX, LARGEST_LMAX, LARGEST_LMIN, PATCH_LMIN = 128, 512, 80, 30
NSIDES = (64, 128, 256)
# Maps with less than this share of their stated noise, such as simulated signals, are unlike any that the network saw.
_NOISELESS = 0.25


def clean(
    maps: Iterable[MapSource] | None,
    instrument: str | Path | Instrument,
    mask: Mask | None = None,
    method: str = "bayes",
    *,
    hits: Hits | None = None,
    splits: Sequence[Iterable[MapSource]] = (),
    frame: str | None = None,
    unit: str | None = None,
    pixel_window: bool = True,
    common_fwhm_arcmin: float | None = None,
    lmin: int | None = None,
    lmax: int = DEFAULT_LMAX,
    nside: int | None = None,
    a_lens_prior: LensingPrior = LensingPrior(),  # noqa: B008
    weights: str | Path | None = None,
    seed: int = 0,
    device: str = "cpu",
) -> CleanResult:
    """Clean one Q/U map for each band of `instrument`, given in memory or as FITS files, in any order.

    `mask` is the sky to trust (an array is RING); without it, one is made from the data. `hits` says how the depth
    varies. Each of `splits` is a further list of maps; their differences give the noise, and without `maps` their
    mean is cleaned. `frame`, `unit` and `common_fwhm_arcmin` serve maps that do not state theirs. Set `pixel_window`
    to False for maps that were sampled at pixel centres. r is fitted from `lmin`, by default 2, or 30 on a patch.
    """
    for name, value, known in (("method", method, CLEANING_METHODS), ("frame", frame or FRAMES[0], FRAMES)):
        if value not in known:
            raise InputError(f"the {name} is {value!r}; give {', '.join(known)}")
    resolution, instrument = output_resolution(lmin, lmax, nside), load_instrument(instrument)
    check_bands(instrument)
    model = load_purepath(weights) if method == "purepath" else load_model(weights)
    if method == "purepath":
        paper_bands(instrument)
        if hits is not None or splits or (lmin, lmax, nside) != (None, DEFAULT_LMAX, None):
            raise InputError("purepath takes no hits, splits, multipoles or Nside; drop them, or use another method")
        if mask is not None:
            _log.warning("purepath works on the full sky, so the mask is not used")
        mask = None
    if device != "cpu":
        from polarsky.learning.devices import check_device

        check_device(device)
    mask = None if mask is None else as_mask(mask)
    reading = Reading(lmax, frame, None if unit is None else str(unit), pixel_window, common_fwhm_arcmin)
    with serial_blas():
        data = gather(maps, splits, instrument, mask, hits, reading)
        if isinstance(model, PurePathModel):
            result = clean_with_purepath(data.bands, a_lens_prior, model, seed, device)
        else:
            result = _clean_data(data, method, lmin, resolution, a_lens_prior, model, seed, device)
    # A result travels, so it holds no more of a path than tells the files apart.
    bands, names = data.bands, [["/".join(Path(name).parts[-2:]) for name in each] for each in data.bands.names]
    provenance = {
        "polarsky": __version__,
        "method": method,
        "spectral_fields": bool(result.frozen and result.frozen.fit),
        "seed": seed,
        "maps": names[0] if maps is not None else ["the mean of the splits"] * len(data.alms),
        "splits": names[len(names) - len(splits) :],
        "hits": None if hits is None else Path(hits).name if isinstance(hits, str | Path) else "given in memory",
        "frame": bands.frame,
        "unit": reading.unit,
        "pixel_window": pixel_window,
        "common_fwhm_arcmin": bands.reading.common_fwhm_arcmin,
        "multipoles": [int(result.spectrum.edges[0]), int(result.spectrum.edges[-1] - 1)],
        "mask": Path(mask.name).name if mask else "none" if method == "purepath" else "automatic",
        "instrument": bands.instrument.description,
        "a_lens_prior": asdict(a_lens_prior) if np.isfinite(a_lens_prior.deviation) else "flat",
        "weights": {key: value for key, value in model.about.items() if key != "validation"},
    }
    return replace(result, provenance=provenance)


def output_resolution(lmin: int | None, lmax: int, nside: int | None) -> Resolution:
    """The beam narrows as lmax grows, so that the cut at lmax rings no more."""
    if not (isinstance(lmax, int | np.integer) and DEFAULT_LMAX <= lmax <= LARGEST_LMAX):
        raise InputError(f"lmax is {lmax}; give a whole number from {DEFAULT_LMAX} to {LARGEST_LMAX}")
    if lmin is not None and not 2 <= lmin <= LARGEST_LMIN:
        raise InputError(f"lmin is {lmin}; give from 2 to {LARGEST_LMIN}")
    able = [candidate for candidate in NSIDES if 2 * candidate >= lmax]
    if nside not in (None, *able):
        raise InputError(f"Nside is {nside}; for l = {lmax} give {' or '.join(map(str, able))}")
    return Resolution(nside or able[0], lmax, round(70 * DEFAULT_LMAX / lmax, 1))


def _clean_data(
    data: DataSet,
    method: str,
    lmin: int | None,
    resolution: Resolution,
    prior: LensingPrior,
    model: CleanerModel,
    seed: int,
    device: str,
) -> CleanResult:
    bands, rng = data.bands, stream(seed, "clean")
    recombination = Recombination.fit(data.alms, bands.instrument, bands.noise, bands.survey)
    channels = recombination(data.alms)
    mask, spared_sky = automatic_masks(channels, *DEFAULT_SKY_SHARES) if data.mask is None else [data.mask] * 2
    (method, kind), field_prior, fit = choose_steps(channels, mask, method), None, None
    if method != "nilc":
        field_prior = learn_prior(fields := FieldModel(channels, spared_sky), rng)
        fit = fit_spectral_fields(fields, field_prior)
    noise_level, noisy_band = check_noise(channels, mask)
    if method == "bayes" and noise_level.value < _NOISELESS:
        method = "linear"
    cleaning = finish(solve_ilc(channels, fit, mask), method, kind, model, rng, device)
    frozen = FrozenCleaning(recombination, channels, spared_sky, field_prior, fit, cleaning.gains)
    nulls = None if data.nulls is None else np.array([frozen.noise(null) for null in data.nulls])
    edges = band_edges(lmin or (PATCH_LMIN if is_small(mask) else 2), resolution.lmax)
    found = measure(cleaning.estimate, mask, edges, model.calibration(method, kind), prior, nulls)
    checks = [noise_level, noisy_band, *found.checks, check_dust_traced(bands.instrument)]
    return CleanResult(
        cleaning,
        resolution,
        mask,
        bands.reading,
        found.spectrum,
        found.likelihood,
        found.posterior,
        checks,
        frozen,
        bands.unobserved,
    )
