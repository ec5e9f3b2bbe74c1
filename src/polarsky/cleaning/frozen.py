"""Every choice that a cleaning made from its data, kept as a linear operator for other maps."""

from dataclasses import dataclass, replace

import numpy as np

from polarsky.cleaning.blend import make_blend
from polarsky.cleaning.channels import recombine
from polarsky.cleaning.field_solver import Prior
from polarsky.cleaning.spectral_fields import fit_spectral_fields
from polarsky.sky.instrument import Instrument
from polarsky.sphere.harmonics import Array


@dataclass(frozen=True)
class FrozenCleaning:
    instrument: Instrument
    laws: Array
    noise: Array
    templates: Array
    prior: Prior | None
    """Of the spectral fields, if the method fits them."""
    gains: Array

    def __call__(self, alms: Array) -> Array:
        """(band, 2, alm) to the cleaned E and B."""
        channels = replace(recombine(alms, self.laws, self.noise), templates=self.templates)
        blend = make_blend(channels, fit_spectral_fields(channels, self.prior) if self.prior else None)
        return np.array([blend.cleaned_e(self.gains), blend.cleaned_b(self.gains)])
