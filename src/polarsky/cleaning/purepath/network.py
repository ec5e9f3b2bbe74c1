"""The nested U-Nets and their loss. Images are (example, row, column, channel)."""

from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from polarsky.cleaning.purepath.regions import REGIONS
from polarsky.errors import InputError
from polarsky.learning.flipout import LearnedPriorConv, along_rows
from polarsky.learning.training import Batch
from polarsky.learning.unet import compressed, pooled

BANDS = 8
_RESIDUAL_BLOCKS, _DEEPEST = 3, 6
# The share of the loss that trains the deviation. The paper's loss gives it no gradient.
_LIKELIHOOD_WEIGHT = 0.1


@dataclass(frozen=True)
class Widths:
    encoder: int = 1
    """The features that each band's encoder adds at each resolution."""
    decoder: tuple[int, ...] = (8, 8, 12, 16)
    """From the finest resolution to the latent space."""

    def __post_init__(self) -> None:
        if not (1 <= self.encoder <= 256 and 2 <= len(self.decoder) <= _DEEPEST):
            raise InputError(f"the widths are {self}; give an encoder of 1 to 256, and 2 to {_DEEPEST} for the decoder")
        if not all(BANDS <= width <= 1024 for width in self.decoder):
            raise InputError(f"the decoder's widths are {self.decoder}; give each from {BANDS} to 1024")


class PurePath(nn.Module):
    """(example, band, region, row, column) in uK_CMB to the mean and log deviation of the normalised CMB."""

    band_units: Tensor
    whitening: Tensor

    def __init__(self, widths: Widths) -> None:
        super().__init__()
        self.regions = nn.ModuleList(_Region(widths) for _ in range(REGIONS))
        self.register_buffer("band_units", torch.ones(BANDS))
        self.register_buffer("whitening", torch.eye(BANDS))

    def forward(self, maps: Tensor) -> tuple[Tensor, Tensor]:
        outputs = []
        for network, region in zip(self.regions, maps.movedim(1, -1).unbind(1), strict=True):
            region = region.contiguous()
            outputs.append(network(compressed(region / self.band_units), region @ self.whitening.T))
        mean, log_deviation = torch.stack(outputs, dim=1).unbind(-1)
        return mean, log_deviation


def weighted_error(network: nn.Module, batch: Batch) -> Tensor:
    """The first term of the paper's Eq. 3, and the likelihood of its error under the stated deviation."""
    mean, log_deviation = network(batch["bands"])
    error = mean - batch["cmb"]
    surprise = (error.detach() * torch.exp(-log_deviation)) ** 2 / 2 + log_deviation
    return (batch["weight"] * error.abs().mean(dim=(1, 2, 3))).mean() + _LIKELIHOOD_WEIGHT * surprise.mean()


class _Region(nn.Module):
    """One encoder for each band, a joint latent space, and a decoder with ResNets on its skips."""

    def __init__(self, widths: Widths) -> None:
        super().__init__()
        carried = [BANDS * (1 + level * widths.encoder) for level in range(len(widths.decoder) + 1)]
        self.encoders = nn.ModuleList(_Layer(count, BANDS * widths.encoder, groups=BANDS) for count in carried[:-1])
        self.joins = nn.ModuleList(
            LearnedPriorConv(count, width, size=1, gain=0.1)
            for count, width in zip(carried[1:], widths.decoder, strict=True)
        )
        self.skips = nn.ModuleList(
            nn.Sequential(*(_Residual(width) for _ in range(_RESIDUAL_BLOCKS))) for width in widths.decoder[:-1]
        )
        self.latent = _Layer(widths.decoder[-1], widths.decoder[-1])
        self.decoders = nn.ModuleList(_Layer(fine + coarse, fine) for fine, coarse in pairwise(widths.decoder))
        self.output = LearnedPriorConv(2 * widths.decoder[0], 2, gain=0.1)

    def forward(self, bands: Tensor, whitened: Tensor) -> Tensor:
        joined = []
        for level, (encoder, join) in enumerate(zip(self.encoders, self.joins, strict=True)):
            if level:
                bands, whitened = pooled(bands), 1.4 * pooled(whitened)
            by_band = (maps.unflatten(-1, (BANDS, -1)) for maps in (bands, encoder(bands)))
            bands = torch.cat(list(by_band), dim=-1).flatten(-2)
            # Bands must cancel to a part in a thousand, which gradient descent finds in hours and this mix at once.
            features = join(bands)
            joined.append(features + functional.pad(compressed(whitened), (0, features.shape[-1] - BANDS)))
        maps = self.latent(joined.pop())
        for level in reversed(range(len(joined))):
            skip = self.skips[level](joined[level])
            maps = self.decoders[level](torch.cat([skip, _doubled(maps)], dim=-1))
        return self.output(torch.cat([skip, maps], dim=-1))


class _Layer(nn.Module):
    """Convolution, PReLU and layer norm. Each of the `groups` is a layer of its own."""

    def __init__(self, inputs: int, outputs: int, groups: int = 1, gain: float = 1.0) -> None:
        super().__init__()
        self.convolution = LearnedPriorConv(inputs, outputs, groups=groups)
        self.slopes, self.norm = nn.Parameter(torch.full((outputs,), 0.25)), nn.GroupNorm(groups, outputs)
        nn.init.constant_(self.norm.weight, gain)

    def forward(self, maps: Tensor) -> Tensor:
        maps = self.convolution(maps)
        maps = torch.lerp(maps.relu(), maps, along_rows(self.slopes, maps))  # Several times faster than nn.PReLU.
        return self.norm(maps.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)


class _Residual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(_Layer(width, width), _Layer(width, width, gain=0.1))

    def forward(self, maps: Tensor) -> Tensor:
        return maps + self.layers(maps)


def _doubled(maps: Tensor) -> Tensor:
    return functional.interpolate(maps.permute(0, 3, 1, 2), scale_factor=2, mode="bilinear").permute(0, 2, 3, 1)
