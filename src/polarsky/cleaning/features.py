"""What the network reads and is scored on: local moments of a linear cleaning, free of units.

The result's power is not among them, so a signal is not taken for a residual. Nor are its local
products with the regressors: with those, a network learns a Wiener filter and eats the signal.
"""

import numpy as np

from polarsky.cleaning.blend import FIELD_REGRESSORS, TRAINED_SCALES, Blend
from polarsky.cleaning.error_model import ZONE_EDGES, doubt_powers, leverages, zone_contrasts
from polarsky.cleaning.field_doubt import DOUBTS
from polarsky.cleaning.ilc import Ilc
from polarsky.sphere.cells import CELLS
from polarsky.sphere.harmonics import Array

# These bring the leverages of a typical instrument near to one.
_LEVERAGE_UNITS = np.array([0.3, 0.1, 1e4, 1e3, 1e3, 1e3, 3e4])
# The features start with the regressors' moments, in this order. The loss needs them too.
PAIRS = np.triu_indices(FIELD_REGRESSORS)
# They end with the noise's share of the error, and the mask.
NOISE_SHARE, MASK = -2, -1
_BY_CELL, _BY_SCALE = 7 + DOUBTS, len(_LEVERAGE_UNITS) + len(ZONE_EDGES) - 2 + TRAINED_SCALES
FEATURES = len(PAIRS[0]) + 2 * FIELD_REGRESSORS + _BY_CELL + _BY_SCALE
# Half precision holds the examples in training, and would overflow on the brightest few cells.
_LARGEST = 1e4


def network_features(ilc: Ilc, error_power: Array) -> Array:
    """(scale, *blocks, FEATURES)."""
    blend, deviations = ilc.blend, np.sqrt(ilc.blend.powers)
    moments = blend.moments[:, *PAIRS] / (deviations[:, PAIRS[0]] * deviations[:, PAIRS[1]])
    by_regressor = [np.log(blend.powers) / 4, ilc.gains / gain_unit(blend, error_power)]
    doubts = np.log(doubt_powers(blend, blend.powers[:, :2]) / error_power[:, None] + 0.01) / 2
    by_cell = np.broadcast_arrays(
        np.log(error_power) / 2,
        np.log(blend.lensing) / 2,
        np.log(ilc.fitted_modes + 1) / 2 - 2.5,
        blend.forfeit,
        1 - blend.channels.survey.kept,
        np.abs(np.cos(CELLS.colatitude)),
        ilc.noise_power / error_power,
        ilc.mask_weights,
    )
    levels = np.log(np.clip(leverages(blend) * _LEVERAGE_UNITS, 1e-3, 1e3)) / 2
    names = np.eye(TRAINED_SCALES)[blend.trained_scales]
    by_scale = np.column_stack([levels, np.arcsinh(3 * zone_contrasts(ilc)[0]) / 2, names])
    everywhere = np.broadcast_to(by_scale[..., None, None], by_scale.shape + CELLS.shape)
    return _packed(moments, *by_regressor, doubts, everywhere, np.stack(by_cell, axis=1))


def network_targets(ilc: Ilc, error_power: Array, true_b: Array) -> Array:
    """(scale, *blocks, regressor + 1): the true error's products with the regressors and with itself."""
    blend, expected = ilc.blend, error_power[:, None]
    products = blend.local_products(ilc.cleaned_b - true_b, with_regressors=True)
    return _packed(products / np.sqrt(np.concatenate([blend.powers, expected], axis=1) * expected))


def gain_unit(blend: Blend, error_power: Array) -> Array:
    """The change of each gain that would move the result by its expected error."""
    return np.sqrt(error_power[:, None] / blend.powers)


def block_sums(cells: Array) -> Array:
    """The network works on blocks of 2 x 2 cells."""
    rows = cells[..., ::2, :] + cells[..., 1::2, :]
    return np.asarray(rows[..., ::2] + rows[..., 1::2])


def _packed(*groups: Array) -> Array:
    means = np.concatenate([block_sums(maps) for maps in groups], axis=1, dtype=np.float32) / 4
    return np.moveaxis(np.clip(means, -_LARGEST, _LARGEST), 1, -1).copy()
