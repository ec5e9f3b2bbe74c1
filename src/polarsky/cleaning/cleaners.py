"""The three methods, from one sky's channels to a cleaned sky with its errors."""

from dataclasses import dataclass

import numpy as np

from polarsky.cleaning.blend import Blend, make_blend
from polarsky.cleaning.channels import Channels, foreground_risk
from polarsky.cleaning.error_model import error_power
from polarsky.cleaning.features import gain_unit, network_features
from polarsky.cleaning.ilc import AFTER_FIELDS, NILC, Ilc, fit_ilc
from polarsky.cleaning.model import CleanerModel
from polarsky.cleaning.spectral_fields import FieldFit
from polarsky.inference.estimate import Estimate
from polarsky.sphere.harmonics import Array
from polarsky.sphere.maps import Resolution
from polarsky.sphere.masks import MASK_GRID, faintest_sky, power_weights, sky_fraction

DEFAULT_SKY_SHARE = 0.72
REGIMES = ("wide", "few_bands", "patch")
# A smaller mask has too few of the largest modes for them to be of use.
PATCH_SKY_FRACTION = 0.2
_WEIGHT_SAMPLES = 16
# The fitted gains pass some noise of their own, so no error is ever put down to the instrument alone.
_LEAST_RESIDUAL = 0.005


@dataclass(frozen=True)
class Cleaning:
    estimate: Estimate
    b_samples: Array
    """(sample, alm): the cleaned B-modes under each draw of the network's weights. Without a network, just one."""
    gains: Array
    """Their mean over those draws."""

    @property
    def e(self) -> Array:
        return self.estimate.e

    def draw_b(self, rng: np.random.Generator) -> Array:
        return rng.choice(self.b_samples) + self.estimate.draw_error(rng)

    def aleatoric_variance(self, directions: Array, resolution: Resolution) -> Array:
        return self.estimate.pixel_variance(resolution, directions)


def automatic_mask(channels: Channels, share: float = DEFAULT_SKY_SHARE) -> Array:
    """The part of the observed sky where changes of the foregrounds' laws can do least harm."""
    risk, observed = foreground_risk(channels, MASK_GRID), channels.survey.weights
    typical = np.quantile(risk, 0.5, weights=observed, method="inverted_cdf")
    return observed * faintest_sky(risk + 0.1 * typical + 1e-30, share, observed)


def regime(channels: Channels, mask: Array) -> str:
    """Errors are modelled and calibrated apart for each kind of data set."""
    return "patch" if sky_fraction(mask) < PATCH_SKY_FRACTION else "few_bands" if channels.few_bands else "wide"


def solve_ilc(channels: Channels, fit: FieldFit | None, mask: Array) -> Ilc:
    """The ILC after the spectral fields if they are given, else of the bands alone."""
    return fit_ilc(make_blend(channels, fit), power_weights(mask), NILC if fit is None else AFTER_FIELDS)


def finish(
    ilc: Ilc, method: str, regime: str, model: CleanerModel, rng: np.random.Generator, device: str = "cpu"
) -> Cleaning:
    """Give the ILC its errors and, for bayes, let the network revise both."""
    error = ilc_error(ilc, method, regime, model)
    if method != "bayes":
        return _cleaning(ilc.blend, ilc.gains, ilc.cleaned_b[None], error)
    from polarsky.cleaning.network import sample_network  # PyTorch takes a second or two to import.

    features = network_features(ilc, error)
    changes, factors = sample_network(model.network, features, _WEIGHT_SAMPLES, int(rng.integers(2**63)), device)
    # PUREPath-B's Eqs. 5-8: the map and its aleatoric variance are means over the draws of the weights.
    gains = (ilc.gains + changes * gain_unit(ilc.blend, error)).astype(np.float32)
    return _cleaning(ilc.blend, gains.mean(axis=0), ilc.blend.cleaned_b(gains), error * factors.mean(axis=0))


def ilc_error(ilc: Ilc, method: str, regime: str, model: CleanerModel) -> Array:
    return error_power(model.error_models[f"{'nilc' if method == 'nilc' else 'linear'}/{regime}"], ilc)


def _cleaning(blend: Blend, gains: Array, b_samples: Array, error: Array) -> Cleaning:
    noise = np.minimum(blend.noise_power(gains), (1 - _LEAST_RESIDUAL) * error)
    e, b = blend.cleaned_e(gains), b_samples.mean(axis=0)
    estimate = Estimate(e, b, noise, error - noise, blend.needlets, blend.unit_uk, blend.channels.survey)
    return Cleaning(estimate, b_samples, gains)
