"""The four generators of the paper's Table 1, and their file."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from polarsky.dust.forse.networks import Generator, network_input
from polarsky.learning.archive import or_shipped, read_archive, section, write_archive
from polarsky.learning.training import import_weights
from polarsky.sphere.harmonics import Array

_KIND, _VERSION = "forse weights", 1
# Keyed by whether the model is stochastic, and by its beam in arcmin.
NAMES = {(False, 12): "ForSE", (True, 12): "ForSE+S12", (False, 3): "ForSE+D", (True, 3): "ForSE+S3"}


@dataclass(frozen=True)
class ForseModel:
    weights: dict[str, Array]
    """Under "NAME.Q" and "NAME.U", or under "NAME.QU" if one generator serves both."""
    about: dict[str, Any]
    """How it was made, with the generators' "width"."""

    def generator(self, stochastic: bool, fwhm_arcmin: int, field: str, device: str = "cpu") -> Generator:
        name = NAMES[stochastic, fwhm_arcmin]
        with torch.random.fork_rng(devices=[]):
            generator = Generator(self.about["width"])
        import_weights(generator, section(f"{name}.{field}", self.weights) or section(f"{name}.QU", self.weights))
        return generator.to(device).eval()


@torch.no_grad()
def generate(generator: Generator, patches: Array, rng: np.random.Generator | None) -> Array:
    """The small scales of (patch, rows, columns), in [-1, 1]. Without `rng`, no noise is added."""
    device, singly = next(generator.parameters()).device, torch.from_numpy(patches).split(1)
    return np.concatenate([generator(network_input(patch, rng).to(device)).cpu().numpy() for patch in singly])


def save_forse(model: ForseModel, path: Path, overwrite: bool = False) -> None:
    write_archive(path, _KIND, _VERSION, model.weights, model.about, overwrite)


@or_shipped("forse")
def load_forse(path: Path) -> ForseModel:
    return ForseModel(*read_archive(path, _KIND, _VERSION))
