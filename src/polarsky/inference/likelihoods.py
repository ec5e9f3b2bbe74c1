"""The likelihood of r and A_lens that a result carries, and its file."""

import logging
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from polarsky.inference.bump_likelihood import BumpLikelihood
from polarsky.inference.calibration import CalibratedSpectrum
from polarsky.inference.peak_likelihood import peak_log_likelihood
from polarsky.inference.two_regime_likelihood import TwoRegimeLikelihood
from polarsky.learning.archive import prefixed, read_archive, section, write_archive
from polarsky.sphere.harmonics import Array

_log = logging.getLogger(__name__)
_KIND, _VERSION = "a likelihood", 1


@dataclass(frozen=True)
class JointLikelihood:
    """The reionization bump and the band powers above it, taken as independent."""

    bump: BumpLikelihood
    spectrum: CalibratedSpectrum

    def __call__(self, r: Array | float, a_lens: Array | float) -> Array:
        """The log likelihood. The arguments broadcast."""
        return self.bump(r) + peak_log_likelihood(self.spectrum, r, a_lens)


type Likelihood = JointLikelihood | TwoRegimeLikelihood


def save_likelihood(likelihood: Likelihood, path: Path, trusted: bool) -> None:
    parts = vars(likelihood) if isinstance(likelihood, JointLikelihood) else {"two_regime": likelihood}
    arrays = {key: array for name, part in parts.items() for key, array in prefixed(name, vars(part)).items()}
    write_archive(path, _KIND, _VERSION, arrays, {"trusted": trusted}, overwrite=False)


def load_likelihood(path: str | Path) -> Likelihood:
    """From the likelihood.safetensors of a result: a function of r and A_lens that returns the log likelihood."""
    arrays, about = read_archive(Path(path), _KIND, _VERSION)
    if not about["trusted"]:
        _log.warning("%s: its result failed a check, so do not quote this r; see its report.html", path)
    if two_regime := section("two_regime", arrays):
        return TwoRegimeLikelihood(**two_regime)
    spectrum = section("spectrum", arrays)
    sky_fraction = float(np.squeeze(spectrum.pop("sky_fraction")))
    return JointLikelihood(
        BumpLikelihood(**section("bump", arrays)), CalibratedSpectrum(**spectrum, sky_fraction=sky_fraction)
    )
