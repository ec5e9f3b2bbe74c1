"""Flipout (Wen et al. 2018): a Gaussian posterior over weights, sampled anew for each example at little cost."""

import math
import threading
from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn
from torch.nn import functional

from polarsky.learning.devices import full_precision
from polarsky.sphere.harmonics import Array

# The posterior starts at this share of the prior's width, so that early gradients are not drowned.
_FIRST_WIDTH = 0.05
# The seed belongs to the process, so its threads take turns.
_DRAWING = threading.RLock()


class FlipoutConv(nn.Module):
    """A convolution of (example, ..., row, column, channel). If `periodic`, the columns go round the sky.

    The prior on each weight is a Gaussian of zero mean and variance 2 / fan-in. Biases are plain numbers.
    """

    def __init__(
        self, inputs: int, outputs: int, size: int = 3, gain: float = 1.0, groups: int = 1, periodic: bool = True
    ) -> None:
        super().__init__()
        self.groups, self.periodic = groups, periodic
        self.prior_deviation = math.sqrt(2 * groups / (inputs * size**2))
        shape = (outputs, inputs // groups, size, size)
        self.mean = nn.Parameter(torch.randn(shape) * self.prior_deviation * gain)
        self.log_deviation = nn.Parameter(torch.full(shape, math.log(_FIRST_WIDTH * self.prior_deviation * gain)))
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, maps: Tensor) -> Tensor:
        if self.periodic and (margin := self.mean.shape[-1] // 2):
            maps = torch.cat([maps[..., -margin:, :], maps, maps[..., :margin, :]], dim=-2)
        shared = self.log_deviation.exp() * torch.randn_like(self.mean, device=_drawn_on(maps)).to(maps.device)
        if len(maps) == 1:  # One example needs no signs to give it weights of its own.
            return self._convolve(maps, self.mean + shared, self.bias)
        perturbation = self._convolve(maps * _signs(maps), shared, None)
        return torch.addcmul(self._convolve(maps, self.mean, self.bias), perturbation, _signs(perturbation))

    def divergence(self) -> Tensor:
        """KL(posterior, prior)."""
        centre, deviation = self._prior()
        log_ratio = self.log_deviation - deviation.log()
        return (((2 * log_ratio).exp() + ((self.mean - centre) / deviation) ** 2 - 1) / 2 - log_ratio).sum()

    def _prior(self) -> tuple[Tensor, Tensor]:
        return self.mean.new_zeros(()), self.mean.new_tensor(self.prior_deviation)

    def _convolve(self, maps: Tensor, weights: Tensor, bias: Tensor | None) -> Tensor:
        images, margin = maps.flatten(end_dim=-4).permute(0, 3, 1, 2), weights.shape[-1] // 2
        padding = margin, 0 if self.periodic else margin
        result = functional.conv2d(images, weights, bias, padding=padding, groups=self.groups)
        return result.permute(0, 2, 3, 1).unflatten(0, maps.shape[:-3])


class LearnedPriorConv(FlipoutConv):
    """For flat images. The prior's mean and deviation, one of each for the layer, are learnt with the weights."""

    def __init__(self, inputs: int, outputs: int, size: int = 3, gain: float = 1.0, groups: int = 1) -> None:
        super().__init__(inputs, outputs, size, gain, groups, periodic=False)
        self.prior_mean = nn.Parameter(torch.zeros(()))
        self.prior_log_deviation = nn.Parameter(torch.tensor(math.log(self.prior_deviation)))

    def _prior(self) -> tuple[Tensor, Tensor]:
        return self.prior_mean, self.prior_log_deviation.exp()


@contextmanager
def repeatable() -> Iterator[None]:
    """For drawing weights: the caller's random state is kept, and one thread keeps the rounding the same anywhere."""
    with _DRAWING, torch.random.fork_rng(devices=[]), full_precision():
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(threads)


def without_spread(weights: dict[str, Array]) -> dict[str, Array]:
    """Exported weights whose every draw is their mean."""
    return {name: array - math.inf if name.endswith(".log_deviation") else array for name, array in weights.items()}


def divergence(network: nn.Module) -> Tensor:
    layers = (layer for layer in network.modules() if isinstance(layer, FlipoutConv))
    return sum((layer.divergence() for layer in layers), torch.zeros(()))


def _drawn_on(maps: Tensor) -> torch.device:
    """Outside training the CPU draws, so that a seed gives one result on every device."""
    return maps.device if torch.is_grad_enabled() else torch.device("cpu")


def _signs(maps: Tensor) -> Tensor:
    """One sign for each example and channel. A sign for each pixel would not be a sample of weights."""
    shape = (len(maps), *[1] * (maps.ndim - 2), maps.shape[-1])
    signs = 2 * torch.randint(2, shape, dtype=maps.dtype, device=_drawn_on(maps)).to(maps.device) - 1
    return along_rows(signs, maps)


def along_rows(by_channel: Tensor, maps: Tensor) -> Tensor:
    """Repeat over the columns of `maps`. A product with it is vectorised, as one with a few channels is not."""
    return by_channel.expand(*by_channel.shape[:-2], *maps.shape[-2:]).contiguous()
