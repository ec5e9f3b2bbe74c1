"""A few numbers that tell whether a sky's residual is above or below the stated one. The calibration weighs them."""

import numpy as np

from polarsky.cleaning.blend import BUMP_SCALES, TRAINED_SCALES
from polarsky.cleaning.ilc import Ilc
from polarsky.sphere.cells import CELLS
from polarsky.sphere.harmonics import Array

# The map is tested on sky that has all of its CMB, and again nearer to the plane, where it has lost some.
_MOST_FORFEIT = np.array([0.02, 0.3])
# The inverse variance of a surplus, before the map is seen.
_PRIOR_INFORMATION = 8.0


def symptoms(ilc: Ilc, noise: Array, residual: Array) -> Array:
    """(bump or peak, symptom): the stated residual and the lensing over the noise, how many channels and how much
    sky the gains were fitted on, and the map's surplus."""
    ratios = np.log(np.concatenate([residual[1:6:2] / noise[1:6:2], ilc.blend.lensing[1:7:5] / noise[1:7:5]]))
    levels = np.average(ratios, axis=(1, 2), weights=ilc.mask_weights * CELLS.area + 1e-20)
    sizes = np.log(ilc.blend.channels.present.sum()), np.average(ilc.mask_weights, weights=CELLS.area)
    surplus = residual_surplus(ilc, noise, residual)[:, BUMP_SCALES:TRAINED_SCALES]
    intact, near_plane = np.log1p(np.maximum(surplus, -0.8))
    # Only in the bump do errors near the plane reach the rest of the sky.
    return np.array([[*levels, *sizes, *intact, *share * near_plane] for share in (1, 0)])


def residual_surplus(ilc: Ilc, noise: Array, residual: Array) -> Array:
    """(region, scale): the share by which the residual is larger than stated.

    A signal is the same everywhere, and a residual is not. So the map's local power is regressed on the stated
    residual, beside a free level for the CMB.
    """
    blend = ilc.blend
    usable = (blend.forfeit < _MOST_FORFEIT[:, None, None, None]) & (blend.channels.survey.kept > 0.95)
    modes = np.array([needlet.modes.sum() for needlet in blend.needlets])[:, None, None] * CELLS.area / (4 * np.pi)
    weights = (usable + 1e-20) * modes / (2 * (noise + residual + blend.lensing) ** 2)

    def product(first: Array, second: Array) -> Array:
        return np.sum(weights * first * second, axis=(-2, -1), keepdims=True)

    even = 1 / blend.variance
    uneven = residual - even * product(residual, even) / product(even, even)
    excess = ilc.result_power - noise - residual
    return (product(uneven, excess) / (product(uneven, uneven) + _PRIOR_INFORMATION))[..., 0, 0]
