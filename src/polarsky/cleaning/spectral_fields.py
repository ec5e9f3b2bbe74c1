"""Predict the carrier's foregrounds with spectral fields, without eating its CMB.

The carrier is the best guide to its own foregrounds, since a smooth change of law shows at every
scale of a template. So it joins the data, but each mode is predicted by a fit that left it out.
"""

from dataclasses import dataclass, replace

import numpy as np

from polarsky.cleaning.channels import WORKING_LMAX, Channels
from polarsky.cleaning.field_prior import BUMP_LMAX, learn_prior
from polarsky.cleaning.field_solver import FIELD_LMAX, GRID, FieldModel, System
from polarsky.sky.cmb import cmb_power, tensor_bb
from polarsky.sphere.harmonics import Array, degrees, mix, resize, scale, smooth, synthesize

_ELL = np.arange(FIELD_LMAX + 1)
# The bump's own modes get a faint say, which gives up only the few that foregrounds swamp.
_BUMP_HEED = 0.15
_LEAST_R = 1e-3
_COLD_STEPS, _WARM_STEPS = 45, 15


@dataclass(frozen=True)
class FieldFit:
    """Maps are (..., E or B, alm), over unit noise."""

    foreground: Array
    """The prediction for the carrier."""
    disagreement: Array
    """Half the difference between two predictions of the reionization bump."""
    leftovers: Array
    """Free channels 3 to 5, less their predictions."""
    leftover_gains: Array
    """(l, 3): the multiples of `leftovers` that are part of `foreground`."""


def fit_spectral_fields(channels: Channels, rng: np.random.Generator) -> FieldFit:
    model = FieldModel(channels)
    unit_power = channels.unit_uk[: FIELD_LMAX + 1] ** 2
    prior, learnt = learn_prior(model, cmb_power(_LEAST_R, 1, FIELD_LMAX) / unit_power, rng)
    root = prior.noise_root()[1, np.minimum(np.arange(WORKING_LMAX + 1), FIELD_LMAX)]
    gains = np.linalg.solve(root[:, :-1, :-1].swapaxes(1, 2), root[:, -1, :-1, None])[..., 0]

    def predict(heed: Array, steps: int, start: Array | None = None) -> Array:
        system = System(model, prior, np.broadcast_to(heed, (2, FIELD_LMAX + 1)))
        foregrounds = system.foregrounds(system.solve(system.data, steps, start))
        foregrounds[-1] += mix(gains[:, None], model.data[:-1] - foregrounds[:-1])[0]
        return foregrounds

    in_bump = _ELL <= BUMP_LMAX
    first = predict(np.array([np.ones(FIELD_LMAX + 1), ~in_bump]), 0, learnt)
    r = max(_largest_r(channels.carrier[1] - first[-1, 1], channels.unit_uk), _LEAST_R)
    prior = replace(prior, cmb=cmb_power(r, 1, FIELD_LMAX) / unit_power)

    from_above = predict(np.array([np.ones(FIELD_LMAX + 1), np.where(in_bump, _BUMP_HEED, 1)]), _WARM_STEPS, learnt)
    # Even and odd l are the two halves of the sky added to and taken from their antipodes. A mask
    # that is alike at the antipodes, as the Galaxy's is, keeps them independent. These two start
    # from nothing, because `learnt` has seen the modes that they hold out.
    even, odd = (predict(np.where(_ELL % 2 == parity, _BUMP_HEED * in_bump, 1), _COLD_STEPS) for parity in (0, 1))
    ell = degrees(WORKING_LMAX)
    from_parity = np.where(ell % 2, odd, even)
    disagreement = (from_above - from_parity) * (ell <= BUMP_LMAX) / 2
    foregrounds = (from_parity + disagreement).astype(np.complex64)
    return FieldFit(foregrounds[-1], disagreement[-1].astype(np.complex64), model.data[:-1] - foregrounds[:-1], gains)


def _largest_r(cleaned_b: Array, unit_uk: Array) -> float:
    """The r that would explain all the large-scale power at high latitudes."""
    window = np.clip((_ELL <= BUMP_LMAX) * (_ELL > 1), 0, 1)
    large = synthesize(scale(resize(cleaned_b, FIELD_LMAX), window * unit_uk[: FIELD_LMAX + 1]), GRID)
    variance = np.average(large**2, weights=GRID.area * (np.abs(np.cos(GRID.colatitude)) > 0.5))
    return float(4 * np.pi * variance / (((2 * _ELL + 1) * window) @ tensor_bb(FIELD_LMAX)))
