"""Choose the prior of the spectral fields from the data.

Each round solves for the sky and for a simulation drawn from the current prior, and stretches the
prior by the ratio of the two solutions. At the fixed point the marginal likelihood is stationary.
"""

from dataclasses import replace

import numpy as np

from polarsky.cleaning.field_solver import CHANNELS, DATA_WINDOW, FIELD_LMAX, FIELDS, FieldModel, Prior, System
from polarsky.sphere.harmonics import Array, degrees, mix, multiplicity, random_alm, scale

# The reionization bump, which has too few modes to lend any to the fit.
BUMP_LMAX = 12
_ELL = np.arange(FIELD_LMAX + 1)
_ROUNDS, _STEPS = 2, 12
# Each statistic is padded with this many modes that agree with the prior, so that weak data move it little.
_INERTIA = 12.0


def learn_prior(model: FieldModel, cmb: Array, rng: np.random.Generator) -> Prior:
    """The prior for this sky. It does not depend on the carrier's B at l <= BUMP_LMAX."""
    prior = _first_prior(model, cmb)
    heed = np.array([np.ones(FIELD_LMAX + 1), _ELL > BUMP_LMAX])
    fields = random_alm(np.ones((1, len(FIELDS), FIELD_LMAX + 1)), rng).astype(np.complex64)
    noise = random_alm(np.tile((_ELL > 1) * DATA_WINDOW**2, (1, CHANNELS, 2, 1)), rng).astype(np.complex64)
    noise[:, -1] = scale(noise[:, -1], heed)
    unknowns = np.zeros((2, *fields.shape[1:]), np.complex64)
    for _ in range(_ROUNDS):
        system = System(model, prior, heed)
        data = np.concatenate([system.data, system.predict(fields) + system.weigh(noise, model.noise_deviation)])
        unknowns = system.solve(data, _STEPS, unknowns)
        stretch = _field_stretch(unknowns)
        excess = _revised_excess(prior, system.misfit(data, unknowns))
        prior = replace(prior, field_root=prior.field_root @ stretch, excess=excess)
        unknowns[0] = mix(np.linalg.inv(stretch), unknowns[0])
    return prior


def _first_prior(model: FieldModel, cmb: Array) -> Prior:
    shapes = np.array([(_ELL + 2.0) ** field.slope for field in FIELDS]).T
    power = shapes / ((2 * _ELL + 1) @ shapes) * 4 * np.pi * np.array([field.deviation for field in FIELDS]) ** 2
    directions = model.response[: FIELD_LMAX + 1, :, :3] / np.linalg.norm(model.response[20, :, :3], axis=0)
    return Prior(np.sqrt(power)[..., None] * np.eye(len(FIELDS)), directions @ directions.swapaxes(1, 2), cmb)


def _field_stretch(unknowns: Array) -> Array:
    bands = _bands((1, 10, FIELD_LMAX))
    seen, expected = _scatter(unknowns, bands) + _INERTIA * np.eye(len(FIELDS))
    shrink = _matrix_power(expected, -0.5)
    return np.asarray(np.einsum("bl,bij->lij", bands, _matrix_power(shrink @ seen @ shrink, 0.5)))


def _revised_excess(prior: Prior, misfit: Array) -> Array:
    bands = _bands((3, 8, 16, 28, 50))
    of_e, of_b = _scatter(misfit.transpose(2, 0, 1, 3), bands)
    # The carrier's E is mostly CMB, so only the free channels pool E with B.
    of_b[..., :-1, :-1] = (of_e + of_b)[..., :-1, :-1] / 2
    seen, expected = of_b + _INERTIA * np.eye(CHANNELS)
    deviations = np.sqrt(np.einsum("bii->bi", expected))
    ratio = np.einsum("bl,bij->lij", bands, seen / deviations[:, :, None] / deviations[:, None])
    root = prior.noise_root()[1]
    excess = root @ ratio @ root.swapaxes(1, 2) - np.eye(CHANNELS)
    excess[:, -1, -1] -= prior.cmb[1]
    return _extend_into_bump(_matrix_power(excess, 1))


def _extend_into_bump(excess: Array) -> Array:
    """Where the carrier is held out, tie it to the free channels as it is tied just above."""
    above = excess[BUMP_LMAX + 2 : 2 * BUMP_LMAX].mean(axis=0)
    gains = np.linalg.solve(above[:-1, :-1] + 0.03 * np.eye(CHANNELS - 1), above[:-1, -1])
    spread = np.vstack([np.eye(CHANNELS - 1), gains])
    bump = spread @ excess[: BUMP_LMAX + 1, :-1, :-1] @ spread.T
    bump[:, -1, -1] += max(above[-1, -1] - gains @ above[:-1, :-1] @ gains, 0)
    return np.concatenate([bump, excess[BUMP_LMAX + 1 :]])


def _bands(peaks: tuple[int, ...]) -> Array:
    """(band, l): triangles in log l that sum to one."""
    return np.array([np.interp(np.log(_ELL + 3), np.log(np.add(peaks, 3)), row) for row in np.eye(len(peaks))])


def _scatter(alm: Array, bands: Array) -> Array:
    """(..., k, alm) to the sums of products over each band's modes, (..., band, k, k)."""
    weights = (bands[:, degrees(FIELD_LMAX)] * multiplicity(FIELD_LMAX)).astype(np.float32)
    return np.stack([((alm * weight) @ alm.conj().swapaxes(-1, -2)).real for weight in weights], axis=-3).astype(float)


def _matrix_power(matrices: Array, exponent: float) -> Array:
    """A power of symmetric matrices, with negative eigenvalues taken as zero."""
    values, vectors = np.linalg.eigh(matrices)
    return np.asarray((vectors * np.maximum(values, 0)[..., None, :] ** exponent) @ vectors.swapaxes(-1, -2))
