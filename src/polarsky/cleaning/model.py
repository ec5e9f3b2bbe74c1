"""A trained cleaner: the network, and the error model and calibration of each method."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from polarsky.inference.calibration import Calibration
from polarsky.learning.archive import or_shipped, prefixed, read_archive, section, write_archive
from polarsky.sphere.harmonics import Array

_KIND, _VERSION = "cleaner weights", 3
# Real fields are chosen for being clean, as the random patches behind the calibration are not.
_PATCH_WIDENING = 1.4


@dataclass(frozen=True)
class CleanerModel:
    error_models: dict[str, Array]
    """The coefficients of `error_model` for nilc and for linear in each regime, as in "nilc/wide"."""
    network: dict[str, Array] = field(default_factory=dict)
    calibrations: dict[str, Calibration] = field(default_factory=dict)
    about: dict[str, Any] = field(default_factory=dict)
    """How it was made."""

    def calibration(self, method: str, regime: str) -> Calibration:
        fitted = self.calibrations[f"{method}/{regime}"]
        return replace(fitted, covariance=fitted.covariance * _PATCH_WIDENING**2) if regime == "patch" else fitted


def save_model(model: CleanerModel, path: Path, overwrite: bool = False) -> None:
    arrays = prefixed("error_model", model.error_models) | prefixed("network", model.network)
    for method, calibration in model.calibrations.items():
        arrays |= prefixed(f"calibration.{method}", vars(calibration))
    write_archive(path, _KIND, _VERSION, arrays, model.about, overwrite)


@or_shipped("cleaner")
def load_model(path: Path) -> CleanerModel:
    arrays, about = read_archive(path, _KIND, _VERSION)
    methods = {name.partition(".")[0] for name in section("calibration", arrays)}
    calibrations = {method: Calibration(**section(f"calibration.{method}", arrays)) for method in methods}
    return CleanerModel(section("error_model", arrays), section("network", arrays), calibrations, about)
