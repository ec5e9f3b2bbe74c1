"""What an instrument sees of a sky."""

import numpy as np

from polarsky.sky.instrument import Instrument
from polarsky.sphere.harmonics import Array, lmax_of, random_alm


def observe_harmonics(sky: Array, instrument: Instrument, rng: np.random.Generator) -> Array:
    """Add noise to (band, 2, alm), as it is once the beams are divided out. No maps are made."""
    lmax = lmax_of(sky)
    power = instrument.noise_power(lmax) * (np.arange(lmax + 1) > 1)
    return sky + random_alm(np.stack([power, power], axis=1), rng)
