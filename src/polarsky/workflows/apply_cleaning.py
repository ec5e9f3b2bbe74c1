"""Put other maps through the cleaning of one data set: its splits, or simulations of its noise or signal."""

from collections.abc import Iterable
from dataclasses import replace

from polarsky.errors import InputError
from polarsky.sphere.maps import SkyMap
from polarsky.threads import serial_blas
from polarsky.workflows.band_headers import list_maps
from polarsky.workflows.band_maps import band_harmonics
from polarsky.workflows.band_reading import MapSource
from polarsky.workflows.result import CleanResult


def apply_cleaning(
    result: CleanResult, maps: Iterable[MapSource], *, unit: str | None = None, pixel_window: bool | None = None
) -> SkyMap:
    """B, Q and U, drawn as the result's own maps are. `maps` are one for each band, in the result's frame.

    They are cut to the result's sky. `unit` and `pixel_window` are as for `clean`, and by default the result's.
    """
    if result.frozen is None:
        raise InputError("purepath is not linear, so it cannot be frozen; clean with another method")
    pixel_window = result.reading.pixel_window if pixel_window is None else pixel_window
    reading = replace(
        result.reading, unit=unit or result.reading.unit, pixel_window=pixel_window, frame_origin="the result"
    )
    # Under another name, a preset lends no subset of its bands.
    instrument = replace(result.frozen.recombination.instrument, name="of the result")
    with serial_blas():
        return result.draw(result.frozen(band_harmonics(list_maps([maps], instrument, reading)).alms[0]))
