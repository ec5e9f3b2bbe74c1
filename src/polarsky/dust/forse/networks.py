"""The DCGAN and its loss. Images are (batch, rows, columns). The paper's `width` is 64."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn.functional import pad, softplus

from polarsky.dust.images import trimmed
from polarsky.learning.training import Batch

# Inputs are mirrored this far beyond their edges, so that a crop and a whole patch are treated alike.
MARGIN = 8


class Generator(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            *_encoder(width),
            nn.Upsample(scale_factor=2),
            _layer(4 * width, 2 * width),
            nn.Upsample(scale_factor=2),
            _layer(2 * width, width),
            nn.Conv2d(width, 1, 5, padding=2),
            nn.Tanh(),
        ).to(memory_format=torch.channels_last)  # type: ignore[call-overload, unused-ignore]

    def forward(self, images: Tensor) -> Tensor:
        """From what `network_input` returns, or a crop of it."""
        return trimmed(self.layers(images[:, None])[:, 0], images.shape[-1] - 2 * MARGIN)


class Adversaries(nn.Module):
    """The generator, and a discriminator of squares with `side` pixels that does not see the input."""

    def __init__(self, width: int, side: int) -> None:
        super().__init__()
        self.generator = Generator(width)
        self.discriminator = nn.Sequential(
            *_encoder(width), nn.Flatten(), nn.Dropout(0.25), nn.Linear(4 * width * (side // 4) ** 2, 1)
        ).to(memory_format=torch.channels_last)  # type: ignore[call-overload, unused-ignore]


def adversarial_loss(pair: nn.Module, batch: Batch) -> Tensor:
    """Both cross-entropies. Each reaches only its own network, so one optimiser serves the two."""
    assert isinstance(pair, Adversaries)
    made, judge = pair.generator(batch["input"])[:, None], pair.discriminator
    half = (len(made) + 1) // 2
    judging = softplus(-judge(batch["target"][:half, None])).mean() + softplus(judge(made[:half].detach())).mean()
    fixed = {name: parameter.detach() for name, parameter in judge.named_parameters()}
    return judging + softplus(-functional_call(judge, fixed, made)).mean()


def network_input(patches: Tensor, rng: np.random.Generator | None) -> Tensor:
    """Scale to [-1, 1]. With `rng`, add noise that is uniform on that range, and scale again."""
    images = pad(min_max(patches), (MARGIN,) * 4, "reflect")
    return images if rng is None else min_max(images + torch.from_numpy(2 * rng.random(images.shape, np.float32) - 1))


def min_max(patches: Tensor) -> Tensor:
    low, high = patches.amin(dim=(-2, -1), keepdim=True), patches.amax(dim=(-2, -1), keepdim=True)
    return 2 * (patches - low) / (high - low).clamp(min=1e-30) - 1


def _encoder(width: int) -> list[nn.Module]:
    return [_layer(1, width), _layer(width, 2 * width, stride=2), _layer(2 * width, 4 * width, stride=2)]


def _layer(inputs: int, outputs: int, stride: int = 1) -> nn.Module:
    return nn.Sequential(nn.Conv2d(inputs, outputs, 5, stride, 2), nn.LeakyReLU(0.2, True), nn.BatchNorm2d(outputs))
