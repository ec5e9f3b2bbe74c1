"""What `clean` returns."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from polarsky.cleaning.channels import OUTPUT_LMAX
from polarsky.cleaning.cleaners import Cleaning
from polarsky.inference.calibration import CalibratedSpectrum
from polarsky.inference.checks import Check
from polarsky.inference.posterior import Marginal, Posterior
from polarsky.sphere.frames import rotate_alm, rotation
from polarsky.sphere.harmonics import Array, gaussian_beam, healpix_grid, resize, scale, synthesize
from polarsky.sphere.maps import SkyMap
from polarsky.sphere.masks import resample_mask

OUTPUT_FWHM_ARCMIN = 70.0
_GRID = healpix_grid(64)
_BEAM = gaussian_beam(OUTPUT_FWHM_ARCMIN, OUTPUT_LMAX)


@dataclass(frozen=True)
class CleanResult:
    """The maps are drawn on first use, in the input's frame, with a Gaussian beam and no pixel window."""

    cleaning: Cleaning
    galactic_mask: Array
    frame: str
    spectrum: CalibratedSpectrum
    posterior: Posterior
    checks: list[Check]
    provenance: dict[str, Any]

    @cached_property
    def r(self) -> Marginal:
        return self.posterior.r

    @cached_property
    def a_lens(self) -> Marginal:
        return self.posterior.a_lens

    @property
    def trusted(self) -> bool:
        return all(check.passed for check in self.checks)

    @cached_property
    def b_map(self) -> SkyMap:
        """B, and its total, aleatoric and epistemic deviations."""
        samples = synthesize(self._as_output(self.cleaning.b_samples), _GRID)
        directions = _GRID.directions @ rotation(self.frame, "galactic").T
        aleatoric, epistemic = self.cleaning.estimate.pixel_variance(_BEAM, directions), samples.var(axis=0)
        variances = {"SIGMA_TOTAL": aleatoric + epistemic, "SIGMA_ALEATORIC": aleatoric, "SIGMA_EPISTEMIC": epistemic}
        return self._map({"B": samples.mean(axis=0)} | {name: np.sqrt(value) for name, value in variances.items()})

    @cached_property
    def qu_map(self) -> SkyMap:
        """The cleaned E and B together."""
        estimate = self.cleaning.estimate
        q, u = synthesize(self._as_output(np.array([estimate.e, estimate.b])), _GRID, spin=2)
        return self._map({"Q": q, "U": u})

    @cached_property
    def mask(self) -> SkyMap:
        weights = resample_mask(SkyMap({"MASK": self.galactic_mask}, frame="galactic"), self.frame)
        return SkyMap({"MASK": weights}, frame=self.frame)

    def _as_output(self, alm: Array) -> Array:
        return rotate_alm(scale(resize(alm, OUTPUT_LMAX), _BEAM), "galactic", self.frame)

    def _map(self, fields: dict[str, Array]) -> SkyMap:
        return SkyMap(fields, "uK_CMB", self.frame, fwhm_arcmin=OUTPUT_FWHM_ARCMIN)
