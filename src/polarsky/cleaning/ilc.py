"""The internal linear combination: gains that leave the least local power inside the mask."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from polarsky.cleaning.blend import BUMP_SCALES, Blend
from polarsky.sphere.cells import blur
from polarsky.sphere.harmonics import Array
from polarsky.threads import in_parallel

# Keeps the gains defined far from the mask.
_WEIGHT_OUTSIDE = 1e-3
# Sky that is this many times brighter than the mask's mean has half the say.
_BRIGHT = 8.0


@dataclass(frozen=True)
class IlcSettings:
    """Each gain that is fitted to a map eats about one mode of its CMB, so the fits are wide."""

    widths: tuple[float, ...]
    """In degrees, for each scale."""
    holes: tuple[float, ...]
    """A cell's own neighbourhood is left out of its fit, and so keeps its CMB."""
    bump_shares: tuple[float, ...]
    """The scales of the bump share one sum of moments, to which each of the first scales adds this much."""
    shrinkage: float
    """Modes that vote for a gain of zero."""


NILC = IlcSettings((70, 70, 70, 30, 20, 15, 12), (0, 0, 0, 14, 9, 7, 6), (1, 1, 1), 0.01)
AFTER_FIELDS = IlcSettings((45, 45, 45, 70, 45, 30, 25), (27, 27, 27, 16, 10, 7, 6), (0.08, 1, 0.7, 0.3), 0.05)


@dataclass(frozen=True)
class Ilc:
    blend: Blend
    gains: Array
    fitted_modes: Array
    """(scale, *cells): how many modes each fit had."""
    mask_weights: Array

    @cached_property
    def cleaned_b(self) -> Array:
        return self.blend.cleaned_b(self.gains)

    @cached_property
    def noise_power(self) -> Array:
        return self.blend.noise_power(self.gains)

    @cached_property
    def result_power(self) -> Array:
        return self.blend.local_products(self.cleaned_b)[:, 0]


def fit_ilc(blend: Blend, mask_weights: Array, settings: IlcSettings) -> Ilc:
    amplitudes = blend.powers[np.maximum(np.arange(len(blend.needlets)), BUMP_SCALES - 1), :2]
    brightness = np.mean(amplitudes / np.mean(amplitudes * mask_weights, axis=(2, 3), keepdims=True), axis=1)
    modes = np.array([needlet.modes.sum() for needlet in blend.needlets])[:, None, None]
    weights = modes * (mask_weights + _WEIGHT_OUTSIDE) / (1 + brightness * mask_weights.mean() / _BRIGHT)
    pairs = np.triu_indices(count := len(blend.maps))
    sums = blend.moments[:, *pairs] * weights[:, None].astype(np.float32)
    weights *= blend.channels.survey.kept + _WEIGHT_OUTSIDE
    for array in (sums, weights):
        array[:BUMP_SCALES] = np.tensordot(settings.bump_shares, array[: len(settings.bump_shares)], 1)
    pair_of = np.zeros((count, count), int)
    pair_of[pairs] = pair_of.T[pairs] = range(len(pairs[0]))

    def fit(scale: int) -> tuple[Array, Array]:
        width, hole = (by_scale[blend.trained_scales[scale]] for by_scale in (settings.widths, settings.holes))
        weight = blur(weights[scale], width, hole)
        fitted_modes = weight * -np.expm1(-(np.radians(width) ** 2) / 2)
        local = (blur(sums[scale], width, hole) / weight)[pair_of]
        diagonal = np.einsum("kkyx->kyx", local)
        # The last term is for the channels that an instrument lacks.
        diagonal += diagonal * settings.shrinkage / fitted_modes + 1e-9
        local = np.moveaxis(local, (0, 1), (2, 3))
        return np.moveaxis(np.linalg.solve(local[..., :-1, :-1], local[..., :-1, -1:])[..., 0], -1, 0), fitted_modes

    of_bump, *others = in_parallel(fit, range(BUMP_SCALES - 1, len(blend.needlets)))
    gains, fitted_modes = map(np.array, zip(*[of_bump] * BUMP_SCALES, *others, strict=True))
    return Ilc(blend, gains, fitted_modes, mask_weights)
