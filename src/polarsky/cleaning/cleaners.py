"""The three methods, from one sky's channels to a cleaned sky with its errors."""

from dataclasses import dataclass

import numpy as np

from polarsky.cleaning.blend import NEEDLETS, Blend, channel_blend, field_blend
from polarsky.cleaning.channels import Channels, foreground_risk
from polarsky.cleaning.error_model import error_power, error_tracers
from polarsky.cleaning.features import LinearCleaning
from polarsky.cleaning.ilc import AFTER_FIELDS, NILC, ilc_gains
from polarsky.cleaning.model import CleanerModel
from polarsky.cleaning.spectral_fields import FieldFit
from polarsky.inference.estimate import Estimate
from polarsky.sphere.harmonics import Array
from polarsky.sphere.masks import MASK_GRID, faintest_sky

DEFAULT_SKY_SHARE = 0.72
_WEIGHT_SAMPLES = 16
# The fitted gains pass some noise of their own, so no error is ever put down to the instrument alone.
_LEAST_RESIDUAL = 0.02


@dataclass(frozen=True)
class Cleaning:
    estimate: Estimate
    b_samples: Array
    """(sample, alm): the cleaned B-modes under each draw of the network's weights. Without a network, just one."""


def automatic_mask(channels: Channels, share: float = DEFAULT_SKY_SHARE) -> Array:
    """The part of the sky where changes of the foregrounds' laws can do least harm."""
    risk = foreground_risk(channels, MASK_GRID)
    return faintest_sky(risk + 0.1 * np.median(risk) + 1e-30, share)


def ilc(channels: Channels, fit: FieldFit | None, mask_weights: Array) -> tuple[Blend, Array]:
    """A blend and its gains: of the spectral fields if they are given, else of the bands alone."""
    blend, settings = (channel_blend(channels), NILC) if fit is None else (field_blend(channels, fit), AFTER_FIELDS)
    return blend, ilc_gains(blend, mask_weights, settings)


def linear_cleaning(
    channels: Channels, fit: FieldFit | None, mask_weights: Array, model: CleanerModel
) -> LinearCleaning:
    blend, gains = ilc(channels, fit, mask_weights)
    coefficients = model.error_models["nilc" if fit is None else "linear"]
    return LinearCleaning(blend, gains, error_power(coefficients, error_tracers(blend, gains)), mask_weights)


def without_network(linear: LinearCleaning) -> Cleaning:
    return _cleaning(linear.blend, linear.gains[None], linear.error_power)


def with_network(linear: LinearCleaning, model: CleanerModel, rng: np.random.Generator) -> Cleaning:
    """PUREPath-B's Eqs. 5-8: the means, over draws of the weights, of the map and of its variance."""
    from polarsky.cleaning.network import sample_network  # PyTorch takes a second or two to import.

    changes, factors = sample_network(model.network, linear.features(), _WEIGHT_SAMPLES, int(rng.integers(2**63)))
    return _cleaning(linear.blend, linear.gains + changes * linear.gain_unit, linear.error_power * factors.mean(axis=0))


def _cleaning(blend: Blend, gain_samples: Array, error: Array) -> Cleaning:
    gains, b_samples = gain_samples.mean(axis=0), blend.cleaned_b(gain_samples)
    noise = np.minimum(blend.noise_power(gains), (1 - _LEAST_RESIDUAL) * error)
    estimate = Estimate(blend.cleaned_e(gains), b_samples.mean(axis=0), noise, error - noise, NEEDLETS, blend.unit_uk)
    return Cleaning(estimate, b_samples)
