"""Every choice that a cleaning made from its data, kept as a linear operator for other maps."""

from dataclasses import dataclass, replace

import numpy as np

from polarsky.cleaning.blend import make_blend
from polarsky.cleaning.channels import Channels, Recombination
from polarsky.cleaning.field_model import FieldModel, Prior
from polarsky.cleaning.spectral_fields import FieldFit, fit_spectral_fields
from polarsky.sphere.harmonics import Array


@dataclass(frozen=True)
class FrozenCleaning:
    recombination: Recombination
    channels: Channels
    spared_sky: Array
    """The mask outside which the spectral fields may take the CMB."""
    prior: Prior | None
    """Of the spectral fields, if the method fits them."""
    fit: FieldFit | None
    gains: Array

    def __call__(self, alms: Array) -> Array:
        """(band, 2, alm) to the cleaned E and B."""
        channels = self._channels(alms)
        fit = fit_spectral_fields(FieldModel(channels, self.spared_sky), self.prior) if self.prior else None
        return self._blended(channels, fit)

    def noise(self, alms: Array) -> Array:
        """The same without the spectral fields, whose noise counts as residual."""
        fit = self.fit and FieldFit(0 * self.fit.foregrounds, 0 * self.fit.refinement, self.fit.doubt)
        return self._blended(self._channels(alms), fit)

    def _channels(self, alms: Array) -> Channels:
        others = self.recombination(alms)
        return replace(self.channels, carrier=others.carrier, free=others.free)

    def _blended(self, channels: Channels, fit: FieldFit | None) -> Array:
        blend = make_blend(channels, fit)
        return np.array([blend.cleaned_e(self.gains), blend.cleaned_b(self.gains)])
