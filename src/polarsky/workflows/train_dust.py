"""Train the dust generator on any full-sky intensity map that is sharp enough."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from polarsky import __version__
from polarsky.dust.deblur import deblurred_log
from polarsky.dust.learner import START_SIZE, TARGET_SIZE, Learner, texture_score, turn_patches
from polarsky.dust.model import DustModel
from polarsky.dust.octaves import octave_pixel, trusted_top
from polarsky.dust.reference import ReferenceSky, random_tiles
from polarsky.errors import InputError
from polarsky.learning.devices import check_device
from polarsky.learning.training import Schedule, export_weights, train
from polarsky.seeds import stream
from polarsky.sphere.harmonics import Array, gauss_grid, synthesize
from polarsky.sphere.tiles import Tile

DUST_SCHEDULE = Schedule(epochs=12, patience=12, batch_size=4, learning_rate=8e-3)
_INPUT_FWHM, _TARGET_FWHM = 80.0, 12.0
_VALIDATION_SHARE = 0.1
# Searches for the CMB look away from the plane, so fewer of the patches are taken from it.
_PLANE_HEIGHT, _PLANE_SHARE = 0.35, 0.2


def train_dust(
    reference: ReferenceSky,
    checkpoint: Path,
    seed: int = 1,
    patches: int = 1200,
    schedule: Schedule = DUST_SCHEDULE,
    device: str = "cpu",
) -> DustModel:
    """A run that was stopped goes on from `checkpoint`."""
    check_device(device)
    if not 20 <= patches <= 20_000:
        raise InputError(f"{patches} patches were asked for; give from 20 to 20000")
    examples = _cut_examples(reference, patches, stream(seed, "patches"))
    held_out = int(_VALIDATION_SHARE * patches)
    validation, training = (
        {name: array[part] for name, array in examples.items()} for part in (slice(held_out), slice(held_out, None))
    )
    torch.manual_seed(stream(seed, "first weights").integers(2**63))
    learner = Learner(torch.from_numpy(training["target"][:: 1 + patches // 200]))
    origin = reference.description
    history = train(
        learner, texture_score, turn_patches, training, validation, schedule, seed, checkpoint, device, origin
    )
    about = {"polarsky": __version__, "seed": seed, "patches": patches, **asdict(schedule), "validation": history}
    return DustModel(export_weights(learner.generator), about)


def _cut_examples(reference: ReferenceSky, count: int, rng: np.random.Generator) -> dict[str, Array]:
    """In order of longitude, so that the first few are a part of the sky of their own."""
    top = trusted_top(_INPUT_FWHM)
    tiles = random_tiles(reference, count, octave_pixel(8 * top), TARGET_SIZE, rng, _keep_chance)
    tiles.sort(key=lambda tile: tile.longitude)
    grid = gauss_grid(3072)
    sharp = synthesize(reference.through_beam(_TARGET_FWHM, 2400), grid)
    level = np.quantile(sharp[::16, ::16], 0.5, weights=grid.area[::16, ::16], method="inverted_cdf")
    examples = {"target": np.log(np.maximum([tile.cut(sharp, grid) / level for tile in tqdm(tiles, "patches")], 0.01))}
    for name, fwhm in (("start", _INPUT_FWHM), ("deep_start", _INPUT_FWHM / 4)):
        top = trusted_top(fwhm)
        grid = gauss_grid(int(3 * top))
        known = synthesize(deblurred_log(reference.through_beam(fwhm, int(2 * top)) / level, fwhm, top), grid)
        views = (Tile(tile.colatitude, tile.longitude, octave_pixel(top), (START_SIZE, START_SIZE)) for tile in tiles)
        examples[name] = np.array([view.cut(known, grid) for view in views])
    return {name: array.astype(np.float32) for name, array in examples.items()}


def _keep_chance(height: float) -> float:
    return _PLANE_SHARE if abs(height) < _PLANE_HEIGHT else 1.0
