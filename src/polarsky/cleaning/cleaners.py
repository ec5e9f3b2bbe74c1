"""The three methods, from one sky's channels to a cleaned sky with its errors."""

from dataclasses import dataclass

import numpy as np

from polarsky.cleaning.blend import NEEDLETS, Blend, make_blend
from polarsky.cleaning.channels import OUTPUT_LMAX, Channels, foreground_risk
from polarsky.cleaning.error_model import error_power, error_tracers
from polarsky.cleaning.features import gain_unit, network_features
from polarsky.cleaning.ilc import AFTER_FIELDS, NILC, Ilc, ilc_gains
from polarsky.cleaning.model import CleanerModel
from polarsky.cleaning.spectral_fields import FieldFit
from polarsky.inference.estimate import Estimate
from polarsky.sphere.harmonics import Array
from polarsky.sphere.maps import Resolution
from polarsky.sphere.masks import MASK_GRID, faintest_sky, power_weights

DEFAULT_SKY_SHARE = 0.72
_WEIGHT_SAMPLES = 16
# The fitted gains pass some noise of their own, so no error is ever put down to the instrument alone.
_LEAST_RESIDUAL = 0.02


@dataclass(frozen=True)
class Cleaning:
    estimate: Estimate
    b_samples: Array
    """(sample, alm): the cleaned B-modes under each draw of the network's weights. Without a network, just one."""
    gains: Array
    """Their mean over those draws."""
    resolution: Resolution = Resolution(64, OUTPUT_LMAX, 70.0)  # noqa: RUF009

    @property
    def e(self) -> Array:
        return self.estimate.e

    def draw_b(self, rng: np.random.Generator) -> Array:
        return rng.choice(self.b_samples) + self.estimate.draw_error(rng)

    def aleatoric_variance(self, directions: Array) -> Array:
        return self.estimate.pixel_variance(self.resolution.beam, directions)


def automatic_mask(channels: Channels, share: float = DEFAULT_SKY_SHARE) -> Array:
    """The part of the sky where changes of the foregrounds' laws can do least harm."""
    risk = foreground_risk(channels, MASK_GRID)
    return faintest_sky(risk + 0.1 * np.median(risk) + 1e-30, share)


def solve_ilc(channels: Channels, fit: FieldFit | None, mask: Array) -> Ilc:
    """The ILC after the spectral fields if they are given, else of the bands alone."""
    blend, mask_weights = make_blend(channels, fit), power_weights(mask)
    return Ilc(blend, ilc_gains(blend, mask_weights, NILC if fit is None else AFTER_FIELDS), mask_weights)


def finish(ilc: Ilc, method: str, model: CleanerModel, rng: np.random.Generator) -> Cleaning:
    """Give the ILC its errors and, for bayes, let the network revise both."""
    error = ilc_error(ilc, method, model)
    if method != "bayes":
        return _cleaning(ilc.blend, ilc.gains[None], error)
    from polarsky.cleaning.network import sample_network  # PyTorch takes a second or two to import.

    features = network_features(ilc, error)
    changes, factors = sample_network(model.network, features, _WEIGHT_SAMPLES, int(rng.integers(2**63)))
    # PUREPath-B's Eqs. 5-8: the map and its aleatoric variance are means over the draws of the weights.
    return _cleaning(ilc.blend, ilc.gains + changes * gain_unit(ilc.blend, error), error * factors.mean(axis=0))


def ilc_error(ilc: Ilc, method: str, model: CleanerModel) -> Array:
    return error_power(model.error_models["nilc" if method == "nilc" else "linear"], error_tracers(ilc))


def _cleaning(blend: Blend, gain_samples: Array, error: Array) -> Cleaning:
    gains, b_samples = gain_samples.mean(axis=0), blend.cleaned_b(gain_samples)
    noise = np.minimum(blend.noise_power(gains), (1 - _LEAST_RESIDUAL) * error)
    estimate = Estimate(blend.cleaned_e(gains), b_samples.mean(axis=0), noise, error - noise, NEEDLETS, blend.unit_uk)
    return Cleaning(estimate, b_samples, gains)
