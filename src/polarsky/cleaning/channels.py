"""Split the bands into one channel that carries the CMB and others that hold none.

The CMB-free channels are turned onto dust, synchrotron and their spectral derivatives, and scaled
by their noise, so that they look alike for every instrument.
"""

from dataclasses import dataclass

import numpy as np

from polarsky.cleaning.laws import distinct_frequencies, fit_laws, quiet_sky
from polarsky.sky.instrument import Instrument
from polarsky.sphere.harmonics import (
    Array,
    Grid,
    analyze,
    fade,
    gauss_grid,
    lmax_of,
    mix,
    resize,
    scale,
    smooth,
    spectrum,
    synthesize,
)
from polarsky.sphere.survey import Survey

# Channels that the cleaners model: two for the amplitudes, three for changes of law.
MODELLED = 5
# Steady channels mix the bands at every l as the others do at this one, so their foregrounds are local on the sky.
STEADY_L = 35
_SLOPE = -2.6
# C_l over l ** _SLOPE of dust and synchrotron at their pivots, off the plane. It serves where the bands cannot tell.
_TYPICAL_LEVELS = np.array([900.0, 17.0])


@dataclass(frozen=True)
class Channels:
    """One sky's bands, recombined. Every channel has noise of unit C_l; maps are (..., E or B, alm)."""

    carrier: Array
    """The CMB at unit response, with dust and synchrotron of uniform law nulled, in units of `unit_uk`."""
    unit_uk: Array
    """The root of the carrier's noise spectrum, by l."""
    free: Array
    """One fewer CMB-free channels than bands, with independent noise. Zeros make them up to MODELLED."""
    noise_shares: Array
    """(l, MODELLED): how much of each free channel's noise is in the carrier. The rest is its own."""
    response: Array
    """(l, 4, 4): how free channels 3 to 5 and the carrier answer a change of beta_d, beta_s, T_d or dust curvature."""
    to_steady: Array
    """(l, 4, channel): the steady forms of those four, from the free channels after the first two and the carrier."""
    from_steady: Array
    """(l, 4, 4): the way back, for foregrounds that the later channels do not see."""
    templates: Array
    """Wiener-filtered dust and synchrotron, in uK_CMB at their pivots."""
    amplitude_response: Array
    """(l, 2, 2): how the first two free channels answer those templates."""
    template_power: Array
    """(l, 2): a power law for each template, on the brighter side of the sky off the plane."""
    survey: Survey

    @property
    def lmax(self) -> int:
        return lmax_of(self.carrier)

    @property
    def present(self) -> Array:
        """Which free channels come from bands, and are not the zeros that make them up."""
        return self.free.any(axis=(1, 2))

    @property
    def few_bands(self) -> bool:
        """Whether some change of law has no channel that sees it."""
        return not self.response[:, -2].any()

    @property
    def amplitude_covariance(self) -> Array:
        """(l, 2, 2): the foregrounds that `template_power` puts in the first two free channels."""
        return self.amplitude_response * self.template_power[:, None] @ self.amplitude_response.swapaxes(1, 2)


@dataclass(frozen=True)
class Recombination:
    """All that the splitting takes from a sky."""

    instrument: Instrument
    laws: Array
    noise: Array
    """(l, band), with the beams divided out."""
    survey: Survey

    @classmethod
    def fit(cls, alms: Array, instrument: Instrument, noise: Array, survey: Survey) -> "Recombination":
        return cls(instrument, fit_laws(alms, instrument, noise, survey), noise, survey)

    def __call__(self, alms: Array) -> Channels:
        """Recombine (band, 2, alm) in uK_CMB, with no beam."""
        rotation, triangle = self._rotation()
        # The first three rotated channels fix the amplitudes of the CMB, dust and synchrotron.
        unmix = np.linalg.inv(triangle)
        amplitude_noise = np.sum(unmix**2, axis=2).T
        unit_uk = np.sqrt(amplitude_noise[0])
        to_amplitudes = unmix @ rotation[:, :3]
        to_carrier = to_amplitudes[:, :1] / unit_uk[:, None, None]
        nulling = np.concatenate([rotation[:, 3:], to_carrier], axis=1)
        modelled = nulling[:, [*range(MODELLED - 2), -1]]
        response = modelled @ self.laws[:, 3:]
        response[:, distinct_frequencies(self.instrument) - 3 : -1] = 0
        amplitudes = _mixed(to_amplitudes[:, 1:], alms)
        power = _power_laws(amplitudes, amplitude_noise[1:], self.survey)
        return Channels(
            carrier=_mixed(to_carrier, alms)[0],
            unit_uk=unit_uk,
            free=_mixed(rotation[:, 1:], alms),
            noise_shares=np.pad(unmix[:, 0, 1:] / unit_uk[:, None], ((0, 0), (0, MODELLED - 2))),
            response=response,
            # Channels with independent unit noise are orthonormal, so their products in noise change the basis.
            to_steady=modelled[STEADY_L] @ (nulling * self.noise[:, None]).swapaxes(1, 2),
            from_steady=modelled @ (modelled[STEADY_L] * self.noise[STEADY_L]).T,
            templates=scale(amplitudes, (power / (power + amplitude_noise[1:]))[:, None]),
            amplitude_response=triangle[:, 1:, 1:],
            template_power=power.T,
            survey=self.survey,
        )

    def _rotation(self) -> tuple[Array, Array]:
        """(l, channel, band), and how its first three channels answer the CMB, dust and synchrotron."""
        deviations = np.sqrt(self.noise)
        basis, triangle = np.linalg.qr(self.laws[:, : MODELLED + 1] / deviations[..., None], mode="complete")
        diagonal, signs = np.diagonal(triangle, axis1=1, axis2=2), np.ones(self.noise.shape)
        signs[:, : diagonal.shape[1]] = np.where(diagonal < 0, -1, 1)
        rotation = basis.swapaxes(1, 2) * signs[..., None] / deviations[:, None]
        lacking = max(MODELLED + 1 - rotation.shape[1], 0)
        return np.pad(rotation, ((0, 0), (0, lacking), (0, 0))), (triangle * signs[..., None])[:, :3, :3]


def _mixed(matrices: Array, alms: Array) -> Array:
    # The bands cancel to a part in a million, which single precision can hold only afterwards.
    return mix(matrices, alms.astype(complex, copy=False)).astype(np.complex64)


def _power_laws(amplitudes: Array, noise: Array, survey: Survey) -> Array:
    """(2, l): fitted to the templates away from the plane, and doubled, since they matter most where it is bright."""
    grid, shape = gauss_grid(64), np.maximum(np.arange(noise.shape[1]), 1.0) ** _SLOPE
    window = quiet_sky(survey, grid)
    # Flattened first, so that a small window mixes no loud multipoles into the quiet ones.
    flattening = fade(35, 63, 63) * shape[:64] ** -0.5
    maps = synthesize(scale(resize(amplitudes, 63), flattening), grid, spin=2) * window
    plain, noisy = (np.average(window**2 * factor, weights=grid.area) for factor in (1, survey.variance_on(grid)))
    noise_level = np.mean((noise / shape)[:, 8:30], axis=1) * noisy / plain
    modes = analyze(maps, grid, 29, spin=2)
    products = spectrum(modes[:, None], modes)[..., 8:].mean(axis=(2, 3)) / plain
    # Without a low band, any error in the law of dust looks like bright synchrotron that follows the dust.
    level = np.diag(products) - [0, products[0, 1] ** 2 / (products[0, 0] + noise_level[0])] - noise_level
    doubt = noise_level / np.sqrt(200 * plain**2 / np.average(window**4, weights=grid.area))
    return 2 * np.maximum(level - 2 * doubt, np.minimum(np.maximum(level, doubt), _TYPICAL_LEVELS))[:, None] * shape


def foreground_risk(channels: Channels, grid: Grid) -> Array:
    """The variance that typical changes of law put in the channels, over unit noise, blurred to 4 degrees."""
    coarse = gauss_grid(64)
    maps = synthesize(scale(resize(channels.templates, 63), fade(35, 64, 63)), coarse, spin=2)
    leverage = np.sum(channels.response[20, :, :2] ** 2, axis=0) * np.array([0.035, 0.07]) ** 2
    variance = smooth(np.einsum("t,tqyx->yx", leverage, maps**2), coarse, fwhm_arcmin=240, onto=grid)
    return np.maximum(variance, 0).astype(np.float32)
