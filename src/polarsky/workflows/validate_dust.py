"""Measure grown dust beside its Gaussian control and, if one is given, a real sharp map."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from polarsky.dust import measures
from polarsky.dust.coarse import read_coarse
from polarsky.dust.forse.cascade import INPUT_RANGE
from polarsky.dust.forse.model import load_forse
from polarsky.dust.forse.patches import PIXEL, SIDE
from polarsky.dust.model import load_dust_model
from polarsky.dust.reference import ReferenceSky, check_galactic, random_tiles
from polarsky.dust.spectra import DustSpectra
from polarsky.errors import InputError
from polarsky.seeds import stream
from polarsky.sphere.harmonics import Array
from polarsky.sphere.maps import SkyMap
from polarsky.sphere.masks import MASK_GRID, resample_mask
from polarsky.sphere.minkowski import overlap
from polarsky.workflows.batch import Batch
from polarsky.workflows.dust_parts import SHOWN, DustParts
from polarsky.workflows.dust_sources import coarse_source
from polarsky.workflows.figures_by_task import Figures, figures_by_task
from polarsky.workflows.runner import Workers

# The sines of the latitudes of the patches: clear of the plane, and of the poles, where a map is mostly noise.
_HEIGHTS = (0.4, 0.9)
_PATCHES_A_TASK = 5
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
    *,
    workers: Workers = 1,
    work: Path,
    restart: bool = False,
) -> DustValidation:
    """`mask` is for the functionals on the sphere; without it they are taken more than 20 degrees from the equator.

    Each part's figures are kept in `work`, so a run that was stopped goes on.
    """
    if not (SHOWN <= patches <= 1000 and 4 <= realisations <= 1000):
        raise InputError(
            f"{patches} patches and {realisations} realisations were asked for; give from 4 to 1000 of each"
        )
    model, sky = load_dust_model(weights), coarse_source(source, input_fwhm_arcmin, seed)
    if "I" not in sky.fields:
        raise InputError(f"{sky.name}: has no intensity, which validation needs; give a map of I, Q and U")
    check_galactic(sky)
    coarse = read_coarse(sky, DustSpectra())
    with_forse = forse_weights is not None or INPUT_RANGE[0] <= coarse.fwhm_arcmin <= INPUT_RANGE[1]
    tiles = random_tiles(reference, patches, PIXEL, SIDE, stream(seed, "patches"), _at_mid_latitude)
    heights = np.abs(MASK_GRID.directions[:, 2])
    weight = resample_mask(mask, "galactic") if mask else 1.0 * (heights > np.sin(np.radians(20)))
    real = reference.through_beam(12, measures.LMAX)[None] if reference else np.zeros(0)
    parts = DustParts(coarse, model, load_forse(forse_weights) if with_forse else None, tiles, weight, seed)

    tasks = {f"sky-{method}": partial(DustParts.full_sky, method=method) for method in _METHODS}
    tasks |= {"sky-real": partial(DustParts.of_modes, name="real", modes=real)} if reference else {}
    for method, (measure, count) in product(_METHODS, ((DustParts.fine, patches), (DustParts.alike, realisations))):
        for first in range(0, count, _PATCHES_A_TASK):
            indices = range(count)[first : first + _PATCHES_A_TASK]
            tasks[f"{measure.__name__}-{method}-{first}"] = partial(measure, method=method, indices=indices)
    settings = {"map": sky.name, "seed": seed, "patches": patches, "realisations": realisations}
    settings |= {"reference": reference.sky.name if reference else None}
    arrays = coarse.intensity, coarse.polarization, weight, real, np.array([tile.longitude for tile in tiles])
    inputs: dict[str, object] = {"maps": sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()[:16]}
    inputs |= {"weights": weights and Path(weights), "forse_weights": forse_weights and Path(forse_weights)}
    batch = Batch(work, "validate dust", settings | inputs)

    found: dict[str, dict[Any, list[Array]]] = defaultdict(lambda: defaultdict(list))
    for figures in figures_by_task(batch, partial(_measure, parts), tasks, restart, workers):
        for key, array in figures.items():
            kind, *names = key.split("/")
            found[kind][tuple(names) if len(names) > 1 else names[0]].append(array)
    joined = {kind: {key: np.concatenate(group[key]) for key in sorted(group)} for kind, group in found.items()}
    return DustValidation(
        {key: images[:SHOWN] for key, images in joined["pictures"].items()},
        joined["patch_functionals"],
        joined["sphere_functionals"],
        joined["spectra"],
        {method: np.corrcoef(powers.T) for method, powers in joined["band_powers"].items()},
        settings,
    )


def _measure(parts: DustParts, measure: Callable[[DustParts], Figures]) -> Figures:
    return measure(parts)


def _at_mid_latitude(height: float) -> float:
    return float(_HEIGHTS[0] < abs(height) < _HEIGHTS[1])
