"""Back to physical units: small scales that multiply the large ones and continue their power law."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy import fft

from polarsky.dust.images import wavevectors
from polarsky.sphere.harmonics import Array

type Spectrum = Callable[[Array], Array]
_FITTED_L = (35, 100)
_BANDS = 16


def fit_amplitude(patch: Array, pixel: float, shape: Spectrum) -> float:
    """The multiple of `shape` that is the patch's C_l, where the input can be trusted."""
    ell = _multipoles(len(patch), pixel)
    fitted = (ell >= _FITTED_L[0]) & (ell <= _FITTED_L[1])
    # The window spreads the steep spectrum, so the model goes through it too.
    window = _window(len(patch))
    overlap = fft.irfft2(np.abs(fft.rfft2(window)) ** 2) / np.sum(window**2)
    expected = fft.rfft2(fft.irfft2(shape(ell) * (ell > 0)) * overlap).real
    return float(np.mean(_power(patch, pixel)[fitted] / expected[fitted]))


def multiplied(large: Array, fluctuation: Array, pixel: float, wanted: Spectrum) -> Array:
    """`large` times the fluctuation, which is scaled in each band until the product's C_l is `wanted`."""
    ell = _multipoles(len(large), pixel)
    centres = np.geomspace(3 * ell[0, 1], np.pi / pixel, _BANDS)
    bands = np.rint(np.interp(ell, centres, range(_BANDS))).astype(int).ravel()
    goal, counts = wanted(ell), np.maximum(np.bincount(bands, minlength=_BANDS), 1)

    def log_means(power: Array) -> Array:
        return np.log(np.bincount(bands, power.ravel(), _BANDS) / counts + 1e-30)

    def by_mode(log_power: Array) -> Array:
        return np.exp(np.interp(np.log(ell + 1), np.log(centres), log_power) / 2).astype(np.float32)

    modes = fft.rfft2(fluctuation) * np.sqrt(goal, dtype=np.float32) / by_mode(log_means(_power(fluctuation, pixel)))
    modes /= np.sqrt(np.average(large**2, weights=_window(len(large)) ** 2) + 1e-30)
    # The GAN's output is not independent of its input, so their product is measured too.
    shortfall = log_means(goal) - log_means(_power(large * fft.irfft2(modes), pixel))
    return large * fft.irfft2(modes * by_mode(np.clip(shortfall, -2, 2)))


def b_mode_tuning(ell: Array) -> Array:
    """The factor on the B power of the small scales, which the GAN leaves equal to that of E."""
    return 1 - 0.5 / (1 + np.exp(-(ell - 341.5) / 100))


def _power(image: Array, pixel: float) -> Array:
    """C_l for each mode of a real FFT."""
    window = _window(len(image))
    modes = fft.rfft2((image - np.average(image, weights=window)) * window)
    return np.abs(modes) ** 2 * pixel**2 / np.sum(window**2)


@lru_cache
def _window(side: int) -> Array:
    return np.outer(*[np.hanning(side).astype(np.float32)] * 2)


@lru_cache
def _multipoles(side: int, pixel: float) -> Array:
    return np.abs(wavevectors(side, side)[:, : side // 2 + 1]) * np.float32(np.pi / pixel)
