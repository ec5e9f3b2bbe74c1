"""What the network reads and is scored on: local moments of a linear cleaning, free of units.

The CMB's own power is never among them, so the network cannot mistake a signal for a residual. In
the reionization bump it reads no product with the CMB at all, and so cannot learn to eat it.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from polarsky.cleaning.blend import BUMP_SCALES, FIELD_REGRESSORS, NEEDLETS, Blend, local_moments, scale_means
from polarsky.cleaning.channels import WORKING_LMAX
from polarsky.sky.cmb import lensing_bb
from polarsky.sphere.cells import CELLS
from polarsky.sphere.harmonics import Array, scale

# The features start with the regressors' moments, in this order. The loss needs them too.
PAIRS = np.triu_indices(FIELD_REGRESSORS)
FEATURES = len(PAIRS[0]) + 3 * FIELD_REGRESSORS + 5 + len(NEEDLETS)
# Half precision holds the examples, and would overflow on the brightest few cells.
_LARGEST = 1e4


@dataclass(frozen=True)
class LinearCleaning:
    blend: Blend
    gains: Array
    error_power: Array
    mask_weights: Array

    @cached_property
    def gain_unit(self) -> Array:
        """The change of each gain that would move the result by its expected error."""
        return np.sqrt(self.error_power[:, None] / self.blend.powers)

    @cached_property
    def cleaned_b(self) -> Array:
        return self.blend.cleaned_b(self.gains)

    def features(self) -> Array:
        """(scale, *cells, FEATURES)."""
        blend, deviations = self.blend, np.sqrt(self.blend.powers)
        moments = blend.moments[:, *PAIRS] / (deviations[:, PAIRS[0]] * deviations[:, PAIRS[1]])
        with_result = self._correlations(self.cleaned_b)[:, :-1]
        with_result[:BUMP_SCALES] = 0
        lensing = scale_means(lensing_bb(WORKING_LMAX) / blend.unit_uk**2)[:, None, None]
        singles = np.broadcast_arrays(
            np.log(self.error_power) / 2,
            blend.noise_power(self.gains) / self.error_power,
            np.log(lensing) / 2,
            self.mask_weights,
            np.abs(np.cos(CELLS.colatitude)),
        )
        which_scale = np.eye(len(NEEDLETS))[..., None, None] * np.ones(CELLS.shape)
        groups = [moments, with_result, np.log(blend.powers) / 4, self.gains / self.gain_unit]
        return _packed(np.concatenate([*groups, np.stack(singles, axis=1), which_scale], axis=1))

    def targets(self, true_b: Array) -> Array:
        """(scale, *cells, regressor + 1): the true error's products with the regressors and with itself."""
        return _packed(self._correlations(self.cleaned_b - true_b))

    def _correlations(self, alm_uk: Array) -> Array:
        alm = scale(alm_uk, 1 / self.blend.unit_uk)[None]
        products = local_moments(np.concatenate([self.blend.maps[:-1, 1], alm]), alm)[:, :, 0]
        error = self.error_power[:, None]
        return products / np.sqrt(np.concatenate([self.blend.powers, error], axis=1) * error)


def _packed(maps: Array) -> Array:
    return np.moveaxis(np.clip(maps, -_LARGEST, _LARGEST), 1, -1).astype(np.float16, order="C")
