"""Train a cleaner on random Galaxies: its error models, then its network, then the calibration of every method."""

from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import torch

from polarsky import __version__
from polarsky.cleaning.cleaners import REGIMES, finish, ilc_error, regime, served_by, solve_ilc
from polarsky.cleaning.error_model import error_tracers, fit_error_model
from polarsky.cleaning.features import block_sums, network_features, network_targets
from polarsky.cleaning.ilc import Ilc
from polarsky.cleaning.model import CleanerModel
from polarsky.cleaning.network import GainNetwork, negative_log_likelihood, turn_sky
from polarsky.errors import InputError
from polarsky.inference.calibration import Trial, fit_calibration, run_trial
from polarsky.learning.devices import check_device
from polarsky.learning.training import Schedule, export_weights, train
from polarsky.seeds import stream
from polarsky.sphere.cells import CELLS
from polarsky.sphere.harmonics import Array
from polarsky.workflows.runner import Workers, run_tasks
from polarsky.workflows.training_skies import TrainingSky, training_sky

# The errors must hold outside the mask too, since the map covers the whole sky.
_WEIGHT_OUTSIDE = 0.05
_ERROR_MODEL_SKIES, _CELLS_A_SKY = 600, 200
# A regime with fewer skies than this learns from all of them.
_FEWEST_SKIES = 20


@dataclass(frozen=True)
class SkyCounts:
    """No sky serves two purposes."""

    training: int = 1000
    validation: int = 60
    calibration: int = 600

    def __post_init__(self) -> None:
        for purpose, count in asdict(self).items():
            if not 2 <= count <= 20_000:
                raise InputError(f"{count} {purpose} skies were asked for; give from 2 to 20000")


def train_cleaner(
    work: Path,
    seed: int = 1,
    counts: SkyCounts = SkyCounts(),
    schedule: Schedule = Schedule(),  # noqa: B008
    device: str = "cpu",
    workers: Workers = 1,
) -> CleanerModel:
    """The skies and the checkpoint are kept in `work`, so a run that was stopped goes on from there."""
    check_device(device)
    skies = _Skies(work.absolute(), seed)
    samples = list(
        run_tasks(skies.error_samples, range(min(counts.training, _ERROR_MODEL_SKIES)), "error models", workers)
    )
    model = CleanerModel(_by_regime(_fit_errors, samples))

    training, validation = (
        _stack(run_tasks(partial(skies.example, model, purpose), range(count), f"{purpose} skies", workers), count)
        for purpose, count in (("training", counts.training), ("validation", counts.validation))
    )
    torch.manual_seed(stream(seed, "first weights").integers(2**63))
    network, checkpoint = GainNetwork(), work / "checkpoint.safetensors"
    history = train(
        network, negative_log_likelihood, turn_sky, training, validation, schedule, seed, checkpoint, device
    )
    model = replace(model, network=export_weights(network))

    trials = list(run_tasks(partial(skies.trials, model), range(counts.calibration), "calibration", workers))
    calibrations = _by_regime(fit_calibration, trials)
    about = {"polarsky": __version__, "seed": seed, "skies": asdict(counts), **asdict(schedule), "validation": history}
    return replace(model, calibrations=calibrations, about=about)


@dataclass(frozen=True)
class _Skies:
    """The work done on each sky, in whichever process."""

    work: Path
    seed: int

    def error_samples(self, index: int) -> tuple[str, dict[str, tuple[Array, Array, Array]]]:
        """The regime, and for nilc and linear: the tracers, the true error's power and a weight, in a few cells."""
        sky = training_sky(self.work, self.seed, "training", index)
        observed, samples = np.flatnonzero(sky.channels.survey.kept > 0.9), {}
        cells = stream(self.seed, "cells", index).choice(observed if len(observed) else CELLS.size, _CELLS_A_SKY)
        for method, ilc in _ilcs(sky).items():
            power = ilc.blend.local_products(ilc.cleaned_b - sky.cmb_b)[:, 0]
            maps = error_tracers(ilc), power, _loss_weights(ilc)
            tracers, power, weights = (part.reshape(*part.shape[:-2], -1)[..., cells] for part in maps)
            samples[method] = tracers, power, weights / weights.sum()
        return regime(sky.channels, sky.mask), samples

    def example(self, model: CleanerModel, purpose: str, index: int) -> dict[str, Array] | None:
        sky = training_sky(self.work, self.seed, purpose, index)
        if sky.fit is None:
            return None
        ilc = solve_ilc(sky.channels, sky.fit, sky.mask)
        error = ilc_error(ilc, "linear", regime(sky.channels, sky.mask), model)
        return {
            "features": network_features(ilc, error).astype(np.float16),
            "targets": network_targets(ilc, error, sky.cmb_b).astype(np.float16),
            "weights": block_sums(_loss_weights(ilc))[None].astype(np.float32),
        }

    def trials(self, model: CleanerModel, index: int) -> tuple[str, dict[str, Trial]]:
        sky = training_sky(self.work, self.seed, "calibration", index)
        trials, kind, ilcs = {}, regime(sky.channels, sky.mask), _ilcs(sky)
        for method, ilc in (ilcs | {"bayes": ilcs["linear"]} if sky.fit else ilcs).items():
            estimate = finish(ilc, method, kind, model, stream(self.seed, "weight samples", index)).estimate
            trials[method] = run_trial(estimate, sky.mask, sky.cmb_b)
        return kind, trials


def _ilcs(sky: TrainingSky) -> dict[str, Ilc]:
    fits = {"nilc": None} | ({"linear": sky.fit} if sky.fit else {})
    return {method: solve_ilc(sky.channels, fit, sky.mask) for method, fit in fits.items()}


def _by_regime[Sample, Fit](
    fit: Callable[[list[Sample]], Fit], skies: list[tuple[str, dict[str, Sample]]]
) -> dict[str, Fit]:
    fits = {}
    _check_wide("linear" in (methods := max((sky for _, sky in skies), key=len)))
    for name, method in product(REGIMES, methods):
        if served_by(method, name) == method:
            every = [(kind, sky[method]) for kind, sky in skies if method in sky]
            own = [sample for kind, sample in every if kind == name]
            fits[f"{method}/{name}"] = fit(own if len(own) >= _FEWEST_SKIES else [sample for _, sample in every])
    return fits


def _loss_weights(ilc: Ilc) -> Array:
    """Near a gap the error is purified away with the signal, and says nothing. A mask counts for its size."""
    weights = (
        (ilc.mask_weights + _WEIGHT_OUTSIDE) * CELLS.area * np.clip(10 * ilc.blend.channels.survey.kept - 8.7, 1e-6, 1)
    )
    return weights / np.sqrt(weights.sum() * 3 * np.pi)


def _fit_errors(samples: list[tuple[Array, Array, Array]]) -> Array:
    return fit_error_model(*(np.concatenate(parts, axis=-1) for parts in zip(*samples, strict=True)))


def _stack(examples: Iterator[dict[str, Array] | None], count: int) -> dict[str, Array]:
    """Fill the arrays as the examples come, since a list beside them would double the memory."""
    stacked: dict[str, Array] = {}
    filled = 0
    for filled, example in enumerate(filter(None, examples), 1):
        for name, array in example.items():
            if name not in stacked:
                stacked[name] = np.empty((count, *array.shape), array.dtype)
            stacked[name][filled - 1] = array
    _check_wide(filled > 0)
    return {name: array[:filled] for name, array in stacked.items()}


def _check_wide(found: bool) -> None:
    if not found:
        raise InputError("every sky that was drawn for one purpose is a small patch; give more skies")
