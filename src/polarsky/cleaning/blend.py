"""Every cleaner is a blend: a map that holds the CMB, less local multiples of maps that hold none.

The multiples are gains, with shape (scale, regressor, *CELLS.shape). Local powers are over the local noise.
"""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from polarsky.cleaning.channels import MODELLED, Channels
from polarsky.cleaning.spectral_fields import FieldFit
from polarsky.sky.cmb import lensing_bb
from polarsky.sphere.cells import CELLS, blur, pool, spread
from polarsky.sphere.harmonics import Array, mix, scale
from polarsky.sphere.needlets import Needlet, needlet_family
from polarsky.threads import in_parallel

# Every cleaning has the first TRAINED_SCALES. Any that follow are treated as the last of those is.
_PEAKS, TRAINED_SCALES = (3, 7, 13, 23, 40, 70, 120, 200, 310, 470), 7
# The first scales reach into the reionization bump, where modes are few and precious.
BUMP_SCALES = 3
FIELD_REGRESSORS = 8


@cache
def needlets_to(lmax: int) -> tuple[Needlet, ...]:
    return needlet_family(tuple(peak for peak in _PEAKS if peak <= lmax), lmax)


@dataclass(frozen=True)
class Blend:
    channels: Channels
    maps: Array
    """(regressor + 1, E or B, alm), over unit noise. The last holds the CMB."""
    noise_loadings: Array
    """(l, regressor + 1, source): how independent sources of unit noise enter the maps."""
    unit_uk: Array
    let_in: Array
    """(l, 2): how much of the first two channels is left in the last map, because their noise would do more harm."""
    doubt: Array | None
    """That of the spectral fields, if they were fitted."""

    @property
    def needlets(self) -> tuple[Needlet, ...]:
        return needlets_to(self.channels.lmax)

    @property
    def trained_scales(self) -> Array:
        """For each scale, the one whose trained numbers serve it."""
        return np.minimum(np.arange(len(self.needlets)), TRAINED_SCALES - 1)

    @property
    def forfeit(self) -> Array:
        """On CELLS: how far the spectral fields were free to take the CMB."""
        return np.zeros(CELLS.shape) if self.doubt is None else self.doubt[-1]

    @cached_property
    def variance(self) -> Array:
        """The local noise on CELLS, over unit noise."""
        return self.channels.survey.variance_on(CELLS)

    @cached_property
    def moments(self) -> Array:
        """The local moments of the B-modes."""
        maps = self._b_maps
        moments = np.empty((len(maps), len(self.maps), len(self.maps), *CELLS.shape), np.float32)

        def fill(index: int) -> None:
            for row in range(len(self.maps)):
                products = pool(maps[index][row] * maps[index][row:], self.needlets[index].grid) / self.variance
                moments[index, row, row:] = moments[index, row:, row] = products

        in_parallel(fill, range(len(maps))[::-1])
        return moments

    @cached_property
    def powers(self) -> Array:
        """(scale, regressor, *cells): each regressor's power, averaged over several of its wavelengths."""
        kept, blurred = self.channels.survey.kept, []
        for needlet, local in zip(self.needlets, np.einsum("skkyx->skyx", self.moments)[:, :-1], strict=True):
            # Deep in a gap, it is the mean of the rest.
            width, mean = max(5, 130 / needlet.peak), local.mean(axis=(1, 2), keepdims=True) / kept.mean()
            blurred.append(blur(local + 0.01 * (1 - kept) * mean, width) / blur(kept + 0.01 * (1 - kept), width))
        return np.maximum(blurred, 1e-6)

    @cached_property
    def noise_moments(self) -> Array:
        """(scale, regressor + 1, regressor + 1): what noise alone puts in `moments`."""
        return self.scale_means(self.noise_loadings @ self.noise_loadings.swapaxes(1, 2))

    @cached_property
    def lensing(self) -> Array:
        """(scale, *cells): its power in the result."""
        return self.scale_means(lensing_bb(self.channels.lmax) / self.unit_uk**2)[:, None, None] / self.variance

    def noise_power(self, gains: Array) -> Array:
        """(scale, *cells): the instrument's noise in the result. At each l, the gains of two scales mix."""
        weights = np.concatenate([-gains, np.ones_like(gains[:, :1])], axis=1).reshape(len(gains), -1, CELLS.size)
        squares, powers = np.array([needlet.window**2 for needlet in self.needlets]), []
        for index, needlet in enumerate(self.needlets):
            near = slice(max(index - 1, 0), index + 2)
            loadings = np.einsum("tl,lks->tkls", squares[near] * np.sqrt(needlet.modes), self.noise_loadings)
            loadings, local = loadings.reshape(-1, loadings[0, 0].size), weights[near].reshape(-1, CELLS.size)
            powers.append(np.sum(local * (loadings @ loadings.T @ local), axis=0) / needlet.modes.sum())
        return np.reshape(powers, (-1, *CELLS.shape))

    def local_products(self, b_uk: Array, with_regressors: bool = False) -> Array:
        """(scale, map, *cells): a scalar field times each regressor, if asked, and then times itself."""
        products = []
        for needlet, regressors in zip(self.needlets, self._b_maps, strict=True):
            own = needlet.split(scale(b_uk, 1 / self.unit_uk))[None]
            products.append(pool(own * np.concatenate([regressors[: -1 if with_regressors else 0], own]), needlet.grid))
        return np.array(products) / self.variance

    def scale_means(self, by_degree: Array) -> Array:
        """Average over each scale's modes, along the first axis."""
        return np.tensordot([needlet.modes / needlet.modes.sum() for needlet in self.needlets], by_degree, 1)

    def cleaned_e(self, gains: Array) -> Array:
        return self._subtract(gains, self.maps[-1, 0], [n.split(self.maps[:-1, 0]) for n in self.needlets])

    def cleaned_b(self, gains: Array) -> Array:
        """The result in uK_CMB. Leading axes of the gains are a batch."""
        return self._subtract(gains, self.maps[-1, 1], [maps[:-1] for maps in self._b_maps])

    @cached_property
    def _b_maps(self) -> list[Array]:
        return [needlet.split(self.maps[:, 1]) for needlet in self.needlets]

    def _subtract(self, gains: Array, base: Array, regressors: list[Array]) -> Array:
        for needlet, local, maps in zip(self.needlets, np.moveaxis(gains, -4, 0), regressors, strict=True):
            base = base - needlet.merge(np.einsum("...kyx,kyx->...yx", spread(local, needlet.grid), maps))
        return scale(base, self.unit_uk)


def make_blend(channels: Channels, fit: FieldFit | None) -> Blend:
    """Without a fit, the carrier against every CMB-free channel, which spans all that an ILC of the bands can do."""
    maps = np.concatenate([channels.free, channels.carrier[None]])
    loadings = np.tile(np.diag(np.append(channels.present, 1.0)), (channels.lmax + 1, 1, 1))
    loadings[:, -1, :MODELLED] = channels.noise_shares
    loadings[:, -1, -1] = np.sqrt(np.maximum(1 - np.sum(channels.noise_shares**2, axis=1), 0))
    if fit is None:
        return _relaxed(channels, maps, loadings, None)
    return _relaxed(channels, *_after_fields(channels, fit, loadings), fit.doubt)


def carried(channels: Channels) -> Array:
    """(l, 2): what the carrier holds of channels 3 and 4 when only beta_d and beta_s vary."""
    seen, wanted = channels.response[:, :2, :2], channels.response[:, -1, :2]
    first = np.divide(wanted[:, 0], seen[:, 0, 0], out=np.zeros(len(seen)), where=seen[:, 0, 0] != 0)
    left = wanted[:, 1] - first * seen[:, 0, 1]
    return np.column_stack([first, np.divide(left, seen[:, 1, 1], out=np.zeros(len(seen)), where=seen[:, 1, 1] != 0)])


def _after_fields(channels: Channels, fit: FieldFit, plain: Array) -> tuple[Array, Array]:
    """The carrier less its predicted foregrounds, against the maps along which that prediction can err.

    They are the two amplitudes, what the fields leave of three more channels, and three parts of
    the prediction: from beta_d, from beta_s, and the rest. The fields' own noise counts as residual.
    """
    of_indices, of_carrier = fit.foregrounds[:2], fit.foregrounds[-1]
    leftovers = channels.free[2:MODELLED] - fit.foregrounds[:-1]
    rest = of_carrier - mix(carried(channels)[:, None], of_indices)
    base = channels.carrier - of_carrier
    base[1] -= fit.refinement
    loadings = np.concatenate([plain[:, :MODELLED], np.zeros_like(plain[:, :3]), plain[:, -1:]], axis=1)
    return np.concatenate([channels.free[:2], leftovers, of_indices, rest, base[None]]), loadings


def _relaxed(channels: Channels, maps: Array, loadings: Array, doubt: Array | None) -> Blend:
    """Stop nulling a foreground where it is fainter than the noise that this costs.

    Gains could do so too, but wide beams make that cost change too fast with l for one gain a scale.
    """
    shares = channels.noise_shares[:, :2]
    let_in = np.linalg.solve(np.eye(2) + channels.amplitude_covariance, shares[..., None])[..., 0]
    size = np.sqrt(1 - np.sum(let_in * shares, axis=1))
    maps[-1] = scale(maps[-1] - mix(let_in[:, None], maps[:2])[0], 1 / size)
    loadings[:, -1, :2] -= let_in
    loadings[:, -1] /= size[:, None]
    return Blend(channels, maps, loadings, channels.unit_uk * size, let_in / size[:, None], doubt)
