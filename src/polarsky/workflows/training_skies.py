"""Random skies seen by random instruments, taken through the costly first stage and kept on disk."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from polarsky.cleaning.channels import Channels, Recombination
from polarsky.cleaning.field_solver import FieldModel
from polarsky.cleaning.spectral_fields import FieldFit, choose_prior, fit_spectral_fields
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

_KIND, _VERSION = "a training sky", 1


@dataclass(frozen=True)
class TrainingSky:
    channels: Channels
    fit: FieldFit
    cmb_b: Array
    """The true B-modes in uK_CMB, as far as the gaps leave them."""


def training_sky(folder: Path, seed: int, purpose: str, index: int) -> TrainingSky:
    """The sky that (seed, purpose, index) names: read from `folder`, or made and left there."""
    path = folder / f"{purpose}-{seed}-{index:05d}.safetensors"
    if path.exists():
        arrays = read_archive(path, _KIND, _VERSION)[0]
        channels = Channels(**section("channels", arrays), survey=Survey(**section("survey", arrays)))
        return TrainingSky(channels, FieldFit(**section("fit", arrays)), arrays["cmb_b"])
    sky = _simulate(stream(seed, f"{purpose} sky", index))
    survey = (parts := vars(sky.channels).copy()).pop("survey")
    arrays = {**prefixed("channels", parts), **prefixed("fit", vars(sky.fit)), "cmb_b": sky.cmb_b}
    arrays |= prefixed("survey", {"missing": survey.missing, "variance": survey.variance, "probes": survey.probes})
    write_archive(path, _KIND, _VERSION, arrays, {}, overwrite=True)
    return sky


def _simulate(rng: np.random.Generator) -> TrainingSky:
    (instrument, survey), working = random_experiment(rng), Reading().working_lmax
    lmax = Reading().read_lmax if survey.missing.any() else working
    r = 0.0 if rng.random() < 0.25 else 10 ** rng.uniform(-3.5, -1.2)
    a_lens = 1.0 if rng.random() < 0.75 else rng.uniform(0.2, 1.2)
    cmb = random_alm(cmb_power(r, a_lens, lmax), rng)
    alms = cmb + random_galaxy(instrument.frequencies_ghz, lmax, rng) + _noise(instrument, survey, lmax, rng)
    if survey.missing.any():
        purifier, beams = Purifier(survey.missing[None], lmax), instrument.beams(lmax)
        alms = resize(purifier.deconvolve(scale(alms, beams[:, None]), beams), working)
        cmb = resize(purifier(cmb * [[0], [1]]), working)
        survey = Survey(survey.missing, survey.variance, resize(purifier.probes(), working))
    channels = Recombination.fit(alms, instrument, instrument.noise_power(working).T, survey)(alms)
    fields = FieldModel(channels)
    return TrainingSky(channels, fit_spectral_fields(fields, choose_prior(fields, rng)), cmb[1].astype(np.complex64))


def _noise(instrument: Instrument, survey: Survey, lmax: int, rng: np.random.Generator) -> Array:
    """With the beams divided out."""
    power = np.array([[band.noise_power(lmax)] * 2 for band in instrument.bands]) * (np.arange(lmax + 1) > 1)
    noise = random_alm(power, rng)
    if np.ptp(survey.variance):
        grid = gauss_grid(lmax + 21)
        maps = synthesize(noise.astype(np.complex64), grid, spin=2) * np.sqrt(survey.variance_on(grid))
        noise = analyze(maps, grid, lmax_of(noise), spin=2)
    return scale(noise, 1 / instrument.beams(lmax)[:, None])
