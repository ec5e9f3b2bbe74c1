"""A cleaned sky with its errors: all that inference needs to know of a cleaner."""

from dataclasses import dataclass, field

import numpy as np

from polarsky.sky.cmb import lensing_bb
from polarsky.sphere.cells import sampler, spread
from polarsky.sphere.harmonics import Array, random_alm, scale
from polarsky.sphere.maps import Resolution, SkyMap
from polarsky.sphere.needlets import Needlet
from polarsky.sphere.survey import Survey


@dataclass(frozen=True)
class Estimate:
    """Errors are local C_l of shape (scale, *CELLS.shape), over `unit_uk` squared times the survey's variance."""

    e: Array
    b: Array
    """Coefficients in uK_CMB, with no beam."""
    noise: Array
    """The instrument's noise, as the cleaner passes it on."""
    residual: Array
    """The rest of the error: foregrounds that are left, and noise in their prediction."""
    needlets: tuple[Needlet, ...]
    unit_uk: Array
    survey: Survey = field(default_factory=Survey)
    symptoms: Array = field(default_factory=lambda: np.zeros((2, 0)))
    """(bump or peak, symptom): whatever the cleaner knows of how far its stated errors hold on this sky."""

    @property
    def scale_spectra(self) -> Array:
        """(scale, l): the C_l in uK^2 of a unit error at each scale."""
        return np.array([(needlet.window * self.unit_uk) ** 2 * (needlet.modes > 0) for needlet in self.needlets])

    def draw_error(self, rng: np.random.Generator) -> Array:
        """Gaussian B-modes with the local power of the error."""
        white, total = random_alm(1.0 * (np.arange(len(self.unit_uk)) > 1), rng), np.zeros(len(self.b), complex)
        for needlet, local in zip(self.needlets, np.sqrt(self.noise + self.residual), strict=True):
            deviation = spread(local, needlet.grid) * np.sqrt(self.survey.variance_on(needlet.grid))
            total += needlet.merge(deviation * needlet.split(white))
        return scale(total, self.unit_uk)

    def pixel_variance(self, resolution: Resolution, directions: Array) -> Array:
        """The variance of the error at these unit vectors. Near a gap, it takes in the lensing that is lost."""
        by_degree = (2 * np.arange(resolution.lmax + 1) + 1) * resolution.beam**2 / (4 * np.pi)
        by_scale = self.scale_spectra[:, : resolution.lmax + 1] @ by_degree
        survey = SkyMap({"VARIANCE": self.survey.variance, "LOST": self.survey.lost(resolution.fwhm_arcmin)})
        variance, lost = (values[survey.pixels_at(directions)] for values in survey.fields.values())
        error = sampler(directions) @ np.tensordot(by_scale, self.noise + self.residual, 1).ravel()
        return error * variance + lost * (lensing_bb(resolution.lmax) @ by_degree)
