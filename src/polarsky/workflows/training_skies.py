"""Random skies seen by random instruments, taken through the costly first stage and kept on disk."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from polarsky.cleaning.channels import WORKING_LMAX, Channels, split_bands
from polarsky.cleaning.spectral_fields import FieldFit, choose_prior, fit_spectral_fields
from polarsky.learning.archive import prefixed, read_archive, section, write_archive
from polarsky.seeds import stream
from polarsky.sky.cmb import cmb_power
from polarsky.sky.galaxy import random_galaxy
from polarsky.sky.instrument import PRESETS, Band, Instrument
from polarsky.sky.observing import observe_harmonics
from polarsky.sphere.harmonics import Array, random_alm

_KIND, _VERSION = "a training sky", 1


@dataclass(frozen=True)
class TrainingSky:
    channels: Channels
    fit: FieldFit
    cmb_b: Array
    """The true B-modes, in uK_CMB."""


def training_sky(folder: Path, seed: int, purpose: str, index: int) -> TrainingSky:
    """The sky that (seed, purpose, index) names: read from `folder`, or made and left there."""
    path = folder / f"{purpose}-{seed}-{index:05d}.safetensors"
    if path.exists():
        arrays = read_archive(path, _KIND, _VERSION)[0]
        return TrainingSky(Channels(**section("channels", arrays)), FieldFit(**section("fit", arrays)), arrays["cmb_b"])
    sky = _simulate(stream(seed, f"{purpose} sky", index))
    arrays = {**prefixed("channels", vars(sky.channels)), **prefixed("fit", vars(sky.fit)), "cmb_b": sky.cmb_b}
    write_archive(path, _KIND, _VERSION, arrays, {}, overwrite=True)
    return sky


def _simulate(rng: np.random.Generator) -> TrainingSky:
    instrument = _random_instrument(rng)
    r = 0.0 if rng.random() < 0.25 else 10 ** rng.uniform(-3.5, -1.2)
    a_lens = 1.0 if rng.random() < 0.75 else rng.uniform(0.2, 1.2)
    cmb = random_alm(cmb_power(r, a_lens, WORKING_LMAX), rng)
    sky = cmb + random_galaxy(instrument.frequencies_ghz, WORKING_LMAX, rng)
    channels = split_bands(observe_harmonics(sky, instrument, rng), instrument)
    return TrainingSky(
        channels, fit_spectral_fields(channels, choose_prior(channels, rng)), cmb[1].astype(np.complex64)
    )


def _random_instrument(rng: np.random.Generator) -> Instrument:
    """One of the presets, or a satellite with its own bands, beams and depths."""
    kind = rng.choice(["litebird-8", "litebird", "other"], p=[0.4, 0.25, 0.35])
    if kind != "other":
        return PRESETS[kind]
    count = int(rng.integers(6, 16))
    steps = np.linspace(np.log(rng.uniform(20, 60)), np.log(rng.uniform(270, 700)), count)
    ghz = np.exp(steps + rng.uniform(-0.3, 0.3, count) * (steps[1] - steps[0]))
    # Depths are best near 140 GHz and worsen to both sides, as they do in CMB units for any telescope.
    shape = 1 + (ghz / rng.uniform(50, 110)) ** -2 + (ghz / rng.uniform(180, 300)) ** 3.5
    depths = 10 ** rng.uniform(-0.1, 1.2) * shape * np.exp(0.25 * rng.standard_normal(count))
    fwhms = np.minimum(rng.uniform(8, 45) * (ghz / 100) ** -rng.uniform(0.4, 1), 100)
    return Instrument("random", tuple(Band(*band) for band in zip(ghz, fwhms, depths, strict=True)))
