"""The Bayesian network, which revises the gains of the linear cleaner and says how far to trust the result."""

from functools import cache

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import interpolate, silu

from polarsky.cleaning.blend import FIELD_REGRESSORS, TRAINED_SCALES
from polarsky.cleaning.features import FEATURES, MASK, NOISE_SHARE, PAIRS, block_sums
from polarsky.learning.devices import check_device
from polarsky.learning.flipout import FlipoutConv, repeatable, without_spread
from polarsky.learning.training import Batch, import_weights
from polarsky.learning.unet import UNet, compressed
from polarsky.sphere.cells import CELLS
from polarsky.sphere.harmonics import Array

WIDTHS = (32, 32, 32)
# The loss gives every scale this many modes, so the few that r rests on count as much as all the rest.
_MODES_A_SCALE = 10_000
# Half of each change gains as much as the whole on fresh random Galaxies, and does a quarter of the harm on odd skies.
# The largest scale has the fewest modes to learn from, and gets less.
_TRUST, _TRUST_AT_LARGEST = 0.5, 0.15
# The noise is known, so the network's factor reaches only the rest of the error, and this share besides.
_OPEN_SHARE = 0.05


class GainNetwork(nn.Module):
    """One U-Net serves every scale, after layers through which each place sees the other scales and the whole mask."""

    def __init__(self) -> None:
        super().__init__()
        self.read = FlipoutConv(FEATURES, WIDTHS[0], size=1)
        self.across_scales = FlipoutConv(TRAINED_SCALES * WIDTHS[0], WIDTHS[0], size=1)
        self.whole_mask = nn.Sequential(
            FlipoutConv(WIDTHS[0], WIDTHS[0], size=1), nn.SiLU(), FlipoutConv(WIDTHS[0], WIDTHS[0], size=1, gain=0.5)
        )
        self.unet = UNet(WIDTHS, finest_size=1)
        self.write = FlipoutConv(WIDTHS[0], FIELD_REGRESSORS + 1, size=1, gain=0.02)

    def forward(self, features: Tensor) -> tuple[Tensor, Tensor]:
        """(example, scale, *blocks, feature) to the changes of gain and the log of the change of error power."""
        maps = self.read(compressed(features))
        maps = maps + self.across_scales(silu(maps[:, :TRAINED_SCALES]).movedim(1, -2).flatten(-2))[:, None]
        weights = (features[..., MASK] * features.new_tensor(block_sums(CELLS.area)) + 1e-6)[..., None]
        weights = weights / weights.sum((2, 3), keepdim=True)
        maps = maps + self.whole_mask((silu(maps) * weights).sum((2, 3), keepdim=True))
        # With an activation here, early steps can drive every unit into its dead range, and nothing is learnt.
        output = self.write(self.unet(maps))
        open_share = (1 + _OPEN_SHARE - features[..., NOISE_SHARE]).clamp(_OPEN_SHARE, 1)
        return 0.25 * output[..., :-1], torch.log1p(open_share * torch.expm1(5 * torch.tanh(output[..., -1] / 5)))


def negative_log_likelihood(network: nn.Module, batch: Batch) -> Tensor:
    """Of the true error, for one sky. The error is linear in the gains, so its moments are all that it takes."""
    features, targets = batch["features"].float(), batch["targets"].float()
    changes, log_power = network(features)
    first, second = (changes @ torch.eye(FIELD_REGRESSORS, device=changes.device)[:, side] for side in PAIRS)
    moments = features[..., : len(PAIRS[0])] * features.new_tensor(2 - (PAIRS[0] == PAIRS[1]))
    power = targets[..., -1] - 2 * (changes * targets[..., :-1]).sum(dim=-1) + (first * second * moments).sum(dim=-1)
    by_cell = (power * torch.exp(-log_power) + log_power) / 2
    return _MODES_A_SCALE * (by_cell * batch["weights"]).sum() / len(features)


def turn_sky(batch: Batch) -> Batch:
    """A random turn about the Galactic poles, and random mirrors. Products of two B-modes keep their sign."""
    mirrors = [axis for axis in (2, 3) if torch.rand(()) < 0.5]
    shift = int(torch.randint(batch["weights"].shape[3], ()))
    return {name: maps.flip(mirrors).roll(shift, 3) for name, maps in batch.items()}


@torch.no_grad()
def run_network(
    weights: dict[str, Array], features: Array, device: str, draws: int = 0, seed: int = 0
) -> tuple[Array, Array]:
    """Changes of gain and factors on the error power, for each of `draws` of the weights, or else for their mean."""
    with repeatable():
        import_weights(network := _network_on(device), weights if draws else without_spread(weights))
        torch.default_generator.manual_seed(seed)
        inputs = torch.from_numpy(features).to(device, torch.float32)[None]
        outputs, log_powers = zip(*(network(inputs) for _ in range(draws or 1)), strict=True)
        changes, factors = _on_cells(torch.cat(outputs).movedim(-1, 2)), np.exp(_on_cells(torch.cat(log_powers)))
    trust = np.where(np.arange(len(features)), _TRUST, _TRUST_AT_LARGEST).astype(np.float32)[:, None, None, None]
    return trust * changes, factors


@cache
def _network_on(device: str) -> GainNetwork:
    return GainNetwork().to(check_device(device))


def _on_cells(blocks: Tensor) -> Array:
    cells = interpolate(blocks.flatten(1, -3), scale_factor=2, mode="bilinear")
    return cells.unflatten(1, blocks.shape[1:-2]).cpu().numpy()
