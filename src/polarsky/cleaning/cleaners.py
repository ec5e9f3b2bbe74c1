"""The three methods, from one sky's channels to a cleaned sky with its errors."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from polarsky.cleaning.blend import Blend, make_blend
from polarsky.cleaning.channels import Channels, foreground_risk
from polarsky.cleaning.error_model import error_power
from polarsky.cleaning.features import gain_unit, network_features
from polarsky.cleaning.ilc import AFTER_FIELDS, NILC, Ilc, fit_ilc
from polarsky.cleaning.model import CleanerModel
from polarsky.cleaning.spectral_fields import FieldFit
from polarsky.cleaning.symptoms import symptoms
from polarsky.inference.estimate import Estimate
from polarsky.sphere.harmonics import Array
from polarsky.sphere.maps import Resolution
from polarsky.sphere.masks import MASK_GRID, faintest_skies, power_weights, sky_fraction
from polarsky.threads import together

# Without a mask, r is fitted on the first share of the sky, and the map keeps its signal on the second.
DEFAULT_SKY_SHARES = 0.72, 0.8
REGIMES = ("wide", "few_bands", "patch")
# A smaller mask has too few of the largest modes for them to be of use.
PATCH_SKY_FRACTION = 0.2
# Data on this much of the sky show the spectral fields, however small the mask.
_WIDE_DATA = 0.5
_WEIGHT_SAMPLES = 16
# The fitted gains pass some noise of their own, so no error is ever put down to the instrument alone.
_LEAST_RESIDUAL = 0.005


@dataclass(frozen=True)
class Cleaning:
    estimate: Estimate
    blend: Blend
    gains: Array
    redraw: Callable[[], tuple[Array, Array]] | None = None
    """Gains and errors for each draw of the network's weights. Only the map's errors need them, so they wait."""

    @property
    def b(self) -> Array:
        return self.estimate.b

    @cached_property
    def b_samples(self) -> Array:
        if self.redraw is None:
            return self.b[None]
        samples = self.blend.cleaned_b(self.redraw()[0])
        return samples + (self.b - samples.mean(axis=0))

    @property
    def e(self) -> Array:
        return self.estimate.e

    def draw_b(self, rng: np.random.Generator) -> Array:
        return rng.choice(self.b_samples) + self.estimate.draw_error(rng)

    def aleatoric_variance(self, directions: Array, resolution: Resolution) -> Array:
        return self.estimate.pixel_variance(resolution, directions)


def automatic_masks(channels: Channels, *shares: float) -> list[Array]:
    """The parts of the observed sky where changes of the foregrounds' laws can do least harm."""
    risk, observed = foreground_risk(channels, MASK_GRID), channels.survey.weights
    typical = np.quantile(risk, 0.5, weights=observed, method="inverted_cdf")
    return [observed * mask for mask in faintest_skies(risk + 0.1 * typical + 1e-30, shares, observed)]


def regime(channels: Channels, mask: Array) -> str:
    """Errors are modelled and calibrated apart for each kind of data set."""
    return "patch" if is_small(mask) else _regime_of_bands(channels)


def is_small(mask: Array) -> bool:
    return sky_fraction(mask) < PATCH_SKY_FRACTION


def served_by(method: str, regime: str) -> str:
    """A patch shows too little of the spectral fields, and the gains on their prediction would fit its noise."""
    return "nilc" if regime == "patch" else method


def choose_steps(channels: Channels, mask: Array, method: str) -> tuple[str, str]:
    """The method that serves this data set, and its regime."""
    if method != "nilc" and sky_fraction(channels.survey.weights) >= _WIDE_DATA:
        return method, _regime_of_bands(channels)
    return served_by(method, kind := regime(channels, mask)), kind


def solve_ilc(channels: Channels, fit: FieldFit | None, mask: Array) -> Ilc:
    """The ILC after the spectral fields if they are given, else of the bands alone."""
    return fit_ilc(make_blend(channels, fit), power_weights(mask), NILC if fit is None else AFTER_FIELDS)


def finish(
    ilc: Ilc, method: str, regime: str, model: CleanerModel, rng: np.random.Generator, device: str = "cpu"
) -> Cleaning:
    """Give the ILC its errors and, for bayes, let the network revise both."""
    error = ilc_error(ilc, method, regime, model)
    if method != "bayes":
        return Cleaning(_estimate(ilc, error), ilc.blend, ilc.gains)
    revise = partial(_revised, ilc, error, network_features(ilc, error), model, device)
    (gains,), (error,) = revise()
    redraw = partial(revise, _WEIGHT_SAMPLES, int(rng.integers(2**63)))
    return Cleaning(_estimate(replace(ilc, gains=gains), error), ilc.blend, gains, redraw)


def ilc_error(ilc: Ilc, method: str, regime: str, model: CleanerModel) -> Array:
    return error_power(model.error_models[f"{'nilc' if method == 'nilc' else 'linear'}/{regime}"], ilc)


def _regime_of_bands(channels: Channels) -> str:
    return "few_bands" if channels.few_bands else "wide"


def _revised(
    ilc: Ilc, error: Array, features: Array, model: CleanerModel, device: str, draws: int = 0, seed: int = 0
) -> tuple[Array, Array]:
    from polarsky.cleaning.network import run_network  # PyTorch takes a second or two to import.

    changes, factors = run_network(model.network, features, device, draws, seed)
    return (ilc.gains + changes * gain_unit(ilc.blend, error)).astype(np.float32), error * factors


def _estimate(ilc: Ilc, error: Array) -> Estimate:
    blend = ilc.blend
    e, b, noise = together(lambda: blend.cleaned_e(ilc.gains), lambda: ilc.cleaned_b, lambda: ilc.noise_power)
    noise = np.minimum(noise, (1 - _LEAST_RESIDUAL) * error)
    signs = symptoms(ilc, noise, residual := error - noise)
    return Estimate(e, b, noise, residual, blend.needlets, blend.unit_uk, blend.channels.survey, signs)
