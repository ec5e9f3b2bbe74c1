"""The parts of a dust validation, which any worker can make. Each gives arrays named kind/field/source."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter, map_coordinates

from polarsky.dust import measures
from polarsky.dust.cascade import Growth
from polarsky.dust.coarse import CoarseDust
from polarsky.dust.forse.cascade import cut_large_scales, sub_patches
from polarsky.dust.forse.full_sky import grow_modes
from polarsky.dust.forse.model import ForseModel, generate
from polarsky.dust.forse.patches import PIXEL, SIDE
from polarsky.dust.full_sky import grow_full_sky
from polarsky.dust.model import DustModel
from polarsky.dust.patch import FlatPatch, PatchGrower
from polarsky.seeds import stream
from polarsky.sphere.harmonics import Array, analyze, healpix_grid, resize
from polarsky.sphere.minkowski import range_functionals
from polarsky.sphere.tiles import Tile

SHOWN = 4
_NSIDE = 1024


@dataclass(frozen=True)
class DustParts:
    coarse: CoarseDust
    model: DustModel
    forse: ForseModel | None
    tiles: list[Tile]
    weight: Array
    """On the sphere."""
    seed: int

    def full_sky(self, method: str) -> dict[str, Array]:
        """At 12'. ForSE+ goes with the filaments, whose intensity it borrows for the masks and the envelope."""
        i, q, u = grow_full_sky(self._growth(method, 12), _NSIDE, self.seed).values()
        grid = healpix_grid(_NSIDE)
        modes = np.array([analyze(i, grid, measures.LMAX), *analyze(np.array([q, u]), grid, measures.LMAX, spin=2)])
        found = self.of_modes(method, modes) | {f"spectra/{method}": measures.spectra_by_sky_fraction(modes)}
        return found | (self._of_forse(self.forse, modes[:1]) if self.forse and method == "filaments" else {})

    def of_modes(self, name: str, modes: Array) -> dict[str, Array]:
        fields = {"real": "I", "forse": "QU"}.get(name, "IQU")
        found: dict[str, Array] = {}
        for field, images in measures.relative_patches(modes, fields, self.tiles).items():
            found |= _of_patches(field, name, images)
        curves = measures.band_passed_functionals(modes, fields, self.weight)
        return found | {f"sphere_functionals/{field}/{name}": values for field, values in curves.items()}

    def fine(self, method: str, indices: range) -> dict[str, Array]:
        """A patch at 3' on each of these tiles."""
        patches = self._patches(self._growth(method, 3), self.tiles, indices, degrees=6)
        return _of_patches("I3", method, np.array([_fine_ratio(patch) for patch in patches]))

    def alike(self, method: str, indices: range) -> dict[str, Array]:
        """Realisations of the first tile at 12'."""
        patches = self._patches(self._growth(method, 12), self.tiles[:1] * indices.stop, indices, degrees=20)
        return {f"band_powers/{method}": np.array([measures.patch_band_powers(patch) for patch in patches])}

    def _of_forse(self, forse: ForseModel, intensity: Array) -> dict[str, Array]:
        eb = self.coarse.level * resize(grow_modes(self.coarse, 12, forse, self.seed), measures.LMAX)
        modes, rng = np.concatenate([intensity, eb]), stream(self.seed, "forse patches")
        found = self.of_modes("forse", modes)
        found["spectra/forse"] = measures.spectra_by_sky_fraction(modes) * [[np.nan], [1], [1], [np.nan]]
        large = [patch["Q"] for patch in cut_large_scales(self.coarse, self.tiles)]
        first, second = (forse.generator(True, beam, "Q") for beam in (12, 3))
        found |= _of_patches("I", "forse", generate(first, np.array([patch.image for patch in large]), rng))
        fine = generate(second, sub_patches(large, first, True, len(self.tiles), rng), rng)
        return found | _of_patches("I3", "forse", fine)

    def _growth(self, method: str, fwhm_arcmin: float) -> Growth:
        return Growth(self.coarse, fwhm_arcmin, method, self.model.generator())

    def _patches(self, growth: Growth, tiles: list[Tile], indices: range, degrees: float) -> Iterator[FlatPatch]:
        grower, seeds = PatchGrower(growth), stream(self.seed, "patch seeds").integers(2**63, size=indices.stop)
        for index in indices:
            yield grower.grow(tiles[index].colatitude, tiles[index].longitude, np.radians(degrees), int(seeds[index]))


def _of_patches(field: str, name: str, images: Array) -> dict[str, Array]:
    return {f"pictures/{field}/{name}": images[:SHOWN], f"patch_functionals/{field}/{name}": range_functionals(images)}


def _fine_ratio(patch: FlatPatch) -> Array:
    """I(3') / I(20') on the central 5 degrees, which is I(12') / I(80') on 20 degrees made four times smaller."""
    pixel_arcmin, intensity = 60 * np.degrees(patch.tile.pixel), patch.fields["I"]
    ratio = intensity / gaussian_filter(intensity, np.sqrt((20**2 - 3**2) / (8 * np.log(2))) / pixel_arcmin)
    positions = (len(ratio) - 1) / 2 + (np.arange(SIDE) - (SIDE - 1) / 2) * PIXEL / 4 / patch.tile.pixel
    return map_coordinates(ratio, np.meshgrid(positions, positions, indexing="ij"))
