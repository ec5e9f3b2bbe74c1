"""The internal linear combination: gains that leave the least local power inside the mask."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from polarsky.cleaning.blend import BUMP_SCALES, NEEDLETS, Blend
from polarsky.sphere.cells import blur
from polarsky.sphere.harmonics import Array

# Keeps the gains defined far from the mask.
_WEIGHT_OUTSIDE = 1e-3
# Sky that is this many times brighter than the mask's mean has half the say.
_BRIGHT = 8.0


@dataclass(frozen=True)
class IlcSettings:
    """Each gain that is fitted to a map eats about one mode of its CMB, so the fits are wide."""

    widths_degrees: tuple[float, ...]
    holes_degrees: tuple[float, ...]
    """A cell's own neighbourhood is left out of its fit, and so keeps its CMB."""
    bump_shares: tuple[float, ...]
    """The scales of the bump share one sum of moments, to which each scale adds this much."""
    shrinkage: float
    """Modes that vote for a gain of zero."""


NILC = IlcSettings((70, 70, 70, 30, 20, 15, 12), (0, 0, 0, 14, 9, 7, 6), (1, 1, 1, 0, 0, 0, 0), 0.01)
AFTER_FIELDS = IlcSettings((np.inf,) * 3 + (90, 45, 30, 25), (0, 0, 0, 14, 9, 7, 6), (0.15, 1, 1, 0.5, 0, 0, 0), 0.5)


@dataclass(frozen=True)
class Ilc:
    blend: Blend
    gains: Array
    mask_weights: Array

    @cached_property
    def cleaned_b(self) -> Array:
        return self.blend.cleaned_b(self.gains)

    @cached_property
    def result_power(self) -> Array:
        return self.blend.local_power(self.cleaned_b)


def ilc_gains(blend: Blend, mask_weights: Array, settings: IlcSettings) -> Array:
    amplitudes = blend.powers[np.maximum(np.arange(len(NEEDLETS)), BUMP_SCALES - 1), :2]
    brightness = np.mean(amplitudes / np.mean(amplitudes * mask_weights, axis=(2, 3), keepdims=True), axis=1)
    modes = np.array([needlet.modes.sum() for needlet in NEEDLETS])[:, None, None]
    weights = modes * (mask_weights + _WEIGHT_OUTSIDE) / (1 + brightness * mask_weights.mean() / _BRIGHT)
    sums = blend.moments * weights[:, None, None]
    for array in (sums, weights):
        array[:BUMP_SCALES] = np.tensordot(settings.bump_shares, array, 1)

    gains = []
    for moments, weight, width, hole in zip(
        sums, weights, settings.widths_degrees, settings.holes_degrees, strict=True
    ):
        local = np.moveaxis(blur(moments[:-1], width, hole), (0, 1), (2, 3))
        sky_share = -np.expm1(-(np.radians(width) ** 2) / 2)
        shrinkage = settings.shrinkage / (blur(weight, width, hole) * sky_share)
        curvature = local[..., :-1] * (1 + shrinkage[..., None, None] * np.eye(local.shape[2]))
        gains.append(np.moveaxis(np.linalg.solve(curvature, local[..., -1:])[..., 0], -1, 0))
    return np.array(gains)
