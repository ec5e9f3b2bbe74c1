"""A Flipout U-Net with residual blocks on its skips, for maps of (example, ..., latitude, longitude, channel)."""

from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, silu

from polarsky.learning.flipout import FlipoutConv


class UNet(nn.Module):
    """Keeps the shape of its input, which has widths[0] channels. Each further width halves the resolution."""

    def __init__(self, widths: tuple[int, ...], finest_size: int = 3) -> None:
        super().__init__()
        self.skip = FlipoutConv(widths[0], widths[0], finest_size, gain=0.5)
        self.deeper = _Descent(widths) if len(widths) > 1 else None

    def forward(self, maps: Tensor) -> Tensor:
        skipped = maps + self.skip(silu(maps))
        if self.deeper is None:
            return skipped
        return (_blocks(skipped) + self.deeper(maps)[..., None, :, None, :]).reshape(maps.shape)


class _Descent(nn.Module):
    def __init__(self, widths: tuple[int, ...]) -> None:
        super().__init__()
        self.encode = FlipoutConv(widths[0], widths[1])
        self.inner = UNet(widths[1:])
        self.decode = FlipoutConv(widths[1], widths[0], gain=0.5)

    def forward(self, maps: Tensor) -> Tensor:
        return self.decode(silu(self.inner(self.encode(pooled(maps)))))


def pooled(maps: Tensor) -> Tensor:
    """Halve the resolution by averaging."""
    images = avg_pool2d(maps.flatten(end_dim=-4).permute(0, 3, 1, 2), 2)
    return images.permute(0, 2, 3, 1).unflatten(0, maps.shape[:-3])


def compressed(maps: Tensor) -> Tensor:
    """Leaves the faint sky as it is, and keeps the Galactic plane from swamping a network."""
    return maps * (1 + maps * maps / 16).rsqrt()


def _blocks(maps: Tensor) -> Tensor:
    """Give the two pixels of each coarser latitude and longitude an axis of their own."""
    return maps.unflatten(-2, (-1, 2)).unflatten(-4, (-1, 2))
