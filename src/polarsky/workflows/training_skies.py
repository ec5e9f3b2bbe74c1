"""Random skies seen by random instruments, taken through the costly first stage and kept on disk."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from polarsky.cleaning.channels import Channels, Recombination
from polarsky.cleaning.cleaners import automatic_masks, regime, served_by
from polarsky.cleaning.field_model import FieldModel
from polarsky.cleaning.field_prior import learn_prior
from polarsky.cleaning.spectral_fields import FieldFit, fit_spectral_fields
from polarsky.dust.rescaled import with_filaments
from polarsky.learning.archive import prefixed, read_archive, section, write_archive
from polarsky.seeds import stream
from polarsky.sky.cmb import cmb_power
from polarsky.sky.galaxy import random_galaxy
from polarsky.sky.instrument import Instrument
from polarsky.sky.random_surveys import random_experiment
from polarsky.sphere.gaps import Purifier
from polarsky.sphere.harmonics import Array, analyze, gauss_grid, lmax_of, random_alm, resize, scale, synthesize
from polarsky.sphere.survey import Survey
from polarsky.workflows.band_reading import Reading

_KIND, _VERSION = "a training sky", 2
_FILAMENT_SHARE = 0.3


@dataclass(frozen=True)
class TrainingSky:
    channels: Channels
    mask: Array
    fit: FieldFit | None
    """None on a patch."""
    cmb_b: Array
    """The true B-modes in uK_CMB, as far as the gaps leave them."""


def training_sky(folder: Path, seed: int, purpose: str, index: int) -> TrainingSky:
    """The sky that (seed, purpose, index) names: read from `folder`, or made and left there with its traits."""
    path = folder / f"{purpose}-{seed}-{index:05d}.safetensors"
    if path.exists():
        arrays = read_archive(path, _KIND, _VERSION)[0]
        channels = Channels(**section("channels", arrays), survey=Survey(**section("survey", arrays)))
        fit = section("fit", arrays)
        return TrainingSky(channels, arrays["mask"], FieldFit(**fit) if fit else None, arrays["cmb_b"])
    sky, traits = _simulate(*(stream(seed, f"{purpose} {use}", index) for use in ("sky", "fields")))
    survey = (parts := vars(sky.channels).copy()).pop("survey")
    arrays = prefixed("channels", parts) | prefixed("fit", vars(sky.fit) if sky.fit else {})
    arrays |= prefixed("survey", {"missing": survey.missing, "variance": survey.variance, "probes": survey.probes})
    arrays |= {"mask": sky.mask, "cmb_b": sky.cmb_b}
    write_archive(path, _KIND, _VERSION, arrays, {"traits": sorted(traits)}, overwrite=True)
    return sky


def traits_of(path: Path) -> list[str]:
    """Those of a kept sky's Galaxy."""
    return list(read_archive(path, _KIND, _VERSION)[1]["traits"])


def _simulate(rng: np.random.Generator, of_fields: np.random.Generator) -> tuple[TrainingSky, set[str]]:
    (instrument, survey), working = random_experiment(rng), Reading().working_lmax
    lmax = Reading().read_lmax if survey.missing.any() else working
    r = 0.0 if rng.random() < 0.25 else 10 ** rng.uniform(-3.5, -1.2)
    a_lens = 1.0 if rng.random() < 0.75 else rng.uniform(0.2, 1.2)
    cmb, texture = random_alm(cmb_power(r, a_lens, lmax), rng), rng.random() < _FILAMENT_SHARE
    galaxy = random_galaxy(instrument.frequencies_ghz, lmax, rng, texture=with_filaments if texture else None)
    alms = cmb + galaxy.alms + _noise(instrument, survey, lmax, rng)
    if survey.missing.any():
        purifier, beams = Purifier(survey.missing[None], lmax), instrument.beams(lmax)
        alms = resize(purifier.deconvolve(scale(alms, beams[:, None]), beams), working)
        cmb = resize(purifier(cmb * [[0], [1]]), working)
        survey = Survey(survey.missing, survey.variance, resize(purifier.probes(), working))
    channels = Recombination.fit(alms, instrument, instrument.noise_power(working).T, survey)(alms)
    (mask,), fit = automatic_masks(channels, rng.triangular(0.35, 0.75, 0.97)), None
    if served_by("linear", regime(channels, mask)) != "nilc":
        fit = fit_spectral_fields(fields := FieldModel(channels, mask), learn_prior(fields, of_fields))
    return TrainingSky(channels, mask, fit, cmb[1].astype(np.complex64)), galaxy.traits


def _noise(instrument: Instrument, survey: Survey, lmax: int, rng: np.random.Generator) -> Array:
    """With the beams divided out."""
    power = np.array([[band.noise_power(lmax)] * 2 for band in instrument.bands]) * (np.arange(lmax + 1) > 1)
    noise = random_alm(power, rng)
    if np.ptp(survey.variance):
        grid = gauss_grid(lmax + 21)
        maps = synthesize(noise.astype(np.complex64), grid, spin=2) * np.sqrt(survey.variance_on(grid))
        noise = analyze(maps, grid, lmax_of(noise), spin=2)
    return scale(noise, 1 / instrument.beams(lmax)[:, None])
