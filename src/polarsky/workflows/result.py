"""What `clean` returns."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from polarsky.inference.calibration import CalibratedSpectrum
from polarsky.inference.checks import Check
from polarsky.inference.corrected_spectrum import CorrectedSpectrum
from polarsky.inference.posterior import Marginal, Posterior
from polarsky.sphere.frames import rotate_alm, rotation
from polarsky.sphere.harmonics import Array, resize, scale, synthesize
from polarsky.sphere.maps import Resolution, SkyMap
from polarsky.sphere.masks import resample_mask


class CleanedSky(Protocol):
    """What every method gives: Galactic coefficients in uK_CMB with no beam, and the errors of its B map."""

    @property
    def resolution(self) -> Resolution: ...
    @property
    def e(self) -> Array: ...
    @property
    def b_samples(self) -> Array: ...
    def aleatoric_variance(self, directions: Array) -> Array: ...


@dataclass(frozen=True)
class CleanResult:
    """The maps are drawn on first use, in the input's frame, with a Gaussian beam and no pixel window."""

    cleaning: CleanedSky
    galactic_mask: Array
    frame: str
    spectrum: CalibratedSpectrum | CorrectedSpectrum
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
    def resolution(self) -> Resolution:
        return self.cleaning.resolution

    @property
    def trusted(self) -> bool:
        return all(check.passed for check in self.checks)

    @cached_property
    def b_map(self) -> SkyMap:
        """B, and its total, aleatoric and epistemic deviations."""
        samples = synthesize(self._as_output(self.cleaning.b_samples), self.resolution.grid)
        directions = self.resolution.grid.directions @ rotation(self.frame, "galactic").T
        aleatoric, epistemic = self.cleaning.aleatoric_variance(directions), samples.var(axis=0)
        variances = {"SIGMA_TOTAL": aleatoric + epistemic, "SIGMA_ALEATORIC": aleatoric, "SIGMA_EPISTEMIC": epistemic}
        return self._map({"B": samples.mean(axis=0)} | {name: np.sqrt(value) for name, value in variances.items()})

    @cached_property
    def qu_map(self) -> SkyMap:
        """The cleaned E and B together."""
        eb = np.array([self.cleaning.e, self.cleaning.b_samples.mean(axis=0)])
        q, u = synthesize(self._as_output(eb), self.resolution.grid, spin=2)
        return self._map({"Q": q, "U": u})

    @cached_property
    def mask(self) -> SkyMap:
        turned = SkyMap({"MASK": resample_mask(SkyMap({"MASK": self.galactic_mask}, frame="galactic"), self.frame)})
        return SkyMap({"MASK": turned["MASK"][turned.pixels_at(self.resolution.grid.directions)]}, frame=self.frame)

    def _as_output(self, alm: Array) -> Array:
        return rotate_alm(scale(resize(alm, self.resolution.lmax), self.resolution.beam), "galactic", self.frame)

    def _map(self, fields: dict[str, Array]) -> SkyMap:
        return SkyMap(fields, "uK_CMB", self.frame, fwhm_arcmin=self.resolution.fwhm_arcmin)
