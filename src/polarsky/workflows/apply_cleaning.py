"""Put other maps through the cleaning of one data set: its splits, or simulations of its noise or signal."""

from collections.abc import Iterable
from pathlib import Path

from threadpoolctl import threadpool_limits

from polarsky.errors import InputError
from polarsky.sphere.maps import SkyMap
from polarsky.workflows.band_maps import band_harmonics
from polarsky.workflows.result import CleanResult


def apply_cleaning(
    result: CleanResult,
    maps: Iterable[SkyMap | str | Path],
    *,
    unit: str | None = None,
    pixel_window: bool | None = None,
) -> SkyMap:
    """B, Q and U, drawn as the result's own maps are. `maps` are one for each band, in the result's frame.

    `unit` and `pixel_window` are as for `clean`, and by default those that the result was made with.
    """
    if result.frozen is None:
        raise InputError("purepath is not linear, so it cannot be frozen; clean with another method")
    unit = unit or result.provenance["unit"]
    pixel_window = result.provenance["pixel_window"] if pixel_window is None else pixel_window
    bands = band_harmonics(maps, result.frozen.instrument, result.frame, unit, pixel_window, frame_origin="the result")
    with threadpool_limits(1, "blas"):
        return result.draw(result.frozen(bands.alms))
