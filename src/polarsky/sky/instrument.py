"""An instrument: a name and bands."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import block_diag

from polarsky.errors import InputError
from polarsky.sky.band import Band
from polarsky.sphere.harmonics import Array

LARGEST_BAND_COUNT = 64


@dataclass(frozen=True)
class Instrument:
    """The bands are kept in order of frequency. Those that share one and have no name are called array1 and so on."""

    name: str
    bands: tuple[Band, ...]

    def __post_init__(self) -> None:
        if not 0 < len(self.bands) <= LARGEST_BAND_COUNT:
            raise InputError(
                f"the instrument has {len(self.bands) or 'no'} bands; give from 1 to {LARGEST_BAND_COUNT} [[bands]]"
            )
        bands = sorted(self.bands, key=lambda band: band.frequency_ghz)
        ghz = [band.frequency_ghz for band in bands]
        for index, band in enumerate(bands):
            if band.name is None and ghz.count(band.frequency_ghz) > 1:
                bands[index] = replace(band, name=f"array{ghz[: index + 1].count(band.frequency_ghz)}")
        object.__setattr__(self, "bands", tuple(bands))
        for label, count in Counter(band.label.lower() for band in bands).items():
            if count > 1:
                raise InputError(f"{count} bands are called {label}; give each array at one frequency its own name")

    @property
    def frequencies_ghz(self) -> Array:
        return np.array([band.frequency_ghz for band in self.bands], float)

    @property
    def description(self) -> dict[str, Any]:
        return {"name": self.name, "bands": [band.description for band in self.bands]}

    @cached_property
    def sampled_ghz(self) -> Array:
        """The frequencies at which a sky must be known, for `through_passbands`."""
        return np.concatenate([band.passband[0] for band in self.bands])

    def through_passbands(self, sky: Array) -> Array:
        """(sampled frequency, ...) to (band, ...), both in uK_CMB."""
        return np.tensordot(self._passbands.astype(sky.real.dtype), sky, 1)

    def beams(self, lmax: int) -> Array:
        """Beam windows, with shape (band, l)."""
        return np.array([band.window(lmax) for band in self.bands])

    def noise_power(self, lmax: int) -> Array:
        """The C_l of E or B noise once the beam is divided out, in uK^2, with shape (band, l)."""
        return np.array([band.noise_power(lmax) for band in self.bands]) / self.beams(lmax) ** 2

    @cached_property
    def _passbands(self) -> Array:
        return block_diag(*(band.cmb_weights for band in self.bands))
