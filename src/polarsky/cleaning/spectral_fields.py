"""Predict the carrier's foregrounds with spectral fields, without eating its CMB.

The carrier is the best guide to its own foregrounds, since a smooth change of law shows at every
scale of a template. So it joins the data, but each mode is predicted by a fit that left it out.
"""

from dataclasses import dataclass

import numpy as np

from polarsky.cleaning.field_prior import learn_prior
from polarsky.cleaning.field_solver import FIELD_LMAX, FieldModel, Prior, System
from polarsky.sky.cmb import cmb_power
from polarsky.sphere.harmonics import Array, degrees, scale
from polarsky.threads import in_parallel

_ELL = np.arange(FIELD_LMAX + 1)
# The CMB is noise to the fit, so this r sets only how much each mode is heeded, and biases nothing.
_NOMINAL_R = 1e-3
_SHARED_STEPS, _OWN_STEPS = 70, 25
# How much of what the carrier's B adds to the fit is taken, in the bump and above it. The antipodes are never quite
# alike, so it costs signal in proportion, while its worth falls only as the square of what is left out.
_CARRIER_SHARES = 0.65, 0.25


@dataclass(frozen=True)
class FieldFit:
    foregrounds: Array
    """(4, E or B, alm): the predictions for free channels 3 to 5 and the carrier, over unit noise."""
    leftover_gains: Array
    """(l, 3): what the carrier holds of the foregrounds that the fields leave in those free channels."""


def choose_prior(model: FieldModel, rng: np.random.Generator) -> Prior:
    cmb = cmb_power(_NOMINAL_R, 1, FIELD_LMAX) / model.unit_uk[: FIELD_LMAX + 1] ** 2
    return learn_prior(model, cmb, rng)


def fit_spectral_fields(model: FieldModel, prior: Prior) -> FieldFit:
    """For given templates and prior, this is linear in the other channels."""
    lmax = len(model.unit_uk) - 1
    # On a faint patch the carrier's E tells nothing, and would only bring some of the CMB's into B.
    heed_e = np.full(FIELD_LMAX + 1, model.observed_share > 0.5)
    blind = System(model, prior, heed=np.array([heed_e, np.zeros(FIELD_LMAX + 1)]))
    start = blind.solve(blind.data, _SHARED_STEPS)

    def predict(parity: int) -> Array:
        system = System(model, prior, heed=np.array([heed_e, parity != _ELL % 2]))
        return system.foregrounds(system.solve(system.data, _OWN_STEPS, start))

    # Even and odd l are the two halves of the sky added to and taken from their antipodes. A mask
    # that is alike at the antipodes, as the Galaxy's is, keeps them independent.
    with_b, without_b = np.where(degrees(lmax) % 2, *in_parallel(predict, (1, 0))), blind.foregrounds(start)
    shares = np.interp(np.arange(lmax + 1), (10, 16), _CARRIER_SHARES)
    foregrounds = (without_b + scale(with_b - without_b, shares)).astype(np.complex64)
    root = prior.noise_root()[1, np.minimum(np.arange(lmax + 1), FIELD_LMAX)]
    return FieldFit(foregrounds, np.linalg.solve(root[:, :-1, :-1].swapaxes(1, 2), root[:, -1, :-1, None])[..., 0])
