"""Every choice that a cleaning made from its data, kept as a linear operator for other maps."""

from dataclasses import dataclass, replace

import numpy as np

from polarsky.cleaning.blend import make_blend
from polarsky.cleaning.channels import Channels, Recombination
from polarsky.cleaning.field_solver import FieldModel, Prior
from polarsky.cleaning.spectral_fields import FieldFit, fit_spectral_fields
from polarsky.sphere.harmonics import Array


@dataclass(frozen=True)
class FrozenCleaning:
    recombination: Recombination
    channels: Channels
    prior: Prior | None
    """Of the spectral fields, if the method fits them."""
    fit: FieldFit | None
    gains: Array

    def __call__(self, alms: Array) -> Array:
        """(band, 2, alm) to the cleaned E and B."""
        channels = self._channels(alms)
        return self._blended(channels, fit_spectral_fields(FieldModel(channels), self.prior) if self.prior else None)

    def noise(self, alms: Array) -> Array:
        """The same without the spectral fields, whose noise counts as residual."""
        fit = self.fit and replace(self.fit, foregrounds=np.zeros_like(self.fit.foregrounds))
        return self._blended(self._channels(alms), fit)

    def _channels(self, alms: Array) -> Channels:
        others = self.recombination(alms)
        return replace(self.channels, carrier=others.carrier, free=others.free)

    def _blended(self, channels: Channels, fit: FieldFit | None) -> Array:
        blend = make_blend(channels, fit)
        return np.array([blend.cleaned_e(self.gains), blend.cleaned_b(self.gains)])
