"""A trained PUREPath-B, and its file."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from polarsky.inference.corrected_spectrum import Correction
from polarsky.learning.archive import or_shipped, prefixed, read_archive, section, write_archive
from polarsky.sphere.harmonics import Array

_KIND, _VERSION = "purepath weights", 1


@dataclass(frozen=True)
class PurePathModel:
    network: dict[str, Array]
    normalisation: Array
    """The mean and deviation of the training CMB, in uK_CMB."""
    correction: Correction
    signatures: Array
    """(sky, ...): the `signature` of each calibration sky."""
    about: dict[str, Any] = field(default_factory=dict)
    """How it was made, with the network's "widths"."""


def save_purepath(model: PurePathModel, path: Path, overwrite: bool = False) -> None:
    arrays = prefixed("network", model.network) | prefixed("correction", vars(model.correction))
    arrays |= {"normalisation": model.normalisation, "signatures": model.signatures}
    write_archive(path, _KIND, _VERSION, arrays, model.about, overwrite)


@or_shipped("purepath")
def load_purepath(path: Path) -> PurePathModel:
    arrays, about = read_archive(path, _KIND, _VERSION)
    correction = Correction(**section("correction", arrays))
    return PurePathModel(section("network", arrays), arrays["normalisation"], correction, arrays["signatures"], about)
