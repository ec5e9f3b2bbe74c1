"""The linear model of a sky whose spectral laws vary.

Each departure from the mean law is a Gaussian random field that multiplies the measured Q + iU of dust or
synchrotron. What such fields miss is the excess: white, with the local power of the dust. The data are Q and U of
the steady channels: three that hold no CMB and, last, the carrier. Their maps are (channel, Q or U, *GRID.shape).
Gaps count as data: their filling is what keeps E out of B, so the prediction has to follow it.
"""

from dataclasses import dataclass

import numpy as np

from polarsky.cleaning.channels import STEADY_L, Channels
from polarsky.sky.cmb import cmb_power
from polarsky.sphere.harmonics import Array, fade, gauss_grid, mix, resize, scale, smooth, synthesize
from polarsky.sphere.masks import MASK_GRID

FIELD_LMAX = 79
GRID = gauss_grid(FIELD_LMAX + 1)
# The Galactic plane would ring over the whole sky if the data stopped sharply.
DATA_WINDOW = fade(47, FIELD_LMAX + 1, FIELD_LMAX)
ELL = np.arange(FIELD_LMAX + 1)
CHANNELS = 4
# The l whose noise stands for the carrier's in the weights of its pixels.
TYPICAL_L = 20
# The CMB is noise to the fit, so this r sets only how much each mode is heeded, and biases nothing.
_NOMINAL_R = 5e-4
# The model is only first order: it errs by about this share of a unit change of beta_d and of beta_s.
_MODEL_ERRORS = np.array([4.5e-5, 1e-3])
# The faintest share of the sky, which keeps its CMB even where it is masked.
_FAINT_SHARE = 0.6
# Noise that rises no more than this towards low l counts as white.
_WHITE = 1.3


@dataclass(frozen=True)
class Field:
    """One way for the law to vary, with the prior that the data then revise."""

    law: int  # A column of Channels.response.
    template: int  # 0 for dust, 1 for synchrotron.
    deviation: float
    slope: float


# The last is emission that follows the dust at low frequencies, as spinning dust does. Fields that turn the angle
# with frequency are left out: they loosen the tie between E and B, and help only a sky of two unlike layers.
FIELDS = (
    Field(law=0, template=0, deviation=0.03, slope=-1.8),
    Field(law=1, template=1, deviation=0.08, slope=-2.8),
    Field(law=2, template=0, deviation=2.0, slope=-2.4),
    Field(law=3, template=0, deviation=0.012, slope=-2.4),
    Field(law=1, template=0, deviation=0.003, slope=-2.4),
)
TEMPLATE_OF = [field.template for field in FIELDS]


@dataclass(frozen=True)
class Prior:
    field_root: Array
    """(l, field, field): a root of the covariance of the fields."""
    excess_root: Array
    """(channel, channel): the same for the excess's C_l, where the dust has unit power."""
    guess: Array
    """(field, alm): where a solver starts, in units of `field_root`."""


class FieldModel:
    """What every solution for one sky shares. Powers are over the channels' noise at STEADY_L."""

    def __init__(self, channels: Channels, spared_sky: Array) -> None:
        self.channels, survey = channels, channels.survey
        self.law_response = channels.response[STEADY_L]
        self.response = self.law_response[:, [field.law for field in FIELDS]]
        to_steady = channels.to_steady[: FIELD_LMAX + 1]
        alms = resize(np.concatenate([channels.free[2:], channels.carrier[None]]), FIELD_LMAX)
        self.data = windowed_maps(mix(to_steady, alms))
        self.templates = windowed_maps(resize(channels.templates, FIELD_LMAX))

        noise = np.sum(to_steady**2, axis=2).T
        self.free_noise = noise[:-1].max(axis=0) + ~noise[:-1].any(axis=0)
        self.whitening = np.maximum(self.free_noise, 1) ** -0.5 if self.free_noise[2] > _WHITE else None
        self.carrier_noise = noise[-1] + cmb_power(_NOMINAL_R, 1, FIELD_LMAX) / channels.unit_uk[STEADY_L] ** 2
        """(E or B, l), with the CMB."""

        powers = np.sum(self.templates**2, axis=1)
        powers = np.maximum(smooth(powers, GRID, fwhm_arcmin=200), 0.2 * powers)
        self.dust_power = powers[0]
        self.noise_variance = survey.variance_on(GRID)
        errors = _MODEL_ERRORS**2 * np.sum(self.law_response[:, :2] ** 2, axis=0)
        self.variance = self.noise_variance + np.tensordot(errors.astype(np.float32), powers, 1)
        self.observed, self.forfeit = survey.weights_on(GRID) ** 2, _forfeit(self.dust_power, spared_sky)


def windowed_maps(alms: Array) -> Array:
    return synthesize(scale(alms, DATA_WINDOW), GRID, spin=2)


def _forfeit(dust_power: Array, mask: Array) -> Array:
    """Where the sky is both masked and dusty. Its CMB is not wanted, and B is not local, so its errors spread."""
    brightness = smooth(np.log(dust_power + 1e-20), GRID, fwhm_arcmin=400)
    low, high = np.quantile(
        brightness, (_FAINT_SHARE - 0.1, _FAINT_SHARE + 0.1), weights=GRID.area, method="inverted_cdf"
    )
    bright = np.clip((brightness - low) / (high - low + 1e-9), 0, 1)
    return (bright * np.clip(1 - smooth(mask, MASK_GRID, 400, onto=GRID), 0, 1) ** 2.5).astype(np.float32)
