"""One patch of Q or U, from 80' to 12' and on to 3'."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from polarsky.dust.coarse import CoarseDust
from polarsky.dust.forse import patches, scaling
from polarsky.dust.forse.model import generate
from polarsky.dust.forse.networks import Generator
from polarsky.dust.octaves import known_window
from polarsky.errors import InputError
from polarsky.sphere.harmonics import Array, beam_at, gauss_grid, gaussian_beam, scale, synthesize
from polarsky.sphere.tiles import Tile

INPUT_RANGE = (70.0, 90.0)


@dataclass(frozen=True)
class LargeScales:
    """A patch of Q or U at the input's beam. Its methods return the small scales that it lacks, in its unit."""

    image: Array
    coarse: CoarseDust

    def to_12(self, generator: Generator, rng: np.random.Generator | None) -> Array:
        made = generate(generator, self.image[None], rng)[0]
        return scaling.multiplied(
            self.image, made, patches.PIXEL, lambda ell: self._lacking(ell) * beam_at(12, ell) ** 2
        )

    def to_20(self, small_at_12: Array) -> Array:
        """The input of the second step."""
        return patches.enlarged(self.image + small_at_12)

    def to_3(self, small_at_12: Array, generator: Generator, rng: np.random.Generator | None) -> Array:
        large = self.to_20(small_at_12)
        made = generate(generator, patches.divide(large), rng)
        made -= made.mean(axis=(1, 2), keepdims=True)
        # Blending takes up to 44% of the power, so the scaling comes after it.
        fluctuation = patches.compose(made / (made.std(axis=(1, 2), keepdims=True) + 1e-9))

        def wanted(ell: Array) -> Array:
            return self._lacking(ell) * (beam_at(3, ell) ** 2 - beam_at(20, ell) ** 2)

        return patches.enlarged(small_at_12) + scaling.multiplied(
            large, fluctuation, patches.PIXEL / patches.ZOOM, wanted
        )

    def _lacking(self, ell: Array) -> Array:
        """The power law where the input has none, raised by what the tuning of B will take."""
        law = self._amplitude * self.coarse.spectra.ee(ell)
        return law * (1 - known_window(ell, self.coarse.top) ** 2) * 2 / (1 + scaling.b_mode_tuning(ell))

    @cached_property
    def _amplitude(self) -> float:
        def shape(ell: Array) -> Array:
            return (
                self.coarse.spectra.ee(ell)
                * (known_window(ell, self.coarse.top) * beam_at(self.coarse.fwhm_arcmin, ell)) ** 2
            )

        return scaling.fit_amplitude(self.image, patches.PIXEL, shape)


def cut_large_scales(coarse: CoarseDust, tiles: list[Tile]) -> list[dict[str, LargeScales]]:
    """Q and U about the meridians, cut as two unrelated scalars, as the paper does."""
    if not INPUT_RANGE[0] <= coarse.fwhm_arcmin <= INPUT_RANGE[1]:
        raise InputError(
            f"{coarse.source.name}: its beam is {coarse.fwhm_arcmin:g} arcmin; "
            "forse starts from 80, so smooth it to that, or use the default method"
        )
    grid, beam = gauss_grid(1024), gaussian_beam(coarse.fwhm_arcmin, int(coarse.top))
    maps = dict(zip("QU", synthesize(scale(coarse.polarization, beam), grid, spin=2), strict=True))
    return [{field: LargeScales(tile.cut(sky, grid), coarse) for field, sky in maps.items()} for tile in tiles]


def sub_patches(
    large: list[LargeScales], generator: Generator, stochastic: bool, count: int, rng: np.random.Generator
) -> Array:
    """Inputs of the step to 3', from the output of the step to 12': as many from each patch, at random."""
    chosen = []
    for patch in large[:: max(len(large) // count, 1)]:
        parts = patches.divide(patch.to_20(patch.to_12(generator, rng if stochastic else None)))
        chosen.append(parts[rng.choice(len(parts), -(-count // len(large)), replace=False)])
    return np.concatenate(chosen)[:count]
