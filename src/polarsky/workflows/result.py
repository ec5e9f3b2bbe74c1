"""What `clean` returns."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from polarsky.cleaning.frozen import FrozenCleaning
from polarsky.inference.calibration import CalibratedSpectrum
from polarsky.inference.checks import Check
from polarsky.inference.corrected_spectrum import CorrectedSpectrum
from polarsky.inference.likelihoods import Likelihood
from polarsky.inference.posterior import Marginal, Posterior
from polarsky.seeds import stream
from polarsky.sphere.frames import rotate_alm, rotation
from polarsky.sphere.harmonics import Array, resize, scale, synthesize, synthesize_bqu
from polarsky.sphere.maps import UNSEEN, Resolution, SkyMap, regrade, to_ring
from polarsky.sphere.masks import resample_mask
from polarsky.workflows.band_reading import Reading


class CleanedSky(Protocol):
    """What every method gives: Galactic coefficients in uK_CMB with no beam, and the errors of its B map."""

    @property
    def e(self) -> Array: ...
    @property
    def b(self) -> Array: ...
    @property
    def b_samples(self) -> Array: ...
    def aleatoric_variance(self, directions: Array, resolution: Resolution) -> Array: ...
    def draw_b(self, rng: np.random.Generator) -> Array: ...


@dataclass(frozen=True)
class CleanResult:
    """The maps are drawn on first use, in the input's frame, with a Gaussian beam and no pixel window.

    Pixels without any data are UNSEEN.
    """

    cleaning: CleanedSky
    resolution: Resolution
    galactic_mask: Array
    reading: Reading
    spectrum: CalibratedSpectrum | CorrectedSpectrum
    likelihood: Likelihood
    posterior: Posterior
    checks: list[Check]
    frozen: FrozenCleaning | None = None
    unobserved: Array | None = None
    """True where some band has no data, NESTED at Nside 256 in the input's frame."""
    provenance: dict[str, Any] = field(default_factory=dict)

    @cached_property
    def r(self) -> Marginal:
        return self.posterior.r

    @cached_property
    def a_lens(self) -> Marginal:
        return self.posterior.a_lens

    @property
    def frame(self) -> str:
        return str(self.reading.frame)

    @property
    def band_errors(self) -> Array:
        """The deviations of `spectrum.cmb` at the best fit."""
        return np.sqrt(np.diag(self.spectrum.cmb_covariance(self.r.best, self.a_lens.best)))

    @property
    def trusted(self) -> bool:
        return all(check.passed for check in self.checks)

    @property
    def b_alm(self) -> Array:
        """The cleaned B-modes up to the resolution's lmax: Galactic, in uK_CMB, with no beam."""
        return resize(self.cleaning.b, self.resolution.lmax)

    @cached_property
    def b_map(self) -> SkyMap:
        """B, and its total, aleatoric and epistemic deviations."""
        samples = synthesize(self._as_output(self.cleaning.b_samples), self.resolution.grid)
        directions = self.resolution.grid.directions @ rotation(self.frame, "galactic").T
        aleatoric, epistemic = self.cleaning.aleatoric_variance(directions, self.resolution), samples.var(axis=0)
        variances = {"SIGMA_TOTAL": aleatoric + epistemic, "SIGMA_ALEATORIC": aleatoric, "SIGMA_EPISTEMIC": epistemic}
        return self._map({"B": samples.mean(axis=0)} | {name: np.sqrt(value) for name, value in variances.items()})

    @cached_property
    def qu_map(self) -> SkyMap:
        """The cleaned E and B together."""
        drawn = self.draw(np.array([self.cleaning.e, self.cleaning.b]))
        return self._map({"Q": drawn["Q"], "U": drawn["U"]})

    @cached_property
    def mask(self) -> SkyMap:
        turned = SkyMap({"MASK": resample_mask(SkyMap({"MASK": self.galactic_mask}, frame="galactic"), self.frame)})
        weights = turned["MASK"][turned.pixels_at(self.resolution.grid.directions)]
        return SkyMap({"MASK": np.where(self._unseen, 0, weights)}, frame=self.frame)

    def sample_b_maps(self, count: int, seed: int = 0) -> Array:
        """(count, pixel): draws of the true B map, as `b_map` plus errors with their correlations."""
        draws = [self.cleaning.draw_b(stream(seed, "map samples", index)) for index in range(count)]
        return self._blanked(np.array([synthesize(self._as_output(b), self.resolution.grid) for b in draws]))

    def draw(self, eb: Array) -> SkyMap:
        """B, Q and U of any Galactic coefficients, at the result's resolution and in its frame."""
        return self._map(synthesize_bqu(self._as_output(eb), self.resolution.grid))

    def _as_output(self, alm: Array) -> Array:
        return rotate_alm(scale(resize(alm, self.resolution.lmax), self.resolution.beam), "galactic", self.frame)

    def _map(self, fields: dict[str, Array]) -> SkyMap:
        fields = {name: self._blanked(values) for name, values in fields.items()}
        return SkyMap(fields, "uK_CMB", self.frame, fwhm_arcmin=self.resolution.fwhm_arcmin)

    def _blanked(self, maps: Array) -> Array:
        return np.where(self._unseen, UNSEEN, maps)

    @cached_property
    def _unseen(self) -> Array | bool:
        return self.unobserved is not None and to_ring(regrade(self.unobserved, self.resolution.nside)) == 1
