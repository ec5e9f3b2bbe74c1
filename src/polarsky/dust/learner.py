"""Train the generator on patches: plain arrays in, weights out."""

import numpy as np
import torch
from torch import Tensor, nn

from polarsky.dust.generator import OctaveGenerator
from polarsky.dust.images import blurred, coarsened, refined, trimmed
from polarsky.dust.octaves import PIXEL_FILL, known_window
from polarsky.dust.statistics import FINE_BEAM, texture
from polarsky.learning.training import Batch

# A patch of the input has START_SIZE pixels of 60'. Three octaves, each trimmed of its edges, bring
# it to TARGET_SIZE pixels of 7.5'.
START_SIZE, TARGET_SIZE = 40, 144
_TRIMS = (8, 16, 24)
_GROUP_WEIGHTS = {"power": 2.0, "tails": 1.5, "minkowski": 1.5, "coherence": 1.5, "scattering": 1.5, "ridges": 2.5}
_PIXEL_WEIGHT, _PREDICTION_WEIGHT = 6.0, 3.0
# The pull of the running mean error, which settles the averages more finely than single patches can.
# Faint patches, bright ones and those from smaller scales each have their own.
_BIAS_WEIGHT, _BIAS_MEMORY = 4.0, 0.97
_BRIGHT = 0.4


class Learner(nn.Module):
    """The generator with the state of its loss."""

    spreads: Tensor
    weights: Tensor
    bias: Tensor

    def __init__(self, real_patches: Tensor) -> None:
        super().__init__()
        self.generator = OctaveGenerator()
        groups = texture(real_patches)
        spreads = torch.cat(list(groups.values()), dim=1).std(dim=0)
        weights = [torch.full(group.shape[1:], _GROUP_WEIGHTS[name] / group.shape[1]) for name, group in groups.items()]
        self.register_buffer("spreads", spreads + 1e-6)
        self.register_buffer("weights", torch.cat(weights))
        self.register_buffer("bias", torch.zeros(3, len(spreads)))

    def statistics(self, log_intensity: Tensor) -> Tensor:
        return torch.cat(list(texture(log_intensity).values()), dim=1) / self.spreads


def texture_score(learner: nn.Module, batch: Batch) -> Tensor:
    """The energy score of two draws against the real patch, which is least when they share its distribution.

    The last example is grown from four times smaller scales. No data reach the scales that it ends
    at, so it is asked only to look like the real patch does at its own: scale invariance.
    """
    assert isinstance(learner, Learner)
    with torch.no_grad():
        real = learner.statistics(batch["target"].float())
    parts = [(batch["start"][:-1], 0), (batch["deep_start"][-1:], 2)]
    made = torch.cat([grow_patch(learner.generator, start.repeat_interleave(2, 0), octave) for start, octave in parts])
    errors = learner.statistics(made).unflatten(0, (-1, 2)) - real[:, None]
    score = _energy(errors)
    if torch.is_grad_enabled():
        # A rare bright source must not drag every other patch's tails with it.
        typical = torch.tanh(errors).mean(dim=1)
        kinds = (batch["target"].mean(dim=(1, 2)) > _BRIGHT).long()
        kinds[-1] = 2
        score = score + _BIAS_WEIGHT * learner.bias[kinds] * typical
        for kind, error in zip(kinds, typical.detach(), strict=True):
            learner.bias[kind] = torch.lerp(error, learner.bias[kind], _BIAS_MEMORY)
    return (
        score.mean(dim=0) @ learner.weights
        + _PIXEL_WEIGHT * _pixel_score(made[:-2], batch["target"][:-1])
        + _PREDICTION_WEIGHT * _prediction_loss(learner.generator, batch["start"], batch["target"])
    )


def _prediction_loss(generator: OctaveGenerator, start: Tensor, target: Tensor) -> Tensor:
    """Of the predicted part, on the first two octaves of the real sky. Nothing else trains it."""

    def known_to(factor: int) -> Tensor:
        deviation = np.pi * FINE_BEAM / factor
        return coarsened(target, factor, lambda k: known_window(k, PIXEL_FILL) * np.exp((deviation * k) ** 2 / 2))

    first, second = known_to(4), known_to(2)
    errors = (
        generator.prediction_error(refined(start, _TRIMS[0]), first),
        generator.prediction_error(refined(first), second),
    )
    inner = (trimmed(error, 3 * error.shape[-1] // 4 // 2 * 2) for error in errors)
    return torch.stack([nn.functional.huber_loss(error, torch.zeros_like(error), delta=3.0) for error in inner]).sum()


def _pixel_score(made: Tensor, real: Tensor) -> Tensor:
    """The same score pixel by pixel, which puts ridges and sources where the input says that they are."""
    if not len(real):
        return real.sum()
    made_detail, real_detail = (trimmed(blurred(x, 1.0) - blurred(x, 3.0), TARGET_SIZE - 24) for x in (made, real))
    deviation = real_detail.std(dim=(1, 2), keepdim=True)
    return _energy((made_detail.unflatten(0, (-1, 2)) - real_detail[:, None]) / deviation[:, None]).mean()


def _energy(errors: Tensor) -> Tensor:
    """From the errors of two draws, along the second axis."""
    return errors.abs().sum(dim=1) - (errors[:, 0] - errors[:, 1]).abs()


def grow_patch(generator: OctaveGenerator, start: Tensor, first_octave: int) -> Tensor:
    """Log intensity three octaves on, through the fine beam."""
    known = start
    for step, trim in enumerate(_TRIMS):
        known = refined(known, trim)
        noise = torch.randn(len(known), 2, *known.shape[1:], device=known.device)
        predicted, random = generator(known.detach(), noise, first_octave + step, open_ended=step == len(_TRIMS) - 1)
        known = known + predicted + random
    level = known.detach().mean(dim=(1, 2), keepdim=True)
    return trimmed(blurred((known - level).exp(), FINE_BEAM).clamp(min=1e-4).log() + level, TARGET_SIZE)


def turn_patches(batch: Batch) -> Batch:
    """One of the eight symmetries of a square."""
    mirrors, transposed = [axis for axis in (1, 2) if torch.rand(()) < 0.5], torch.rand(()) < 0.5
    return {name: (patches.mT if transposed else patches).flip(mirrors) for name, patches in batch.items()}
