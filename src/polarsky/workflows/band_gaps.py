"""What the bands' gaps have in common, and the purification that they all go through."""

from collections.abc import Iterable

import numpy as np
from ducc0.healpix import Healpix_Base

from polarsky.sphere.frames import rotate_alm
from polarsky.sphere.gaps import Purifier
from polarsky.sphere.harmonics import Array, resize, scale
from polarsky.sphere.maps import SkyMap, regrade, to_ring
from polarsky.sphere.masks import FINE_NSIDE, MASK_NSIDE, coarsened, resample
from polarsky.sphere.survey import Survey
from polarsky.workflows.band_reading import BandMap, Reading


def shared_gaps(maps: list[BandMap], frame: str | None) -> SkyMap | None:
    """What one band lacks must go from all, or a bright part of it would not cancel."""
    if not (patterns := _patterns(maps)):
        return None
    return SkyMap({"BLANK": np.any([_wide(missing) for missing in patterns], axis=0)}, frame=frame, nested=True)


def reaches_into(band_map: BandMap, gaps: SkyMap) -> bool:
    """Whether it has data in more than a sliver of the gaps."""
    return bool(np.mean(gaps["BLANK"] & ((0 if band_map.missing is None else band_map.missing) < 0.5)) > 1e-4)


def purified(maps: list[BandMap], windows: Array, gaps: SkyMap | None, reading: Reading) -> tuple[Array, Survey]:
    """The harmonics with their windows divided out, in the maps' frame, and the Galactic survey."""
    alms, patterns = np.array([band_map.alm for band_map in maps]), _patterns(maps)
    purifier = Purifier(to_ring(np.array(patterns, np.float32)), reading.read_lmax) if patterns else None
    if gaps is None or purifier is None or not purifier.gap.any():
        return resize(scale(alms, 1 / windows[:, None]), reading.working_lmax), Survey()
    alms, probes = (
        resize(part, reading.working_lmax) for part in (purifier.deconvolve(alms, windows), purifier.probes())
    )
    missing = coarsened(resample(gaps["BLANK"], gaps, "galactic"))
    return alms, Survey(missing, probes=rotate_alm(probes, str(reading.frame), "galactic"))


def _patterns(maps: list[BandMap]) -> list[Array]:
    return _distinct(band_map.missing for band_map in maps if band_map.missing is not None)


def _distinct(arrays: Iterable[Array]) -> list[Array]:
    return [*{array.tobytes(): array for array in arrays}.values()]


def unobserved_pixels(maps: list[BandMap]) -> Array | None:
    """Without the lone pixels that one band lacks, since the others have data there."""
    empty = [np.zeros(1, bool) if m.unobserved is None else m.unobserved > 0.99 for m in maps]
    if not any(pixels.any() for pixels in empty):
        return None
    wide = [_wide(pixels) for pixels in _distinct(empty) if pixels.any()]
    return np.any(wide, axis=0) | np.all(np.broadcast_arrays(*empty), axis=0)


def _wide(missing: Array) -> Array:
    """Without the scattered pixels, which each band has filled for itself."""
    solid = regrade(missing, MASK_NSIDE) > 0.6
    neighbours = Healpix_Base(MASK_NSIDE, "NEST").neighbors(np.arange(len(solid)))
    return (missing > 0.5) & regrade(solid | (solid[neighbours] & (neighbours >= 0)).any(axis=1), FINE_NSIDE)
