"""A cleaned sky with its errors: all that inference needs to know of a cleaner."""

from dataclasses import dataclass

import numpy as np

from polarsky.sphere.cells import sample, spread
from polarsky.sphere.harmonics import Array, random_alm, scale
from polarsky.sphere.needlets import Needlet


@dataclass(frozen=True)
class Estimate:
    """Errors are local C_l of shape (scale, *CELLS.shape), in units of `unit_uk` squared."""

    e: Array
    b: Array
    """Coefficients in uK_CMB, with no beam."""
    noise: Array
    """The instrument's noise, as the cleaner passes it on."""
    residual: Array
    """The rest of the error: foregrounds that are left, and noise in their prediction."""
    needlets: tuple[Needlet, ...]
    unit_uk: Array

    @property
    def scale_spectra(self) -> Array:
        """(scale, l): the C_l in uK^2 of a unit error at each scale."""
        return np.array([(needlet.window * self.unit_uk) ** 2 * (needlet.modes > 0) for needlet in self.needlets])

    def draw_error(self, rng: np.random.Generator) -> Array:
        """Gaussian B-modes with the local power of the error."""
        white = random_alm(1.0 * (np.arange(len(self.unit_uk)) > 1), rng)
        by_scale = zip(self.needlets, np.sqrt(self.noise + self.residual), strict=True)
        return scale(
            np.sum([n.merge(spread(local, n.grid) * n.split(white)) for n, local in by_scale], axis=0), self.unit_uk
        )

    def pixel_variance(self, window: Array, directions: Array) -> Array:
        """The variance of the error at these unit vectors, in a B map smoothed by `window`."""
        by_degree = (2 * np.arange(len(window)) + 1) * window**2 / (4 * np.pi)
        by_scale = self.scale_spectra[:, : len(window)] @ by_degree
        return sample(np.tensordot(by_scale, self.noise + self.residual, 1), directions)
