"""The one training loop. It needs nothing but arrays and PyTorch."""

import logging
import math
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from tqdm import tqdm

from polarsky.errors import InputError
from polarsky.learning.archive import prefixed, read_archive, section, write_archive
from polarsky.learning.devices import check_device
from polarsky.learning.flipout import divergence
from polarsky.seeds import stream
from polarsky.sphere.harmonics import Array

type Batch = dict[str, Tensor]
type Loss = Callable[[nn.Module, Batch], Tensor]

_log = logging.getLogger(__name__)
_KIND, _VERSION = "a training checkpoint", 1
_WARM_UP, _PLATEAU_CUT = 0.03, 0.75


@dataclass(frozen=True)
class Schedule:
    epochs: int = 40
    patience: int = 20
    """Stop after this many epochs without a better validation loss."""
    batch_size: int = 4
    learning_rate: float = 2e-3
    plateau: int | None = None
    """Cut the rate by a quarter after this many epochs without a better validation loss. With None, the rate
    warms up and then falls to zero at the last epoch."""
    epoch_share: float = 1.0
    """Each epoch draws this share of the examples. Above 1, they repeat."""
    accumulation: int = 1
    """Batches to a step."""
    momentum: float = 0.9
    divergence_weight: float = 1.0

    def __post_init__(self) -> None:
        for name, value in asdict(self).items():
            if value is not None and not value > 0:
                raise InputError(f"{name} is {value}; give a number above 0")


def train(
    network: nn.Module,
    loss: Loss,
    augment: Callable[[Batch], Batch],
    training: dict[str, Array],
    validation: dict[str, Array] | Callable[[], float],
    schedule: Schedule,
    seed: int,
    checkpoint: Path,
    device: str = "cpu",
    origin: dict[str, Any] | None = None,
) -> list[float]:
    """Minimise `loss`, a mean over the batch, plus any Flipout layers' KL over the number of examples.

    Leaves the best weights in `network` and returns each epoch's validation loss, which is `loss` on the
    `validation` examples or else what that function returns. The checkpoint is written after every epoch, and a run
    that finds it goes on as if it had not stopped: exactly, on a CPU. `origin` describes the data, so that a
    checkpoint of other data is refused.
    """
    network.to(check_device(device))
    optimizer = torch.optim.Adam(network.parameters(), schedule.learning_rate, betas=(schedule.momentum, 0.99))
    count = _count(training)
    settings = {**asdict(schedule), "seed": seed, "examples": count, **(origin or {})}
    history, best = _resume(checkpoint, network, optimizer, settings) if checkpoint.exists() else ([], {})
    drawn, step_size = max(round(schedule.epoch_share * count), 1), schedule.batch_size * schedule.accumulation
    epoch_steps = math.ceil(drawn / step_size)
    steps = schedule.epochs * epoch_steps

    with tqdm(desc="training", total=steps, initial=len(history) * epoch_steps, unit="step") as bar:
        while len(history) < schedule.epochs and not _stalled(history, schedule.patience):
            rng = stream(seed, "epoch", len(history))
            torch.manual_seed(rng.integers(2**63))
            order = np.resize(rng.permutation(count), drawn)
            for step, rows in enumerate(_split(order, step_size), len(history) * epoch_steps):
                optimizer.param_groups[0]["lr"] = learning_rate(schedule, history, (step + 0.5) / steps)
                optimizer.zero_grad()
                for part in _split(rows, schedule.batch_size):
                    objective = loss(network, augment(_batch(training, part, device)))
                    objective = objective + schedule.divergence_weight * divergence(network) / count
                    (objective * len(part) / len(rows)).backward()
                nn.utils.clip_grad_norm_(network.parameters(), 1.0, error_if_nonfinite=True)
                optimizer.step()
                bar.update()
            history.append(_validate(network, loss, validation, schedule.batch_size, device))
            if history[-1] == min(history):
                best = export_weights(network)
            bar.set_postfix(epoch=len(history), validation=f"{history[-1]:.5g}")
            _save(checkpoint, network, optimizer, best, {"settings": settings, "history": history})
    import_weights(network.cpu(), best)
    return history


def learning_rate(schedule: Schedule, history: list[float], progress: float) -> float:
    """The rate after the epochs of `history`, with this share of all the steps taken."""
    if schedule.plateau is None:
        return schedule.learning_rate * min(progress / _WARM_UP, (1 - progress) / 0.7, 1)
    gains = np.unique(np.minimum.accumulate(history), return_index=True)[1][::-1]
    waits = np.diff(gains, append=len(history)) - 1
    return schedule.learning_rate * _PLATEAU_CUT ** int(np.sum(waits // schedule.plateau))


def export_weights(network: nn.Module) -> dict[str, Array]:
    return {name: tensor.cpu().numpy().copy() for name, tensor in network.state_dict().items()}


def import_weights(network: nn.Module, arrays: dict[str, Array]) -> None:
    network.load_state_dict({name: torch.tensor(array) for name, array in arrays.items()})


def _stalled(history: list[float], patience: int) -> bool:
    return bool(history) and len(history) - 1 - int(np.argmin(history)) >= patience


def _count(examples: dict[str, Array]) -> int:
    return len(next(iter(examples.values())))


def _batch(examples: dict[str, Array], rows: Array, device: str) -> Batch:
    return {name: torch.from_numpy(array[rows]).to(device) for name, array in examples.items()}


def _split(rows: Array, size: int) -> list[Array]:
    return np.split(rows, range(size, len(rows), size))


@torch.no_grad()
def _validate(
    network: nn.Module, loss: Loss, examples: dict[str, Array] | Callable[[], float], batch_size: int, device: str
) -> float:
    torch.manual_seed(0)  # The same noise in every epoch, so that their losses compare.
    if callable(examples):
        return examples()
    parts = _split(np.arange(_count(examples)), batch_size)
    return sum(float(loss(network, _batch(examples, rows, device))) * len(rows) for rows in parts) / _count(examples)


def _save(
    path: Path, network: nn.Module, optimizer: torch.optim.Optimizer, best: dict[str, Array], about: dict[str, Any]
) -> None:
    arrays = prefixed("current", export_weights(network)) | prefixed("best", best)
    for index, state in optimizer.state_dict()["state"].items():
        arrays |= prefixed(f"adam.{index}", {name: tensor.cpu().numpy() for name, tensor in state.items()})
    write_archive(path, _KIND, _VERSION, arrays, about, overwrite=True)


def _resume(
    path: Path, network: nn.Module, optimizer: torch.optim.Optimizer, settings: dict[str, Any]
) -> tuple[list[float], dict[str, Array]]:
    arrays, about = read_archive(path, _KIND, _VERSION)
    for name, value in settings.items():
        if (was := about["settings"].get(name)) != value:
            raise InputError(f"{path}: made with {name} = {was}, not {value}; repeat those settings, or delete it")
    import_weights(network, section("current", arrays))
    saved = optimizer.state_dict()
    for index in saved["param_groups"][0]["params"]:
        saved["state"][index] = {name: torch.tensor(array) for name, array in section(f"adam.{index}", arrays).items()}
    optimizer.load_state_dict(saved)
    _log.info("resuming from %s after epoch %d", path, len(about["history"]))
    return about["history"], section("best", arrays)
