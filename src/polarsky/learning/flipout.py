"""Flipout (Wen et al. 2018): a Gaussian posterior over weights, sampled anew for each example at little cost."""

import math

import torch
from torch import Tensor, nn
from torch.nn import functional

# The posterior starts at this share of the prior's width, so that early gradients are not drowned.
_FIRST_WIDTH = 0.05


class FlipoutConv(nn.Module):
    """A convolution of (example, ..., latitude, longitude, channel), periodic in longitude.

    The prior on each weight is a Gaussian of zero mean and variance 2 / fan-in. Biases are plain numbers.
    """

    def __init__(self, inputs: int, outputs: int, size: int = 3, gain: float = 1.0) -> None:
        super().__init__()
        self.prior_deviation = math.sqrt(2 / (inputs * size**2))
        shape = (outputs, inputs, size, size)
        self.mean = nn.Parameter(torch.randn(shape) * self.prior_deviation * gain)
        self.log_deviation = nn.Parameter(torch.full(shape, math.log(_FIRST_WIDTH * self.prior_deviation * gain)))
        self.bias = nn.Parameter(torch.zeros(outputs))

    def forward(self, maps: Tensor) -> Tensor:
        if margin := self.mean.shape[-1] // 2:
            maps = torch.cat([maps[..., -margin:, :], maps, maps[..., :margin, :]], dim=-2)
        shared = self.log_deviation.exp() * torch.randn_like(self.mean)
        perturbation = _convolve(maps * _signs(maps), shared, None)
        return torch.addcmul(_convolve(maps, self.mean, self.bias), perturbation, _signs(perturbation))

    def divergence(self) -> Tensor:
        """KL(posterior, prior)."""
        log_ratio = self.log_deviation - math.log(self.prior_deviation)
        return (((2 * log_ratio).exp() + (self.mean / self.prior_deviation) ** 2 - 1) / 2 - log_ratio).sum()


def divergence(network: nn.Module) -> Tensor:
    layers = (layer for layer in network.modules() if isinstance(layer, FlipoutConv))
    return sum((layer.divergence() for layer in layers), torch.zeros(()))


def _signs(maps: Tensor) -> Tensor:
    """One sign for each example and channel. A sign for each pixel would not be a sample of weights."""
    shape = (len(maps), *[1] * (maps.ndim - 2), maps.shape[-1])
    return 2 * torch.randint(2, shape, dtype=maps.dtype, device=maps.device) - 1


def _convolve(maps: Tensor, weights: Tensor, bias: Tensor | None) -> Tensor:
    images = maps.flatten(end_dim=-4).permute(0, 3, 1, 2)
    result = functional.conv2d(images, weights, bias, padding=(weights.shape[-1] // 2, 0))
    return result.permute(0, 2, 3, 1).unflatten(0, maps.shape[:-3])
