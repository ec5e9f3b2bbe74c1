"""The control: Gaussian noise in the log, modulated to have the local power and the spectrum of the filaments.

It is the intensity's power that is matched. The log's would leave out most of what the bright peaks hold.
"""

import numpy as np

from polarsky.dust.canvases import Canvas
from polarsky.dust.envelope import envelope, envelope_window
from polarsky.dust.octaves import octave_window
from polarsky.dust.spectra import filter_to
from polarsky.sphere.harmonics import Array, fade


class GaussianControl:
    """`modes` is its log intensity so far. Each octave takes `add_noise`, and then `take_spectrum_of`."""

    def __init__(self, canvas: Canvas, start: Array, modes: Array, input_fwhm: float) -> None:
        self.modes, self._fwhm, window = modes, input_fwhm, envelope_window(input_fwhm)
        self._smooth = canvas.scale(canvas.resize(start, len(window) - 1), window)

    def add_noise(self, canvas: Canvas, known: Array, octave: Array, rng: np.random.Generator) -> list[Array]:
        """In place of the filaments' `octave`. Returns the modes of that noise and of two more, of unit variance."""
        self._background, self._log = canvas.draw(self._smooth), canvas.draw(self.modes)
        features = np.exp(known - self._background) * np.expm1(octave)
        self._strength = envelope(canvas, features, self._fwhm)
        noises = _gaussian_twins(canvas, np.divide(features, self._strength, out=features), rng)
        del features
        variance = np.log1p((self._strength / envelope(canvas, np.exp(self._log - self._background), self._fwhm)) ** 2)
        self._log += np.sqrt(variance) * canvas.draw(noises[0]) - variance / 2
        return noises

    def take_spectrum_of(self, canvas: Canvas, log_filaments: Array) -> None:
        """Noise alone would lack the power that an octave shares with the one before."""
        lmax = int(canvas.top)
        has, wants = (
            canvas.spectrum(canvas.analyze(np.expm1(log - self._background) / self._strength, lmax))[: lmax + 1]
            for log in (self._log, log_filaments)
        )
        kept = fade(0.15 * lmax, 0.3 * lmax, lmax)
        window = kept + (1 - kept) * np.minimum(filter_to(has, wants), 2)
        self.modes = canvas.scale(canvas.analyze(self._log, lmax), window)
        del self._background, self._log, self._strength


def _gaussian_twins(canvas: Canvas, image: Array, rng: np.random.Generator) -> list[Array]:
    """Three Gaussian fields with the spectrum of an image."""
    lmax = int(canvas.top)
    power = canvas.spectrum(canvas.analyze(image, lmax))[: lmax + 1]
    power *= octave_window(np.arange(lmax + 1), canvas.top) > 0
    return [canvas.random(power, rng) for _ in range(3)]
