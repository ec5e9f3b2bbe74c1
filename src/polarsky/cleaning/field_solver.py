"""The linear model of a sky whose spectral laws vary, and its solution by conjugate gradients.

Each departure from the mean law is a Gaussian random field that multiplies the measured Q + iU of
dust or synchrotron. The data are three CMB-free channels and, last, the carrier.
"""

from dataclasses import dataclass

import numpy as np

from polarsky.cleaning.channels import Channels, foreground_risk
from polarsky.sphere.harmonics import (
    Array,
    Grid,
    analyze,
    degrees,
    fade,
    gauss_grid,
    gauss_grid_for,
    lmax_of,
    mix,
    multiplicity,
    resize,
    scale,
    synthesize,
)

FIELD_LMAX = 79
GRID = gauss_grid(FIELD_LMAX + 1)
# The Galactic plane would ring over the whole sky if the data stopped sharply.
DATA_WINDOW = fade(45, FIELD_LMAX + 1, FIELD_LMAX)
CHANNELS = 4
# The plane leads the mean brightness, and the faint sky converges faster if the preconditioner takes less of it.
_SOFTENING = 0.3
# About what chi-squared has left to gain when the solver stops.
_SETTLED = 1e-4


@dataclass(frozen=True)
class Field:
    """One way for the law to vary, as in a column of Channels.response, with the prior that the data then revise."""

    template: int  # 0 for dust, 1 for synchrotron
    deviation: float
    slope: float


# Fields that turn the angle with frequency are left out: with them, the E-modes say less about the B-modes,
# and even a sky of several clouds comes out worse.
FIELDS = (
    Field(template=0, deviation=0.03, slope=-2.0),
    Field(template=1, deviation=0.08, slope=-3.0),
    Field(template=0, deviation=2.0, slope=-2.4),
    Field(template=0, deviation=0.018, slope=-2.4),
)


@dataclass(frozen=True)
class Prior:
    field_root: Array
    """(l, field, field): a root of the covariance of the fields."""
    excess: Array
    """(l, channel, channel): the covariance of the foregrounds that the fields miss, over unit noise."""
    cmb: Array
    """(E or B, l): the CMB's power in the carrier, over unit noise."""

    def noise_root(self) -> Array:
        """(E or B, l, channel, channel): the Cholesky factor of all that is not the fields."""
        covariance = np.array([self.excess + np.eye(CHANNELS)] * 2)
        covariance[..., -1, -1] += self.cmb
        return np.linalg.cholesky(covariance)


class Products:
    """Fields times templates on one grid: the map from fields to the four changes of law, and its adjoint."""

    def __init__(self, templates: Array, grid: Grid) -> None:
        self.templates, self.grid = templates, grid
        self.maps = synthesize(templates, grid, spin=2)[[field.template for field in FIELDS]]

    def forward(self, fields: Array) -> Array:
        return analyze(synthesize(fields, self.grid)[:, :, None] * self.maps, self.grid, lmax_of(self.templates), 2)

    def adjoint(self, changes: Array) -> Array:
        maps = synthesize(changes, self.grid, spin=2)
        return analyze(np.einsum("bfqyx,fqyx->bfyx", maps, self.maps), self.grid, FIELD_LMAX)


class FieldModel:
    """What every solution for one sky shares."""

    def __init__(self, channels: Channels) -> None:
        self.response, self.unit_uk = channels.response, channels.unit_uk
        self.data = np.concatenate([channels.free[2:5], channels.carrier[None]])
        self.coarse = Products(scale(resize(channels.templates, FIELD_LMAX), DATA_WINDOW), GRID)
        templates = scale(channels.templates, fade(0.84 * channels.lmax, channels.lmax + 1, channels.lmax))
        self.fine = Products(templates, gauss_grid_for(channels.lmax))
        # The model is only first order, so it errs most where the Galaxy is bright. Ignoring those
        # parts would be worse: B is not local, and their errors would reach the whole sky.
        self.trust = (1 + foreground_risk(channels, GRID) / 20_000) ** -0.25
        self.observed_share = 1 - channels.survey.missing.mean()
        self.noise_deviation = np.sqrt(channels.survey.variance_on(GRID))
        self.trust *= channels.survey.weights_on(GRID) / self.noise_deviation


class System:
    """The least-squares problem for one prior and one choice of the carrier's modes.

    `heed` (E or B, l) picks the carrier's modes: one at 0 is held out, so the fit cannot eat its CMB.
    The unknowns are the fields in units of their prior, with a leading batch axis. Each channel also
    takes free multiples of the two templates, which absorb any error in the mean law.
    """

    def __init__(self, model: FieldModel, prior: Prior, heed: Array) -> None:
        self.model = model
        whitening = np.tril(np.linalg.inv(prior.noise_root()))  # Exactly, or a held-out carrier would not vanish.
        whitening[..., -1, :] *= heed[..., None]
        response = whitening @ model.response[: FIELD_LMAX + 1]
        self._whitening, self._response = _by_mode(whitening), _by_mode(response)
        self._field_root = _by_mode(prior.field_root)
        self._root_area = np.sqrt(GRID.area, dtype=np.float32)

        templates = np.einsum("ijen,ten->jtien", self._whitening, model.coarse.templates)
        columns = self.weigh(templates.reshape(-1, *templates.shape[2:]))
        products = columns.astype(float) @ columns.T
        # A carrier that is wholly held out has no multiples.
        self._unmix = np.linalg.inv(np.linalg.cholesky(products + np.diag(np.diag(products) == 0)))
        self._template_basis = (self._unmix @ columns).astype(np.float32)
        self._preconditioner = _by_mode(self._invert_mean_curvature(response, prior.field_root))

        data = scale(resize(model.data, FIELD_LMAX), DATA_WINDOW)
        self.data = self.weigh(np.einsum("ijen,jen->ien", self._whitening, data)[None])

    def weigh(self, whitened: Array, factor: Array | float = 1) -> Array:
        """(batch, channel, 2, alm) to flat, weighted maps of E and B, whose squares sum to chi^2."""
        return (synthesize(whitened, GRID) * (self.model.trust * self._root_area * factor)).reshape(len(whitened), -1)

    def predict(self, unknowns: Array) -> Array:
        changes = self.model.coarse.forward(_apply(self._field_root, unknowns))
        return self.weigh((self._response * changes[:, None]).sum(axis=2))

    def misfit(self, data: Array, unknowns: Array) -> Array:
        """The weighted residual of each channel, as (batch, channel, 2, alm)."""
        return self._analyze(data - self.predict(unknowns), 1 / self._root_area)

    def solve(self, data: Array, steps: int, start: Array | None = None) -> Array:
        """Take `steps` of preconditioned conjugate gradients towards the most probable unknowns."""
        unknowns = np.zeros((len(data), *self._field_root.shape[1:]), np.complex64) if start is None else start
        gradient = self._adjoint(data - self.predict(unknowns)) - unknowns
        direction = _apply(self._preconditioner, gradient)
        size = _dot(gradient, direction)
        for _ in range(steps):
            # With few bands the solution is soon exact, and further steps would only stir the rounding.
            if (settled := size < _SETTLED).all():
                break
            change = self._adjoint(self.predict(direction)) + direction
            length = np.where(settled, 0, size / _dot(direction, change))
            unknowns, gradient = unknowns + length * direction, gradient - length * change
            downhill = _apply(self._preconditioner, gradient)
            size, previous = _dot(gradient, downhill), size
            direction = downhill + np.where(settled, 0, size / previous) * direction
        return unknowns

    def foregrounds(self, unknowns: Array) -> Array:
        """What a solution for this sky's data puts in each channel, as (channel, 2, alm)."""
        left = (self.data - self.predict(unknowns))[0]
        multiples = (self._unmix.T @ (self._template_basis @ left)).reshape(CHANNELS, 2).astype(np.float32)
        varying = mix(self.model.response, self.model.fine.forward(_apply(self._field_root, unknowns))[0])
        return np.asarray(varying + np.einsum("jt,ten->jen", multiples, self.model.fine.templates))

    def _analyze(self, flat: Array, weight: Array) -> Array:
        flat = flat - (flat @ self._template_basis.T) @ self._template_basis
        return analyze(flat.reshape(len(flat), CHANNELS, 2, *GRID.shape) * weight, GRID, FIELD_LMAX)

    def _adjoint(self, flat: Array) -> Array:
        whitened = self._analyze(flat, self.model.trust / self._root_area)
        fields = self.model.coarse.adjoint((self._response * whitened[:, :, None]).sum(axis=1))
        return _apply(self._field_root.swapaxes(0, 1), fields)

    def _invert_mean_curvature(self, response: Array, field_root: Array) -> Array:
        """The inverse of the normal matrix for a sky that is equally bright everywhere."""
        # The templates' structure ties even the smoothest field to data at l of 14 or so.
        by_degree = np.einsum("elji,eljk->lik", response, response)[np.maximum(np.arange(FIELD_LMAX + 1), 14)] / 2
        maps = (self.model.coarse.maps * self.model.trust * self._root_area).reshape(len(FIELDS), -1)
        curvature = _SOFTENING * by_degree * (maps @ maps.T) / (4 * np.pi)
        return np.linalg.inv(field_root.swapaxes(1, 2) @ curvature @ field_root + np.eye(len(FIELDS)))


def _by_mode(matrices: Array) -> Array:
    """(..., l, i, j) to (i, j, ..., alm)."""
    return np.take(np.moveaxis(matrices, (-2, -1), (0, 1)).astype(np.float32), degrees(FIELD_LMAX), axis=-1)


def _apply(matrices: Array, vectors: Array) -> Array:
    return np.asarray((matrices * vectors[:, None]).sum(axis=2))


def _dot(first: Array, second: Array) -> Array:
    """Of positive forms, and never quite 0."""
    return ((first.conj() * second).real * multiplicity(FIELD_LMAX)).sum(axis=(1, 2), keepdims=True) + 1e-20
