"""The Gaussian likelihood of the reionization bump on a cut sky.

The data are the pseudo-coefficients that the mask leaves well measured. Their covariance knows
where on the sky the residual is, so clean regions count for more. Each band's residual has an
amplitude of its own, marginalised under the prior that the calibration gives.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.special import logsumexp, ndtri
from scipy.stats import qmc

from polarsky.inference.bandpowers import BUMP_BANDS, EDGES, Window
from polarsky.inference.calibration import CalibratedSpectrum
from polarsky.inference.estimate import Estimate
from polarsky.sky.cmb import lensing_bb, tensor_bb
from polarsky.sphere.cells import spread
from polarsky.sphere.harmonics import (
    Array,
    alm_size,
    analyze,
    degrees,
    fade,
    gauss_grid,
    gauss_grid_for,
    multiplicity,
    resize,
    scale,
    synthesize,
)
from polarsky.sphere.masks import MASK_GRID
from polarsky.threads import in_parallel

_BUMP_LMAX = int(EDGES[BUMP_BANDS]) - 1
# The mask mixes in smaller scales; they are faded out by this l.
_LMAX = 39
# Modes that keep less of their power under the mask than this share of the best are mostly edge.
_CONCENTRATION = 0.03
# Draws of the amplitudes, and the groups of like draws that share one basis.
_DRAWS, _BASES = 128, 4
# The prior on the log amplitudes is Student's t: foregrounds that nobody simulated make its tails heavy.
_DEGREES_OF_FREEDOM = 5
_PROPOSAL_WIDTH = 1.5


@dataclass(frozen=True)
class BumpLikelihood:
    """A function of r alone. For each draw of the amplitudes, the modes are turned to be all but independent."""

    variances: Array
    """(draw, mode): of all but the tensor signal, whose variance is r."""
    powers: Array
    log_weights: Array

    def __call__(self, r: Array | float) -> Array:
        """The log likelihood at each r."""
        # Single precision holds each mode's change from r = 0, though not the sum of all their terms.
        pulls, ones = self.powers / self.variances, np.ones(self.powers.shape[1], np.float32)
        at_zero = self.log_weights - np.sum(pulls + np.log(self.variances), axis=-1) / 2
        precisions, pulls = (1 / self.variances).astype(np.float32), pulls.astype(np.float32)

        def change(value: np.float32) -> Array:
            growth = value * precisions + 1
            return (pulls / growth - pulls + np.log(growth)) @ ones

        changes = np.array([change(value) for value in np.ravel(r).astype(np.float32)])
        return logsumexp(at_zero - changes / 2, axis=-1).reshape(np.shape(r))


NO_BUMP = BumpLikelihood(np.zeros((1, 0)), np.zeros((1, 0)), np.zeros(1))


def bump_likelihood(estimate: Estimate, window: Window, spectrum: CalibratedSpectrum, a_lens: float) -> BumpLikelihood:
    """Lensing is faint here, so A_lens is held at the value that the smaller scales give."""
    ell, centres = np.arange(_LMAX + 1), (spectrum.edges[1:] + spectrum.edges[:-1] - 1) / 2
    transfer = np.interp(ell, centres, spectrum.transfer)
    # In this basis the tensor signal's covariance is r times the identity.
    modes = _measured_modes(window.weights)
    modes = _combined(np.linalg.inv(np.linalg.cholesky(_covariance(modes, transfer * tensor_bb(_LMAX)))), modes)
    restored = scale(resize(estimate.b, _LMAX), np.interp(ell, centres, window.kept * np.ones(len(centres))) ** -0.5)
    data = (modes @ (restored * multiplicity(_LMAX)).conj()).real

    noises, residuals = _local_covariances(modes, estimate)
    known = _covariance(modes, a_lens * transfer * lensing_bb(_LMAX)) + noises.sum(axis=0)
    peaks = [needlet.peak for needlet in estimate.needlets[: len(residuals)]]
    residuals *= np.interp(peaks, centres, spectrum.residual_boost)[:, None, None]

    draws, log_weights = _amplitude_draws()
    amplitudes = np.exp(draws @ np.linalg.cholesky(spectrum.covariance[:BUMP_BANDS, :BUMP_BANDS]).T)
    # The first needlets peak in the bump's bands, one in each.
    by_scale = amplitudes[:, np.minimum(np.arange(len(residuals)), BUMP_BANDS - 1)]

    def diagonalized(alike: Array) -> Array:
        vectors = np.linalg.eigh(known + np.tensordot(alike.mean(axis=0), residuals, 1))[1]
        of_known, of_residuals = (np.sum(matrices @ vectors * vectors, axis=-2) for matrices in (known, residuals))
        return np.array(np.broadcast_arrays(of_known + alike @ of_residuals, (data @ vectors) ** 2))

    order = np.argsort(amplitudes.prod(axis=1))
    variances, powers = np.concatenate(in_parallel(diagonalized, np.split(by_scale[order], _BASES)), axis=1)
    return BumpLikelihood(variances, powers, log_weights[order])


def _measured_modes(weights: Array) -> Array:
    """(mode, alm): fields whose inner products with the sky are the data."""
    ell = degrees(_LMAX)
    units = np.eye(alm_size(_LMAX))[(ell > 1) & (ell <= _BUMP_LMAX)] / np.sqrt(multiplicity(_LMAX))
    harmonics = np.concatenate([units, 1j * units[units.argmax(axis=1) > _LMAX]])
    grid = gauss_grid(_LMAX + _BUMP_LMAX + 1)
    smooth_weights = synthesize(analyze(weights, MASK_GRID, _LMAX + _BUMP_LMAX), grid)
    modes = analyze(synthesize(harmonics.astype(np.complex64), grid) * smooth_weights.astype(np.float32), grid, _LMAX)
    modes = scale(modes.astype(complex), fade(_BUMP_LMAX + 4, _LMAX + 1, _LMAX) * (np.arange(_LMAX + 1) > 1))
    kept, vectors = np.linalg.eigh(_covariance(modes, np.ones(_LMAX + 1)))
    return _combined(vectors.T[kept > _CONCENTRATION * kept[-1]], modes)


def _combined(matrix: Array, modes: Array) -> Array:
    return np.asarray(matrix @ modes.view(float)).view(complex)


def _covariance(modes: Array, power: Array) -> Array:
    flat = modes.view(float) * np.sqrt(power[degrees(_LMAX)] * multiplicity(_LMAX)).repeat(2)
    return flat @ flat.T


def _local_covariances(modes: Array, estimate: Estimate) -> Array:
    """(noise or residual, scale, mode, mode): the covariances of errors whose power varies over the sky."""
    spectra = estimate.scale_spectra[:, : _LMAX + 1]

    def of_scale(index: int) -> Array:
        lmax = int(np.flatnonzero(spectra[index])[-1])
        grid = gauss_grid_for(max(lmax, 23))
        maps = synthesize(scale(resize(modes, lmax).astype(np.complex64), np.sqrt(spectra[index])), grid)
        powers = spread(np.array([estimate.noise[index], estimate.residual[index]]), grid)
        weights = np.sqrt(powers * grid.area * estimate.survey.variance_on(grid), dtype=np.float32)
        return np.array([(flat := (maps * weight).reshape(len(modes), -1)) @ flat.T for weight in weights], float)

    return np.stack(in_parallel(of_scale, range(spectra.any(axis=1).sum())), axis=1)


@cache
def _amplitude_draws() -> tuple[Array, Array]:
    """Evenly spread points in units of the prior's deviation, and the log of their weights."""
    normal = ndtri(qmc.Sobol(BUMP_BANDS, scramble=False).random(_DRAWS) + 0.5 / _DRAWS)
    squared = np.sum(normal**2, axis=1)
    log_prior = -(_DEGREES_OF_FREEDOM + BUMP_BANDS) / 2 * np.log1p(_PROPOSAL_WIDTH**2 * squared / _DEGREES_OF_FREEDOM)
    return _PROPOSAL_WIDTH * normal, log_prior + squared / 2
