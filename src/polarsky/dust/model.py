"""The generator's weights, and their file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from polarsky.dust.generator import OctaveGenerator
from polarsky.learning.archive import or_shipped, read_archive, write_archive
from polarsky.learning.training import import_weights
from polarsky.sphere.harmonics import Array

_KIND, _VERSION = "dust weights", 1


@dataclass(frozen=True)
class DustModel:
    weights: dict[str, Array]
    about: dict[str, Any]
    """How it was made."""

    def generator(self, device: str = "cpu") -> OctaveGenerator:
        with torch.random.fork_rng(devices=[]):
            generator = OctaveGenerator()
        import_weights(generator, self.weights)
        return generator.to(device).eval()


def save_dust_model(model: DustModel, path: Path, overwrite: bool = False) -> None:
    write_archive(path, _KIND, _VERSION, model.weights, model.about, overwrite)


@or_shipped("dust")
def load_dust_model(path: Path) -> DustModel:
    return DustModel(*read_archive(path, _KIND, _VERSION))
