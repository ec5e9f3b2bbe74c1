"""The most probable spectral fields under one prior, by conjugate gradients."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from polarsky.cleaning.field_model import (
    CHANNELS,
    ELL,
    FIELD_LMAX,
    FIELDS,
    GRID,
    TEMPLATE_OF,
    TYPICAL_L,
    FieldModel,
    Prior,
)
from polarsky.sphere.harmonics import Array, analyze, degrees, multiplicity, scale, synthesize
from polarsky.threads import in_parallel

_AREA = GRID.area.astype(np.float32)
# The plane leads the mean curvature, and the faint sky converges faster if the preconditioner takes little of it.
_SOFTENING = 0.002 * (ELL + 2)
_LEFT_SHARE = 2e-4
type Score = Callable[[Array], Array]


@dataclass(frozen=True)
class _Heeded:
    """Parts of the carrier's E or B: each is filtered in l, drawn as a scalar map, and weighed by pixel."""

    filters: Array
    weights: Array

    def __call__(self, alm: Array) -> Array:
        if len(self.weights) == 1 and self.weights.min() == 1:
            return alm * self.filters[0] ** 2
        maps = synthesize(alm * self.filters, GRID)
        return np.sum(self.filters * analyze(maps * self.weights, GRID, FIELD_LMAX), axis=0)


class System:
    """The unknowns are the fields in units of their prior, as (field, alm).

    The free channels are turned so that their excesses are independent, and all maps here are in those `axes`.
    """

    def __init__(self, model: FieldModel, prior: Prior) -> None:
        self.model, self.prior = model, prior
        excess, self.axes = prior.excess_root @ prior.excess_root.T, np.eye(CHANNELS)
        self.axes[:-1, :-1] = np.linalg.eigh(excess[:-1, :-1])[1].T
        self.excess = (self.axes @ excess @ self.axes.T).astype(np.float32)
        self.data, self.response = combine(self.axes, model.data), (self.axes @ model.response).astype(np.float32)

        free_excess = np.diag(self.excess)[:-1, None, None].clip(0) * model.dust_power
        self.free_weights = 1 / (model.variance + free_excess)
        self.gains = self.excess[:-1, -1, None, None] * model.dust_power * self.free_weights
        """What the carrier holds of each free channel's misfit."""
        self.hidden = (self.excess[-1, -1] - np.tensordot(self.excess[:-1, -1], self.gains, 1)).clip(0)
        self.hidden *= model.dust_power
        """The power of the excess that only the carrier shows."""

        noise = model.carrier_noise[:, TYPICAL_L].astype(np.float32)
        self._carrier_weights = 1 / (1 + (model.variance - 1) / noise[1])
        self._filters = ((ELL > 1) / np.sqrt(model.carrier_noise)).astype(np.float32)[:, degrees(FIELD_LMAX)]
        self._of_e = _Heeded(self._filters[:1], (1 / (1 + (model.noise_variance - 1) / noise[0]))[None])
        self._field_maps = model.templates[TEMPLATE_OF]
        self._field_root = _by_mode(prior.field_root)
        self._preconditioner = _by_mode(self._invert_mean_curvature())

        # Each channel takes free multiples of the templates, which absorb any error in the mean law or a band's gain.
        # Those of their turned copies absorb any in a band's angle.
        self._templates = with_turned(model.templates)
        self._blind = self.score_with(np.zeros(FIELD_LMAX + 1))
        self._weighted_templates = (self._templates * _AREA).reshape(len(self._templates), -1).T.copy()
        each = np.eye(CHANNELS * len(self._templates), dtype=np.float32)
        self._template_scores = np.array(in_parallel(lambda unit: self._blind(self.of_multiples(unit)), each))
        products = self._template_products(self._template_scores).astype(float)
        self._unmix = np.linalg.inv(products + 1e-3 * each)

    def score_with(self, heed: Array) -> Score:
        """The inverse covariance of the data, as a function of maps.

        Where the CMB is not forfeit, the carrier's B counts only by `heed`, a function of l, and only as far as
        it does at the antipode.
        """
        forfeit = self._carrier_weights * self.model.forfeit
        rest = self._carrier_weights * self.model.observed - forfeit
        rest = np.minimum(rest, np.roll(rest[::-1], GRID.shape[0], axis=1)).clip(0)
        parts = [(self._filters[1], forfeit), (scale(self._filters[1], np.sqrt(heed)), rest)][: 1 + int(heed.any())]
        of_b = _Heeded(*map(np.array, zip(*parts, strict=True)))

        def score(maps: Array) -> Array:
            maps = self._whitened(maps)
            carrier = np.einsum("cyx,cqyx->qyx", self._to_carrier, maps)
            e, b = analyze(carrier, GRID, FIELD_LMAX, spin=2)
            carrier = synthesize(np.array([self._of_e(e), of_b(b)]), GRID, spin=2)
            scores = self._to_carrier[:, None] * carrier
            scores[:-1] += self.free_weights[:, None] * maps[:-1]
            return self._whitened(scores)

        return score

    def blind_score(self, maps: Array) -> Array:
        """With no heed, and with the best multiples of the templates taken out."""
        scores = self._blind(maps)
        return scores - np.tensordot(self._best_multiples(scores), self._template_scores, 1)

    def multiples(self, misfit: Array) -> Array:
        return self._best_multiples(self._blind(misfit))

    def of_multiples(self, multiples: Array) -> Array:
        return combine(multiples.reshape(CHANNELS, -1), self._templates)

    def fields(self, unknowns: Array) -> Array:
        return _apply(self._field_root, unknowns)

    def predict(self, unknowns: Array) -> Array:
        return combine(self.response, synthesize(self.fields(unknowns), GRID)[:, None] * self._field_maps)

    def seen_excess(self, misfit: Array) -> Array:
        """The most probable excess in every channel, from the free ones."""
        weights = (self.free_weights * self.model.dust_power)[:, None]
        return combine(self.excess[:, :-1], weights * self._whitened(misfit)[:-1])

    def solve(self, score: Score, data: Array, guess: Array, steps: int, settled: float) -> Array:
        """Stops after `steps`, or when chi-squared has about `settled` left to gain, and a small share of all.

        The first step is along `guess`, so one that does not suit the data does no harm.
        """
        unknowns, gradient = np.zeros_like(guess), self._adjoint(score(data))
        settled = min(settled, _LEFT_SHARE * _dot(gradient, _apply(self._preconditioner, gradient)))
        # Each direction is made conjugate to all before it, or single precision would make the path chaotic.
        directions, duals = np.empty((2, steps + 1, 2 * guess.size), np.float32)
        for step in range(steps + bool(guess.any())):
            if step == 0 and guess.any():
                direction = guess
            elif _dot(gradient, direction := _apply(self._preconditioner, gradient)) <= settled:
                break
            directions[step] = _flat(direction) - duals[:step] @ _flat(direction) @ directions[:step]
            direction = directions[step].view(np.complex64).reshape(guess.shape)
            change = self._adjoint(score(self.predict(direction))) + direction
            # Maps in a wrong unit go beyond single precision. The checks will say so.
            if not 0 < (curvature := _dot(direction, change)) < np.inf:
                break
            duals[step] = _flat(change * multiplicity(FIELD_LMAX) / curvature)
            length = _dot(direction, gradient) / curvature
            unknowns, gradient = unknowns + length * direction, gradient - length * change
        return unknowns

    @cached_property
    def sensitivities(self) -> Array:
        """(field, channel, Q or U, *pixels): the free channels' answers over their noise, then what is left of
        the carrier's."""
        free = self.response[:-1].T[..., None, None] * np.sqrt(self.free_weights)
        carrier = np.tensordot(self.response.T, self._to_carrier, 1)
        return np.concatenate([free, carrier[:, None]], axis=1)[:, :, None] * self._field_maps[:, None]

    @cached_property
    def _to_carrier(self) -> Array:
        return np.concatenate([-self.gains, np.ones_like(self.gains[:1])])

    def _whitened(self, maps: Array) -> Array:
        """Take 1/f noise out of the free channels."""
        if self.model.whitening is None:
            return maps
        free = scale(analyze(maps[:-1], GRID, FIELD_LMAX, spin=2), self.model.whitening)
        return np.concatenate([synthesize(free, GRID, spin=2), maps[-1:]])

    def _template_products(self, scores: Array) -> Array:
        products = scores.reshape(-1, len(self._weighted_templates)) @ self._weighted_templates
        return products.reshape(*scores.shape[:-4], -1)

    def _best_multiples(self, scores: Array) -> Array:
        return (self._template_products(scores) @ self._unmix).astype(np.float32)

    def _adjoint(self, scores: Array) -> Array:
        maps = np.einsum("fqyx,fqyx->fyx", combine(self.response.T, scores), self._field_maps)
        return _apply(self._field_root.swapaxes(0, 1), analyze(maps, GRID, FIELD_LMAX))

    def _invert_mean_curvature(self) -> Array:
        """The inverse of the normal matrix for a sky that is equally bright everywhere."""
        weights = np.tile(_AREA, (CHANNELS, 1, 1, 1))
        weights[-1] *= self._carrier_weights * (0.3 + self.model.forfeit / 2) / self.model.carrier_noise[1, TYPICAL_L]
        rows, root = (self.sensitivities * np.sqrt(weights)).reshape(len(FIELDS), -1), self.prior.field_root
        curvature = _SOFTENING[:, None, None] * (rows @ rows.T) / (4 * np.pi)
        return np.linalg.inv(root.swapaxes(1, 2) @ curvature @ root + np.eye(len(FIELDS)))


def with_turned(fields: Array) -> Array:
    """(field, Q or U, ...) and then each turned by 45 degrees. E and B turn in the same way."""
    return np.concatenate([fields, np.stack([-fields[:, 1], fields[:, 0]], axis=1)])


def combine(matrix: Array, maps: Array) -> Array:
    """Along the first axis of the maps."""
    return (matrix.astype(np.float32) @ maps.reshape(len(maps), -1)).reshape(len(matrix), *maps.shape[1:])


def _by_mode(matrices: Array) -> Array:
    """(l, i, j) to (i, j, 2 alm), for the real and the imaginary part of each coefficient."""
    return np.take(np.moveaxis(matrices, 0, -1).astype(np.float32), degrees(FIELD_LMAX).repeat(2), axis=-1)


def _apply(matrices: Array, vectors: Array) -> Array:
    return np.einsum("ijn,jn->in", matrices, np.ascontiguousarray(vectors).view(np.float32)).view(np.complex64)


def _dot(first: Array, second: Array) -> float:
    return float(np.vdot(first, second * multiplicity(FIELD_LMAX)).real)


def _flat(alms: Array) -> Array:
    return alms.ravel().view(np.float32)
