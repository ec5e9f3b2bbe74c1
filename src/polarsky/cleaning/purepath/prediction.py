"""The predictive distribution of the CMB: the paper's Eqs. 5-8."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from polarsky.cleaning.purepath.model import PurePathModel
from polarsky.cleaning.purepath.network import PurePath, Widths
from polarsky.cleaning.purepath.regions import LMAX, from_regions, to_regions, to_sphere
from polarsky.learning.flipout import repeatable
from polarsky.learning.training import import_weights
from polarsky.sphere.harmonics import Array, spectrum
from polarsky.sphere.maps import Resolution, SkyMap

_WEIGHT_SAMPLES, _MAPS_A_SAMPLE = 16, 4


@dataclass(frozen=True)
class Prediction:
    """(sample, region, row, column) in uK_CMB: the output's mean and deviation under each draw of the weights."""

    means: Array
    deviations: Array

    @cached_property
    def b_samples(self) -> Array:
        return from_regions(self.means)

    @property
    def b(self) -> Array:
        return self.b_samples.mean(axis=0)

    @property
    def e(self) -> Array:
        """The method makes no E-modes."""
        return np.zeros_like(self.b_samples[0])

    def draw_b(self, rng: np.random.Generator) -> Array:
        sample = rng.integers(len(self.means))
        # The true error has no modes beyond LMAX, so those below must carry all of its variance.
        boost = np.sqrt(self.means[0].size) / (LMAX + 1)
        return from_regions(rng.normal(self.means[sample], boost * self.deviations[sample]))

    def aleatoric_variance(self, directions: Array, resolution: Resolution) -> Array:
        variance = to_sphere(np.mean(self.deviations**2, axis=0))
        return variance[SkyMap({"B": variance}).pixels_at(directions)]

    @cached_property
    def power(self) -> Array:
        """The full-sky C_l of the mean, with the beam divided out."""
        return spectrum(self.b)

    def power_error(self, rng: np.random.Generator) -> Array:
        """The scatter of the spectra of maps drawn from the distribution."""
        white = rng.standard_normal((_MAPS_A_SAMPLE, *self.means.shape), np.float32)
        return spectrum(from_regions(self.means + self.deviations * white)).std(axis=(0, 1), ddof=1)


@torch.no_grad()
def predict(model: PurePathModel, bands: Array, rng: np.random.Generator, device: str = "cpu") -> Prediction:
    """From the (band, alm) B-modes in uK_CMB, with no beam."""
    maps, widths, (centre, unit) = (
        torch.from_numpy(to_regions(bands)),
        model.about["widths"],
        model.normalisation.tolist(),
    )
    with repeatable():
        network = PurePath(Widths(widths["encoder"], tuple(widths["decoder"])))
        import_weights(network, model.network)
        torch.default_generator.manual_seed(int(rng.integers(2**63)))
        mean, log_deviation = network.to(device)(maps.to(device).expand(_WEIGHT_SAMPLES, *maps.shape))
    return Prediction(centre + unit * mean.cpu().numpy(), unit * log_deviation.exp().cpu().numpy())
