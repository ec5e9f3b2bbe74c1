"""Train PUREPath-B on the paper's simulations, and fit its spectrum correction on skies of their own."""

from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from polarsky import __version__
from polarsky.cleaning.purepath.model import PurePathModel
from polarsky.cleaning.purepath.network import BANDS, PurePath, Widths, weighted_error
from polarsky.cleaning.purepath.prediction import predict
from polarsky.cleaning.purepath.regions import region_pixels, to_regions
from polarsky.cleaning.purepath.whitening import fit_whitening, signature
from polarsky.errors import InputError
from polarsky.inference.corrected_spectrum import Correction, fit_correction
from polarsky.learning.devices import check_device
from polarsky.learning.training import Schedule, export_weights, train
from polarsky.seeds import stream
from polarsky.sphere.harmonics import Array, spectrum
from polarsky.workflows.purepath_skies import paper_sky

PAPER_SCHEDULE = Schedule(
    epochs=100_000,
    patience=300,
    batch_size=16,
    learning_rate=0.01,
    plateau=100,
    epoch_share=0.8,
    accumulation=5,
    divergence_weight=1e-3,
)
# Of the paper's 3000 sets, 100 are for testing, and a tenth of the rest for validation.
_TEST_SHARE, _VALIDATION_SHARE = 1 / 30, 0.1
_WHITENING_SKIES = 64
_EPSILON_UK = 1e-6


def train_purepath(
    checkpoint: Path,
    schedule: Schedule = PAPER_SCHEDULE,
    widths: Widths = Widths(),  # noqa: B008
    sets: int = 3000,
    seed: int = 1,
    device: str = "cpu",
) -> PurePathModel:
    """A run that was stopped goes on from `checkpoint`. The calibration takes a tenth as many skies again."""
    check_device(device)
    if not 30 <= sets <= 20_000:
        raise InputError(f"{sets} sets were asked for; give from 30 to 20000")
    training_count, validation_count = split_sets(sets)
    training, validation = _examples(seed, "training", training_count), _examples(seed, "validation", validation_count)
    normalisation = np.array([training["cmb"].mean(dtype=float), training["cmb"].std(dtype=float)])
    for examples in (training, validation):
        examples["weight"] = amplitude_weights(examples["cmb"])
        examples["cmb"] = ((examples["cmb"] - normalisation[0]) / normalisation[1]).astype(np.float32)

    torch.manual_seed(stream(seed, "first weights").integers(2**63))
    network, pixels = PurePath(widths), training["bands"][:_WHITENING_SKIES].swapaxes(0, 1).reshape(BANDS, -1)
    network.band_units.copy_(torch.from_numpy(2 * np.median(np.abs(pixels), axis=1)))
    network.whitening.copy_(torch.from_numpy(fit_whitening(pixels)))
    size = {"encoder": widths.encoder, "decoder": list(widths.decoder)}
    history = train(network, weighted_error, dict, training, validation, schedule, seed, checkpoint, device, size)

    about = {"polarsky": __version__, "seed": seed, "sets": sets, "widths": size, **asdict(schedule)}
    nothing = np.empty(0)
    model = PurePathModel(
        export_weights(network), normalisation, Correction(nothing, nothing), nothing, about | {"validation": history}
    )
    return _calibrated(model, seed, max(sets // 10, 10), device)


def split_sets(sets: int) -> tuple[int, int]:
    """How many train and how many validate. The test sets are left to `validate_purepath`."""
    kept = sets - round(_TEST_SHARE * sets)
    return kept - round(_VALIDATION_SHARE * kept), round(_VALIDATION_SHARE * kept)


def amplitude_weights(cmb: Array) -> Array:
    """The w of the paper's Eq. 3, which keeps the skies of high r from ruling the loss."""
    inverse = 1 / (np.sqrt(np.mean(cmb**2, axis=(1, 2, 3))) + _EPSILON_UK)
    return inverse / inverse.mean()


def _examples(seed: int, purpose: str, count: int) -> dict[str, Array]:
    bands = np.empty((count, BANDS, *region_pixels().shape), np.float32)
    cmb = np.empty_like(bands[:, 0])
    for index in tqdm(range(count), f"{purpose} skies", unit="sky"):
        sky = paper_sky(seed, purpose, index)
        bands[index], cmb[index] = to_regions(sky.bands), to_regions(sky.cmb)
    return {"bands": bands, "cmb": cmb}


def _calibrated(model: PurePathModel, seed: int, count: int, device: str) -> PurePathModel:
    rows = []
    for index in tqdm(range(count), "calibration", unit="sky"):
        sky = paper_sky(seed, "calibration", index)
        rng = stream(seed, "weight samples", index)
        found, mark = predict(model, sky.bands, rng, device), signature(sky.bands, model.network["whitening"])
        rows.append((found.power, found.power_error(rng), spectrum(sky.cmb), sky.r, mark))
    *columns, signatures = (np.array(column) for column in zip(*rows, strict=True))
    return replace(model, correction=fit_correction(*columns), signatures=signatures)
