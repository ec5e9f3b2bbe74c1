"""PUREPath-B's Eqs. 10-11: cosmic variance and the network's error, as a gamma below l = 30 and a Gaussian above."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln, logsumexp

from polarsky.sky.cmb import lensing_bb, tensor_bb
from polarsky.sphere.harmonics import Array

_GAUSSIAN_FROM = 30
# A network error below this share of the cosmic deviation is left out.
_THRESHOLD = 0.2
_REACH, _POINTS = 5.0, 40
_LEAST_POWER = 1e-14


@dataclass(frozen=True)
class TwoRegimeLikelihood:
    """Of full-sky C_l in uK^2 at the multipoles `ell`, with the network's `error` on each."""

    ell: Array
    power: Array
    error: Array

    def __call__(self, r: Array | float, a_lens: Array | float) -> Array:
        """The log likelihood. The arguments broadcast."""
        tensor, lensing = (template(int(self.ell.max()))[self.ell] for template in (tensor_bb, lensing_bb))
        theory = np.maximum(np.multiply.outer(r, tensor) + np.multiply.outer(a_lens, lensing), _LEAST_POWER)
        shape, low = self.ell + 0.5, self.ell < _GAUSSIAN_FROM
        gaussian = _log_normal(self.power, theory, np.sqrt(theory**2 / shape + self.error**2))[..., ~low]
        return gaussian.sum(axis=-1) + _low_regime(self.power[low], self.error[low], shape[low], theory[..., low])


def _low_regime(power: Array, error: Array, shape: Array, theory: Array) -> Array:
    cosmic = theory / np.sqrt(shape)
    # The narrower of the two factors sets the range, or the points would step over it.
    reach = _REACH * np.minimum(cosmic, error)
    centre = np.where(error < cosmic, power, theory)
    start = np.maximum(centre - reach, 0)
    step = (centre + reach - start) / _POINTS
    points = start + np.multiply.outer(np.arange(_POINTS) + 0.5, step)
    convolved = logsumexp(_log_gamma(points, shape, theory) + _log_normal(power, points, error), axis=0) + np.log(step)
    return np.where(error < _THRESHOLD * cosmic, _log_gamma(power, shape, theory), convolved).sum(axis=-1)


def _log_gamma(power: Array, shape: Array, mean: Array) -> Array:
    scaled = shape * power / mean
    return shape * np.log(scaled) - scaled - np.log(power) - gammaln(shape)


def _log_normal(value: Array, mean: Array, deviation: Array) -> Array:
    return -(((value - mean) / deviation) ** 2) / 2 - np.log(deviation * np.sqrt(2 * np.pi))
