"""The generator's weights, and their file."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import torch

from polarsky.dust.generator import OctaveGenerator
from polarsky.learning.archive import read_archive, write_archive
from polarsky.learning.training import import_weights
from polarsky.sphere.harmonics import Array

SHIPPED = Path(__file__).parents[1] / "data" / "dust.safetensors"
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


def load_dust_model(path: str | Path | None) -> DustModel:
    """None gives the shipped one."""
    return _shipped() if path is None else DustModel(*read_archive(Path(path), _KIND, _VERSION))


@cache
def _shipped() -> DustModel:
    return load_dust_model(SHIPPED)
