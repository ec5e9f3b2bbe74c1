"""What the network reads and is scored on: local moments of a linear cleaning, free of units.

The result's power is not among them, so a signal is not taken for a residual. Nor are its local
products with the regressors: with those, a network learns a Wiener filter and eats the signal.
"""

import numpy as np

from polarsky.cleaning.blend import FIELD_REGRESSORS, NEEDLETS, Blend, local_moments, scale_means
from polarsky.cleaning.channels import WORKING_LMAX
from polarsky.cleaning.error_model import ZONE_EDGES, zone_contrasts
from polarsky.cleaning.ilc import Ilc
from polarsky.sky.cmb import lensing_bb
from polarsky.sphere.cells import CELLS
from polarsky.sphere.harmonics import Array, scale

# The features start with the regressors' moments, in this order. The loss needs them too.
PAIRS = np.triu_indices(FIELD_REGRESSORS)
FEATURES = len(PAIRS[0]) + 2 * FIELD_REGRESSORS + 4 + 6 + len(ZONE_EDGES) - 2 + len(NEEDLETS)
# These bring the leverages of a typical instrument near to one.
_LEVERAGE_UNITS = np.array([0.3, 0.1, 1e4, 1e3, 1e5])
# Half precision holds the examples, and would overflow on the brightest few cells.
_LARGEST = 1e4


def network_features(ilc: Ilc, error_power: Array) -> Array:
    """(scale, *cells, FEATURES)."""
    blend, deviations = ilc.blend, np.sqrt(ilc.blend.powers)
    moments = blend.moments[:, *PAIRS] / (deviations[:, PAIRS[0]] * deviations[:, PAIRS[1]])
    by_regressor = [np.log(blend.powers) / 4, ilc.gains / gain_unit(blend, error_power)]
    by_cell = np.broadcast_arrays(
        np.log(error_power) / 2,
        blend.noise_power(ilc.gains) / error_power,
        ilc.mask_weights,
        np.abs(np.cos(CELLS.colatitude)),
    )
    lensing = scale_means(lensing_bb(WORKING_LMAX) / blend.unit_uk**2)
    levels = np.log(np.column_stack([lensing, blend.leverages * _LEVERAGE_UNITS]) + 1e-6) / 2
    by_scale = np.column_stack([levels, np.arcsinh(3 * zone_contrasts(ilc)[0]) / 2, np.eye(len(NEEDLETS))])
    everywhere = by_scale[..., None, None] * np.ones(CELLS.shape)
    return _packed(np.concatenate([moments, *by_regressor, np.stack(by_cell, axis=1), everywhere], axis=1))


def network_targets(ilc: Ilc, error_power: Array, true_b: Array) -> Array:
    """(scale, *cells, regressor + 1): the true error's products with the regressors and with itself."""
    blend, expected = ilc.blend, error_power[:, None]
    error = scale(ilc.cleaned_b - true_b, 1 / blend.unit_uk)[None]
    moments = local_moments(np.concatenate([blend.maps[:-1, 1], error]), error)[:, :, 0]
    return _packed(moments / np.sqrt(np.concatenate([blend.powers, expected], axis=1) * expected))


def gain_unit(blend: Blend, error_power: Array) -> Array:
    """The change of each gain that would move the result by its expected error."""
    return np.sqrt(error_power[:, None] / blend.powers)


def _packed(maps: Array) -> Array:
    return np.moveaxis(np.clip(maps, -_LARGEST, _LARGEST), 1, -1).astype(np.float16, order="C")
