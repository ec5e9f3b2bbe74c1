"""Train the four generators of ForSE+, each on the output of the one before it, and keep each one's best overlap."""

import logging
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from polarsky import __version__
from polarsky.dust import measures
from polarsky.dust.coarse import CoarseDust
from polarsky.dust.forse.cascade import cut_large_scales, sub_patches
from polarsky.dust.forse.model import NAMES, ForseModel, generate
from polarsky.dust.forse.networks import MARGIN, Adversaries, adversarial_loss, min_max, network_input
from polarsky.dust.forse.patches import PIXEL, SIDE, sky_tiles
from polarsky.dust.reference import ReferenceSky, random_tiles
from polarsky.errors import InputError
from polarsky.learning.archive import prefixed
from polarsky.learning.devices import check_device
from polarsky.learning.training import Batch, Schedule, export_weights, train
from polarsky.seeds import stream
from polarsky.sphere.harmonics import Array
from polarsky.sphere.minkowski import overlap, range_functionals

_log = logging.getLogger(__name__)
_TARGETS, _LEAST_LATITUDE = 350, 10.0
_SUB_PATCHES, _BATCH = 696, 16
# A crop does not show its patch's extremes, so its targets are put in the range of tanh by their deviation.
_CROP_LEVEL, _CROP_SCALE = -0.4, 0.09


@dataclass(frozen=True)
class ForseSettings:
    """The paper's are a width of 64, a crop of 320, 400 rounds of 500 steps, a rate of 5e-5 and separate fields."""

    width: int = 8
    crop: int = 64
    rounds: int = 30
    """Each ends with a measurement of the overlap."""
    steps: int = 100
    scored: int = 58
    """The patches that the overlap is measured on."""
    learning_rate: float = 5e-4
    separate_fields: bool = False

    def __post_init__(self) -> None:
        if not (1 <= self.width <= 256 and 16 <= self.crop <= SIDE and self.crop % 4 == 0 and self.scored >= 2):
            raise InputError(
                f"the width is {self.width}, the crop {self.crop} and the scored patches {self.scored}; "
                f"give 1 to 256, a multiple of 4 from 16 to {SIDE}, and 2 or more"
            )


def train_forse(
    coarse: CoarseDust,
    reference: ReferenceSky,
    work: Path,
    settings: ForseSettings = ForseSettings(),
    seed: int = 1,
    device: str = "cpu",
) -> ForseModel:
    """`coarse` gives the inputs, and `reference` the targets. A run that was stopped goes on from `work`."""
    check_device(device)
    patches, overlaps = cut_large_scales(coarse, sky_tiles()), {}
    weights: dict[str, Array] = {}
    origin = {"input": coarse.source.name, **reference.description, **asdict(settings)}
    trainer = _Trainer(target_patches(reference, seed), work, settings, seed, device, origin)
    for stochastic in (True, False):
        for fields in ("Q", "U") if settings.separate_fields else ("QU",):
            large = [patch[field] for field in fields for patch in patches]
            torch.manual_seed(stream(seed, f"first weights {fields}", stochastic).integers(2**63))
            # The step to 3' looks like the step to 12', so it starts from those weights.
            pair = Adversaries(settings.width, settings.crop)
            for beam in (12, 3):
                name = f"{NAMES[stochastic, beam]}.{fields}"
                if beam == 12:
                    inputs = np.array([patch.image for patch in large])
                else:
                    to_12 = pair.generator.to(device).eval()
                    inputs = sub_patches(large, to_12, stochastic, _SUB_PATCHES, stream(seed, name))
                overlaps[name] = trainer.fit(name, pair, inputs, stochastic)
                weights |= prefixed(name, export_weights(pair.generator))
    return ForseModel(weights, {"polarsky": __version__, "seed": seed, **asdict(settings), "overlaps": overlaps})


def target_patches(reference: ReferenceSky, seed: int) -> Array:
    """I(12') / I(80'), away from the plane."""
    least = np.sin(np.radians(_LEAST_LATITUDE))
    tiles = random_tiles(reference, _TARGETS, PIXEL, SIDE, stream(seed, "targets"), lambda height: abs(height) > least)
    return measures.relative_patches(reference.through_beam(12, measures.LMAX)[None], "I", tiles)["I"]


class _Trainer:
    def __init__(
        self, targets: Array, work: Path, settings: ForseSettings, seed: int, device: str, origin: dict[str, Any]
    ) -> None:
        self._work, self._settings, self._seed, self._device, self._origin = work, settings, seed, device, origin
        self._real_curves = range_functionals(targets)
        standard = (targets - targets.mean(axis=(1, 2), keepdims=True)) / targets.std(axis=(1, 2), keepdims=True)
        if settings.crop == SIDE:
            self._targets = min_max(torch.from_numpy(targets)).numpy()
        else:
            self._targets = np.clip(_CROP_LEVEL + _CROP_SCALE * standard, -1, 1)

    def fit(self, name: str, pair: Adversaries, inputs: Array, stochastic: bool) -> list[float]:
        """Leaves the weights of the best mean overlap in `pair`, and returns that of each round."""
        settings = self._settings
        _log.info("training %s", name)
        scored = inputs[np.linspace(0, len(inputs) - 1, min(settings.scored, len(inputs))).astype(int)]

        def lack_of_overlap() -> float:
            made = generate(pair.generator.eval(), scored, stream(self._seed, "scoring") if stochastic else None)
            pair.train()
            return 1 - float(overlap(range_functionals(made), self._real_curves).mean())

        rows = np.arange(max(len(inputs), len(self._targets)))
        schedule = Schedule(
            epochs=settings.rounds,
            patience=settings.rounds,
            batch_size=_BATCH,
            learning_rate=settings.learning_rate,
            plateau=settings.rounds,
            epoch_share=settings.steps * _BATCH / len(rows),
            momentum=0.5,
        )
        examples = {
            "input": network_input(torch.from_numpy(inputs[rows % len(inputs)]), None).numpy(),
            "target": self._targets[rows % len(self._targets)],
        }
        crop, checkpoint = partial(_crop, settings.crop, stochastic), self._work / f"{name}.checkpoint"
        history = train(
            pair.train(),
            adversarial_loss,
            crop,
            examples,
            lack_of_overlap,
            schedule,
            self._seed,
            checkpoint,
            self._device,
            self._origin,
        )
        return [1 - value for value in history]


def _crop(side: int, stochastic: bool, batch: Batch) -> Batch:
    """Random squares. Noise is added only there; halving is what a second min-max of the whole patch comes to."""
    cropped = {}
    for name, size in (("input", side + 2 * MARGIN), ("target", side)):
        corners = torch.randint(SIDE - side + 1, (len(batch[name]), 2)).tolist()
        cropped[name] = torch.stack(
            [image[y:, x:][:size, :size] for image, (y, x) in zip(batch[name], corners, strict=True)]
        )
    if stochastic:
        cropped["input"] = (cropped["input"] + 2 * torch.rand_like(cropped["input"]) - 1) / 2
    return cropped
