"""Measure grown dust beside its Gaussian control and, if one is given, a real sharp map."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter, map_coordinates
from tqdm import tqdm

from polarsky.dust import measures
from polarsky.dust.cascade import Growth
from polarsky.dust.coarse import read_coarse
from polarsky.dust.forse.cascade import INPUT_RANGE, cut_large_scales, sub_patches
from polarsky.dust.forse.full_sky import grow_modes
from polarsky.dust.forse.model import generate, load_forse
from polarsky.dust.forse.patches import PIXEL, SIDE
from polarsky.dust.full_sky import grow_full_sky
from polarsky.dust.model import load_dust_model
from polarsky.dust.patch import FlatPatch, PatchGrower
from polarsky.dust.reference import ReferenceSky, check_galactic, random_tiles
from polarsky.dust.spectra import DustSpectra
from polarsky.errors import InputError
from polarsky.seeds import stream
from polarsky.sphere.harmonics import Array, analyze, healpix_grid, resize
from polarsky.sphere.maps import SkyMap
from polarsky.sphere.masks import MASK_GRID, resample_mask
from polarsky.sphere.minkowski import overlap, range_functionals
from polarsky.sphere.tiles import Tile
from polarsky.workflows.dust_sources import coarse_source

_NSIDE = 1024
# The sines of the latitudes of the patches: clear of the plane, and of the poles, where a map is mostly noise.
_HEIGHTS = (0.4, 0.9)
_SHOWN = 4
_METHODS = ("filaments", "gaussian")


@dataclass(frozen=True)
class DustValidation:
    """Keys are (field, source). Fields are "I", "Q", "U" at 12' and "I3" at 3'; sources are the methods and "real".

    ForSE+ makes no intensity: its "I" and "I3" are the factors that multiply Q, which it trains to look like intensity.
    """

    pictures: dict[tuple[str, str], Array]
    patch_functionals: dict[tuple[str, str], Array]
    sphere_functionals: dict[tuple[str, str], Array]
    spectra: dict[str, Array]
    """By method: `measures.spectra_by_sky_fraction`."""
    correlations: dict[str, Array]
    """By method: the correlation matrix of polarized band powers over realisations of one patch."""
    settings: dict[str, object]

    @property
    def overlaps(self) -> dict[str, list[float]]:
        """Intensity against the real sky at 12', and polarization against the Gaussian control."""
        curves = self.patch_functionals
        pairs = [((field, method), ("I", "real")) for field in ("I", "I3") for method in (*_METHODS, "forse")]
        pairs += [((field, method), (field, "gaussian")) for field in "QU" for method in ("filaments", "forse")]
        return {
            f"{' '.join(first)} against {second[1]}": overlap(curves[first], curves[second]).tolist()
            for first, second in pairs
            if first in curves and second in curves
        }


def validate_dust(
    source: SkyMap | str | Path,
    reference: ReferenceSky | None = None,
    mask: SkyMap | None = None,
    seed: int = 0,
    patches: int = 80,
    realisations: int = 60,
    input_fwhm_arcmin: float | None = None,
    weights: str | Path | None = None,
    forse_weights: str | Path | None = None,
) -> DustValidation:
    """`mask` is for the functionals on the sphere; without it they are taken more than 20 degrees from the equator."""
    if not (_SHOWN <= patches <= 1000 and 4 <= realisations <= 1000):
        raise InputError(
            f"{patches} patches and {realisations} realisations were asked for; give from 4 to 1000 of each"
        )
    generator, sky = load_dust_model(weights).generator(), coarse_source(source, input_fwhm_arcmin, seed)
    if "I" not in sky.fields:
        raise InputError(f"{sky.name}: has no intensity, which validation needs; give a map of I, Q and U")
    check_galactic(sky)
    coarse = read_coarse(sky, DustSpectra())
    with_forse = forse_weights is not None or INPUT_RANGE[0] <= coarse.fwhm_arcmin <= INPUT_RANGE[1]
    tiles = random_tiles(reference, patches, PIXEL, SIDE, stream(seed, "patches"), _at_mid_latitude)
    forse, large = (
        load_forse(forse_weights),
        [patch["Q"] for patch in cut_large_scales(coarse, tiles)] if with_forse else [],
    )
    heights = np.abs(MASK_GRID.directions[:, 2])
    weight = resample_mask(mask, "galactic") if mask else 1.0 * (heights > np.sin(np.radians(20)))

    found = DustValidation(
        {}, {}, {}, {}, {}, {"map": sky.name, "seed": seed, "patches": patches, "realisations": realisations}
    )

    def record(key: tuple[str, str], images: Array) -> None:
        found.pictures[key], found.patch_functionals[key] = images[:_SHOWN], range_functionals(images)

    skies = {"real": reference.through_beam(12, measures.LMAX)[None]} if reference else {}
    for method in _METHODS:
        growth = Growth(coarse, 12, method, generator)
        skies[method] = _grown_modes(growth, seed)
        found.spectra[method] = measures.spectra_by_sky_fraction(skies[method])
        fine = _grown_patches(PatchGrower(replace(growth, fwhm_arcmin=3)), tiles, 6, seed, f"{method} at 3'")
        record(("I3", method), np.array([_fine_ratio(patch) for patch in fine]))
        alike = _grown_patches(PatchGrower(growth), tiles[:1] * realisations, 20, seed, "realisations")
        found.correlations[method] = np.corrcoef(np.transpose([measures.patch_band_powers(patch) for patch in alike]))
    if with_forse:
        # It borrows an intensity, for the masks and for the envelope that Q and U are divided by.
        eb = coarse.level * resize(grow_modes(coarse, 12, forse, seed), measures.LMAX)
        skies["forse"] = np.concatenate([skies["filaments"][:1], eb])
        found.spectra["forse"] = measures.spectra_by_sky_fraction(skies["forse"]) * [[np.nan], [1], [1], [np.nan]]
    for name, modes in tqdm(skies.items(), "functionals"):
        fields = {"real": "I", "forse": "QU"}.get(name, "IQU")
        for field, images in measures.relative_patches(modes, fields, tiles).items():
            record((field, name), images)
        for field, curves in measures.band_passed_functionals(modes, fields, weight).items():
            found.sphere_functionals[field, name] = curves
    if with_forse:
        rng = stream(seed, "forse patches")
        first, second = (forse.generator(True, beam, "Q") for beam in (12, 3))
        record(("I", "forse"), generate(first, np.array([patch.image for patch in large]), rng))
        record(("I3", "forse"), generate(second, sub_patches(large, first, True, patches, rng), rng))
    return replace(found, settings=found.settings | {"reference": reference.sky.name if reference else None})


def _at_mid_latitude(height: float) -> float:
    return float(_HEIGHTS[0] < abs(height) < _HEIGHTS[1])


def _grown_modes(growth: Growth, seed: int) -> Array:
    i, q, u = grow_full_sky(growth, _NSIDE, seed).values()
    grid = healpix_grid(_NSIDE)
    return np.array([analyze(i, grid, measures.LMAX), *analyze(np.array([q, u]), grid, measures.LMAX, spin=2)])


def _grown_patches(
    grower: PatchGrower, tiles: list[Tile], degrees: float, seed: int, label: str
) -> Iterator[FlatPatch]:
    seeds = stream(seed, "patch seeds").integers(2**63, size=len(tiles))
    for tile, own_seed in zip(tqdm(tiles, label, unit="patch"), seeds, strict=True):
        yield grower.grow(tile.colatitude, tile.longitude, np.radians(degrees), int(own_seed))


def _fine_ratio(patch: FlatPatch) -> Array:
    """I(3') / I(20') on the central 5 degrees, which is I(12') / I(80') on 20 degrees made four times smaller."""
    pixel_arcmin, intensity = 60 * np.degrees(patch.tile.pixel), patch.fields["I"]
    ratio = intensity / gaussian_filter(intensity, np.sqrt((20**2 - 3**2) / (8 * np.log(2))) / pixel_arcmin)
    positions = (len(ratio) - 1) / 2 + (np.arange(SIDE) - (SIDE - 1) / 2) * PIXEL / 4 / patch.tile.pixel
    return map_coordinates(ratio, np.meshgrid(positions, positions, indexing="ij"))
