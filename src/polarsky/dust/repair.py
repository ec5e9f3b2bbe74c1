"""Mend the few bad pixels that real maps have, and refuse a map that has more than a few."""

import logging

import numpy as np
from ducc0.healpix import Healpix_Base
from scipy import sparse
from scipy.sparse.linalg import spsolve

from polarsky.errors import InputError
from polarsky.sphere.harmonics import Array
from polarsky.sphere.maps import SkyMap, without_data

_log = logging.getLogger(__name__)
_LARGEST_SHARE = 0.02
_LARGEST_FRACTION = 0.99


def repaired(sky: SkyMap) -> dict[str, Array]:
    """Q, U and any I of a RING map in double precision, with no holes, I > 0 and P < I."""
    fields = {name: sky[name].astype(float) for name in ("IQU" if "I" in sky.fields else "QU")}
    if not (fields["Q"].any() and fields["U"].any()):
        raise InputError(f"{sky.name}: Q or U is zero everywhere; give a polarized map")
    holes = np.any([without_data(values) for values in fields.values()], axis=0)
    holes |= (fields["Q"] == 0) & (fields["U"] == 0)
    if _few(sky, holes, "have no data", "filled them from their neighbours", "give a full-sky map"):
        fields = dict(zip(fields, _filled(np.array(list(fields.values())), holes, sky.nside), strict=True))
    if "I" not in fields:
        _log.info("%s: has no intensity under the name I, so only Q and U are grown", sky.name)
    if "I" in fields:
        faint = fields["I"] <= 0
        if _few(sky, faint, "have I <= 0", "filled them from their neighbours", "restore the map's zero level"):
            fields["I"] = _filled(fields["I"][None], faint, sky.nside)[0]
        excess = np.hypot(fields["Q"], fields["U"]) / fields["I"]
        if _few(sky, excess >= 1, "have P >= I", "scaled their Q and U down", "check the zero level and the units"):
            for name in "QU":
                fields[name] /= np.where(excess >= 1, excess / _LARGEST_FRACTION, 1)
    return fields


def _few(sky: SkyMap, bad: Array, fault: str, repair: str, fix: str) -> bool:
    """Whether there is anything to repair, which is logged. Too much to repair is refused."""
    if bad.mean() > _LARGEST_SHARE:
        raise InputError(f"{sky.name}: {bad.mean():.0%} of the pixels {fault}, and only 2% can be mended; {fix}")
    if bad.any():
        _log.warning("%s: %d pixels %s; %s", sky.name, bad.sum(), fault, repair)
    return bool(bad.any())


def _filled(maps: Array, holes: Array, nside: int) -> Array:
    """Make each pixel of a hole the mean of its neighbours."""
    pixels = np.flatnonzero(holes)
    neighbours = Healpix_Base(nside, "RING").neighbors(pixels)
    rows, slots = np.nonzero(neighbours >= 0)
    links = sparse.csr_array((np.ones(len(rows)), (rows, neighbours[rows, slots])), (len(pixels), len(holes)))
    maps = np.where(holes, 0, maps)
    laplacian = sparse.diags_array(links.sum(axis=1)) - links[:, pixels]
    maps[:, pixels] = spsolve(laplacian.tocsc(), links @ maps.T).T
    return maps
