"""Choose the prior of the spectral fields and of the excess from the data.

Each round solves for the sky and for a simulation drawn from the current prior, and stretches the
prior by the ratio of the two solutions. At the fixed point the marginal likelihood is stationary.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from polarsky.cleaning.field_model import (
    CHANNELS,
    ELL,
    FIELD_LMAX,
    FIELDS,
    GRID,
    TYPICAL_L,
    FieldModel,
    Prior,
    windowed_maps,
)
from polarsky.cleaning.field_solver import System, combine
from polarsky.sphere.harmonics import Array, alm_size, degrees, mix, multiplicity, random_alm
from polarsky.threads import in_parallel

_ROUNDS, _STEPS, _CHI_SQUARED_LEFT = 3, 10, 1.0
# Each statistic is padded with this many modes that agree with the prior, so that weak data move it little.
_INERTIA = 12.0
# At 0.5, one round would settle a field that the data show alone and well. Few are like that.
_STRIDE = 0.65
# The most that a round stretches each. Fields that leap ahead of the excess take its place, and do not give it back.
_FIELD_LEAP, _EXCESS_LEAP = 2.0, 10.0
# (band, l): triangles in log l that sum to one.
_BANDS = np.array([np.interp(np.log(ELL + 3), np.log([4, 13, FIELD_LMAX + 3]), row) for row in np.eye(3)])
# The first guess at the root of the excess's C_l, as changes of each law.
_FIRST_EXCESS = np.array([3e-4, 3e-5, 3e-2, 3e-4])


class _Solution(NamedTuple):
    unknowns: Array
    of_fields: Array
    """Their sums of products in each band."""
    of_excess: Array
    """The same for the excess, in units of its prior."""


def learn_prior(model: FieldModel, rng: np.random.Generator) -> Prior:
    """The prior for this sky. The carrier's B enters only where its CMB is forfeit."""
    prior = _first_prior(model)
    fields = random_alm(np.ones((len(FIELDS), FIELD_LMAX + 1)), rng).astype(np.complex64)
    powers = np.ones((2, CHANNELS, 2, 1)) * (ELL > 1)
    powers[0, :-1] *= model.free_noise
    powers[0, -1] *= model.carrier_noise
    noise, excess = windowed_maps(random_alm(powers, rng).astype(np.complex64))
    noise[:-1] *= np.sqrt(model.variance)
    noise[-1] *= np.sqrt(1 + (model.noise_variance - 1) / model.carrier_noise[0, TYPICAL_L]).astype(np.float32)
    excess *= np.sqrt(model.dust_power)

    of_simulation = prior.guess
    for _ in range(_ROUNDS):
        system = System(model, prior)
        simulation = system.predict(fields) + combine(system.axes, noise + combine(prior.excess_root, excess))
        seen, expected = in_parallel(partial(_solve, system), [(system.data, prior.guess), (simulation, of_simulation)])
        stretch = np.tensordot(_BANDS.T, _stretch(seen.of_fields, expected.of_fields, _FIELD_LEAP), 1)
        guess, of_simulation = mix(np.linalg.inv(stretch), seen.unknowns), expected.unknowns
        prior = Prior(
            prior.field_root @ stretch,
            prior.excess_root @ _stretch(seen.of_excess, expected.of_excess, _EXCESS_LEAP),
            guess,
        )
    return prior


def _first_prior(model: FieldModel) -> Prior:
    shapes = np.array([(ELL + 2.0) ** field.slope for field in FIELDS]).T
    power = shapes / ((2 * ELL + 1) @ shapes) * 4 * np.pi * np.array([field.deviation for field in FIELDS]) ** 2
    guess = np.zeros((len(FIELDS), alm_size(FIELD_LMAX)), np.complex64)
    return Prior(np.sqrt(power)[..., None] * np.eye(len(FIELDS)), model.law_response * _FIRST_EXCESS, guess)


def _solve(system: System, task: tuple[Array, Array]) -> _Solution:
    data, guess = task
    unknowns = system.solve(system.blind_score, data, guess, _STEPS, _CHI_SQUARED_LEFT)
    weights = (_BANDS[:, degrees(FIELD_LMAX)] * multiplicity(FIELD_LMAX)).astype(np.float32)
    scatter = ((unknowns * weights[:, None]) @ unknowns.conj().T).real

    # The solver leaves the hidden excess to the fields, so the carrier's score is too high where that is large.
    scores = system.blind_score(data - system.predict(unknowns))
    too_much = scores[-1] / (1 + system.model.carrier_noise[1, TYPICAL_L].astype(np.float32) / (system.hidden + 1e-20))
    scores[:-1] += system.gains[:, None] * too_much
    scores[-1] -= too_much
    # The brightest pixels have errors of other kinds, and would have all the say.
    power = system.model.dust_power
    scores *= np.sqrt(GRID.area * power / (1 + power / (10 * np.median(power))), dtype=np.float32)
    excess = combine((system.axes @ system.prior.excess_root).T, scores).reshape(CHANNELS, -1)
    return _Solution(unknowns, scatter.astype(float), (excess @ excess.T).astype(float))


def _stretch(seen: Array, expected: Array, most: float) -> Array:
    padding = _INERTIA * np.eye(seen.shape[-1])
    shrink = _matrix_power(expected + padding, -0.5)
    return _matrix_power(shrink @ (seen + padding) @ shrink, _STRIDE, most)


def _matrix_power(matrices: Array, exponent: float, most: float = np.inf) -> Array:
    values, vectors = np.linalg.eigh(matrices)
    return np.asarray(
        (vectors * np.minimum(np.maximum(values, 1e-12) ** exponent, most)[..., None, :]) @ vectors.swapaxes(-1, -2)
    )
