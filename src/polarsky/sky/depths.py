"""How the noise varies over the sky, from maps of hits or of depth."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from polarsky.errors import InputError
from polarsky.sky.band import Band
from polarsky.sphere.fits import read_column
from polarsky.sphere.gaps import filled
from polarsky.sphere.harmonics import Array, healpix_grid
from polarsky.sphere.maps import SkyMap, without_data
from polarsky.sphere.masks import FINE_NSIDE, coarsened, resample

type Hits = SkyMap | Array | str | Path
# The ragged rim of a survey would spread more noise than it brings signal.
_SHALLOWEST = 25.0
# Where the Simons Observatory's southern field lies.
_PATCH_CENTRE = np.array([0.09, -0.33, -0.94])


def relative_variances(bands: Sequence[Band], hits: Hits | None = None) -> list[SkyMap | None]:
    """For each band, its noise power over that of its depth, as `variance_map` gives it. None if that is even.

    `hits` serves the bands that have no map of their own.
    """
    hits = None if hits is None else as_hits(hits)
    sources = [
        (band.depth_map, band.depth_uk_arcmin) if band.depth_map else (band.hits or hits, None) for band in bands
    ]
    maps = {key: None if key[0] is None else variance_map(*key) for key in dict.fromkeys(sources)}
    return [maps[key] for key in sources]


def as_hits(source: Hits) -> SkyMap:
    if not isinstance(source, str | Path):
        return source if isinstance(source, SkyMap) else SkyMap({"HITS": source}, name="the hits")
    column = read_column(source, "N?HITS?|NOBS")
    ((name, values),) = column.fields.items()
    if re.search("DEPTH|COV|VAR|RMS|SIGMA", name) and not re.search("INV|IVAR", name):
        raise InputError(
            f"{source}: its column {name} grows with the noise, unlike hits; see depth_map in an instrument"
        )
    return replace(column, fields={"HITS": values})


def variance_map(source: Hits, depth_uk_arcmin: float | None = None) -> SkyMap:
    """NESTED at Nside 256, and NaN where unobserved. `source` holds hits, or depths if the band's own is given."""
    sky_map = as_hits(source) if depth_uk_arcmin is None else read_column(str(source), "DEPTH")
    values = next(iter(sky_map.fields.values())).astype(np.float32)
    seen = ~without_data(values) & (values != 0)
    if not seen.any() or values[seen].min() < 0:
        raise InputError(f"{sky_map.name}: is empty or has negative pixels; give a map of hits or of depth")
    if depth_uk_arcmin is None:
        variance = values[seen].mean(dtype=float) / np.where(seen, values, np.inf)
    elif 0.2 < (typical := float(np.median(values[seen]))) / depth_uk_arcmin < 5:
        variance = np.where(seen, values / depth_uk_arcmin, 0) ** 2
    else:
        raise InputError(
            f"{sky_map.name}: its median is {typical:.3g} and its band's depth {depth_uk_arcmin:g}; "
            "give the map in uK_CMB arcmin"
        )
    sums, counts = (resample(part.astype(np.float32), sky_map, None) for part in (variance, seen))
    variance = np.divide(sums, counts, out=np.full(len(sums), np.nan, np.float32), where=counts > 0)
    return replace(sky_map, fields={"VARIANCE": variance}, nested=True, unit=None)


def too_shallow(variance: SkyMap) -> SkyMap:
    return replace(
        variance, fields={"BLANK": ~(variance["VARIANCE"] < _SHALLOWEST * np.nanmedian(variance["VARIANCE"]))}
    )


def shared_variance(
    bands: Sequence[Band], variances: Sequence[SkyMap | None], frame: str, mask: Array
) -> tuple[Array, Array]:
    """One Galactic pattern on MASK_GRID, led by the deepest bands, and each band's factor on it inside the mask.

    A map that states no frame is in `frame`.
    """
    patterns = {variance: _galactic(variance, frame) if variance else np.ones(len(mask)) for variance in {*variances}}
    stacked = np.array([patterns[variance] for variance in variances])
    shared = np.average(stacked, axis=0, weights=[band.depth_uk_arcmin**-2 for band in bands])
    # The cleaners take a variance of 1 as typical.
    shared /= np.average(shared, weights=(mask / shared) ** 2 * shared)
    return shared.astype(np.float32), np.average(stacked / shared, axis=1, weights=mask**2 / shared)


def patch_hits(fraction: float) -> SkyMap:
    """A round field on this share of the sky, deepest in the middle and ribbed by scans."""
    if not 0.02 <= fraction <= 0.9:
        raise InputError(f"the patch is {fraction:g} of the sky; give a share from 0.02 to 0.9")
    directions = healpix_grid(FINE_NSIDE).directions
    outwards = (1 - directions @ _PATCH_CENTRE / np.linalg.norm(_PATCH_CENTRE)) / (2 * fraction)
    hits = 1000 * (1 - 0.85 * outwards**2) * (1 + 0.25 * np.sin(9 * directions[:, 0] + 5 * directions[:, 1]))
    return SkyMap({"HITS": np.where(outwards < 1, hits, 0).round()}, frame="galactic", name=f"a patch of {fraction:g}")


def _galactic(variance: SkyMap, frame: str) -> Array:
    usable = ~too_shallow(variance)["BLANK"]
    like = replace(variance, frame=variance.frame or frame)
    sums, counts = (
        coarsened(resample(part, like, "galactic")) for part in (np.where(usable, variance["VARIANCE"], 0), usable)
    )
    return filled((sums / np.maximum(counts, 1e-9))[None], counts == 0)[0]
