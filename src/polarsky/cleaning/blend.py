"""Every cleaner is a blend: a map that holds the CMB, less local multiples of maps that hold none.

The multiples are gains, with shape (scale, regressor, *CELLS.shape).
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from polarsky.cleaning.channels import MODELLED, WORKING_LMAX, Channels
from polarsky.cleaning.spectral_fields import FieldFit
from polarsky.sphere.cells import blur, pool, spread
from polarsky.sphere.harmonics import Array, mix, scale, spectrum
from polarsky.sphere.needlets import needlet_family

NEEDLETS = needlet_family((3, 7, 13, 23, 40, 70, 120), WORKING_LMAX)
# The first scales reach into the reionization bump, where modes are few and precious.
BUMP_SCALES = 3
FIELD_REGRESSORS = 8


@dataclass(frozen=True)
class Blend:
    maps: Array
    """(regressor + 1, E or B, alm), over unit noise. The last holds the CMB."""
    noise_loadings: Array
    """(l, regressor + 1, source): how independent sources of unit noise enter the maps."""
    unit_uk: Array
    leverages: Array
    """(scale, 5): what the instrument's bands make of each change of law. See `_leverages`."""

    @cached_property
    def moments(self) -> Array:
        """The local moments of the B-modes."""
        return local_moments(self.maps[:, 1])

    @cached_property
    def powers(self) -> Array:
        """(scale, regressor, *cells): each regressor's power, averaged over several of its wavelengths."""
        local = np.einsum("skkyx->skyx", self.moments)[:, :-1]
        blurred = [blur(power, max(5, 130 / needlet.peak)) for needlet, power in zip(NEEDLETS, local, strict=True)]
        return np.maximum(blurred, 1e-6)

    @cached_property
    def noise_moments(self) -> Array:
        """(scale, regressor + 1, regressor + 1): what noise alone puts in `moments`."""
        return scale_means(self.noise_loadings @ self.noise_loadings.swapaxes(1, 2))

    def noise_power(self, gains: Array) -> Array:
        """(scale, *cells): the instrument's noise in the result, over unit noise."""
        weights = np.concatenate([-gains, np.ones_like(gains[:, :1])], axis=1)
        return np.einsum("sayx,sab,sbyx->syx", weights, self.noise_moments, weights, optimize=True)

    def local_power(self, b_uk: Array) -> Array:
        """(scale, *cells): of any scalar field, over unit noise."""
        return local_moments(scale(b_uk, 1 / self.unit_uk)[None])[:, 0, 0]

    def cleaned_e(self, gains: Array) -> Array:
        return self._subtract(gains, self.maps[-1, 0], _split(self.maps[:-1, 0]))

    def cleaned_b(self, gains: Array) -> Array:
        """The result in uK_CMB. Leading axes of the gains are a batch."""
        return self._subtract(gains, self.maps[-1, 1], self._b_regressors)

    @cached_property
    def _b_regressors(self) -> list[Array]:
        return _split(self.maps[:-1, 1])

    def _subtract(self, gains: Array, base: Array, regressors: list[Array]) -> Array:
        for needlet, local, maps in zip(NEEDLETS, np.moveaxis(gains, -4, 0), regressors, strict=True):
            base = base - needlet.merge(np.einsum("...kyx,kyx->...yx", spread(local, needlet.grid), maps))
        return scale(base, self.unit_uk)


def make_blend(channels: Channels, fit: FieldFit | None) -> Blend:
    return channel_blend(channels) if fit is None else field_blend(channels, fit)


def channel_blend(channels: Channels) -> Blend:
    """The carrier against every CMB-free channel, which spans all that an ILC of the bands can do."""
    maps = np.concatenate([channels.free, channels.carrier[None]])
    loadings = np.tile(np.eye(len(maps)), (WORKING_LMAX + 1, 1, 1))
    loadings[:, -1, :MODELLED] = channels.noise_shares
    loadings[:, -1, -1] = np.sqrt(1 - np.sum(channels.noise_shares**2, axis=1))
    return Blend(maps, loadings, channels.unit_uk, _leverages(channels))


def field_blend(channels: Channels, fit: FieldFit) -> Blend:
    """The carrier less its predicted foregrounds, against the maps along which that prediction can err.

    They are the two amplitudes, what the fields leave of three more channels, and three parts of
    the prediction: from beta_d, from beta_s, and the rest. The fields' own noise counts as residual.
    """
    of_indices, of_carrier = fit.foregrounds[:2], fit.foregrounds[-1]
    leftovers = channels.free[2:MODELLED] - fit.foregrounds[:-1]
    rest = of_carrier - mix(_carried(channels)[:, None], of_indices)
    base = channels.carrier - of_carrier - mix(fit.leftover_gains[:, None], leftovers)

    blend = channel_blend(channels)
    plain = blend.noise_loadings
    loadings = np.concatenate([plain[:, :MODELLED], np.zeros_like(plain[:, :3]), plain[:, -1:]], axis=1)
    loadings[:, -1, 2:MODELLED] -= fit.leftover_gains
    maps = np.concatenate([channels.free[:2], leftovers, of_indices, rest, base])
    return replace(blend, maps=maps, noise_loadings=loadings)


def local_moments(alms: Array, others: Array | None = None) -> Array:
    """(scale, field, other field, *cells): local means of the products of scalar fields, as C_l."""
    first = _split(alms)
    second = first if others is None else _split(others)
    return np.array([pool(a[:, None] * b, n.grid) for n, a, b in zip(NEEDLETS, first, second, strict=True)])


def scale_means(by_degree: Array) -> Array:
    """Average over each scale's modes, along the first axis."""
    return np.tensordot([needlet.modes / needlet.modes.sum() for needlet in NEEDLETS], by_degree, 1)


def _carried(channels: Channels) -> Array:
    """(l, 2): what the carrier holds of channels 3 and 4 when only beta_d and beta_s vary."""
    return np.linalg.solve(channels.response[:, :2, :2].swapaxes(1, 2), channels.response[:, -1, :2, None])[..., 0]


def _leverages(channels: Channels) -> Array:
    """Five ratios of power: the carrier's to channel 3's and to channel 4's; those channels' to the two
    amplitudes', for typical changes of beta_d and beta_s; and the carrier's to dust's, for a change of
    T_d that the channels take for one of those."""
    carried, response = _carried(channels), channels.response
    template_power, channel_power = (
        spectrum(maps)[..., :20].sum(axis=(1, 2)) for maps in (channels.templates, channels.free[:2])
    )
    dust, synchrotron = np.sqrt(template_power / channel_power)
    hidden = response[:, -1, 2] - np.sum(carried * response[:, :2, 2], axis=1)
    seen = [0.03 * dust * response[:, 0, 0], 0.05 * synchrotron * response[:, 1, 1]]
    return scale_means(np.column_stack([carried, *seen, dust * hidden]) ** 2)


def _split(alms: Array) -> list[Array]:
    return [needlet.split(alms) for needlet in NEEDLETS]
