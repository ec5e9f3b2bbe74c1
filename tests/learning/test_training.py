import numpy as np
import pytest
import torch

from polarsky import InputError
from polarsky.learning.devices import check_device
from polarsky.learning.flipout import FlipoutConv
from polarsky.learning.training import Schedule, learning_rate, train

X = np.random.default_rng(0).standard_normal((32, 2, 2, 1)).astype(np.float32)


def squared_error(network, batch):
    return 50 * ((network(batch["x"]) - batch["y"]) ** 2).mean()


def fit(checkpoint, schedule, augment=dict, validation_slope=2):
    torch.manual_seed(0)
    network = FlipoutConv(1, 1, size=1, gain=0.01)
    training, validation = {"x": X, "y": 2 * X}, {"x": X[:8], "y": validation_slope * X[:8]}
    return network, train(network, squared_error, augment, training, validation, schedule, 1, checkpoint)


def test_it_learns(tmp_path):
    network, _ = fit(tmp_path / "c", Schedule(epochs=12, learning_rate=0.1))
    assert network.mean.item() == pytest.approx(2, abs=0.05)


def test_a_killed_run_goes_on_as_if_it_had_not_stopped(tmp_path):
    schedule, steps = Schedule(epochs=4, learning_rate=0.02), iter(range(20))

    def dying(batch):
        next(steps)
        return batch

    with pytest.raises(StopIteration):
        fit(tmp_path / "killed", schedule, dying)
    steps = iter(range(16))  # Enough only for the two epochs that are left.
    (resumed, history), (whole, expected) = fit(tmp_path / "killed", schedule, dying), fit(tmp_path / "whole", schedule)
    assert history == expected
    assert resumed.mean.item() == whole.mean.item()


def test_it_stops_early_and_keeps_the_best_weights(tmp_path):
    network, history = fit(tmp_path / "c", Schedule(epochs=60, patience=3, learning_rate=0.01), validation_slope=0.5)
    assert len(history) == np.argmin(history) + 4 < 60
    assert network.mean.item() == pytest.approx(0.5, abs=0.06)


def test_a_checkpoint_of_other_settings_is_refused(tmp_path):
    fit(tmp_path / "c", Schedule(epochs=1))
    with pytest.raises(InputError, match="epochs = 1, not 2"):
        fit(tmp_path / "c", Schedule(epochs=2))


@pytest.mark.parametrize("device", ["abacus", "cuda:99", "meta"])
def test_a_missing_device_is_refused(device):
    with pytest.raises(InputError, match=device):
        check_device(device)


def test_the_rate_falls_by_a_quarter_on_each_plateau():
    schedule, history = Schedule(learning_rate=1.0, plateau=2), [5, 4, 4.5, 4.2, 4.1, 4.3, 3, 3.1]
    rates = [learning_rate(schedule, history[:count], 0.5) for count in range(9)]
    assert rates == [1, 1, 1, 1, 0.75, 0.75, 0.5625, 0.5625, 0.5625]


def test_accumulated_batches_take_the_step_of_one_large_batch(tmp_path):
    def fit_plain(name, **sizes):
        torch.manual_seed(0)
        network, examples = torch.nn.Linear(1, 1), {"x": X, "y": 2 * X}
        schedule = Schedule(epochs=2, learning_rate=0.1, **sizes)
        return train(network, squared_error, dict, examples, examples, schedule, 1, tmp_path / name)

    large = fit_plain("large", batch_size=10)
    assert fit_plain("accumulated", batch_size=2, accumulation=5) == pytest.approx(large, rel=1e-5)
    assert fit_plain("small", batch_size=2) != pytest.approx(large, rel=0.01)


def test_each_epoch_draws_its_own_share_of_the_examples(tmp_path):
    seen = []

    def recording(batch):
        seen.append(frozenset(batch["x"][:, 0, 0, 0].tolist()))
        return batch

    fit(tmp_path / "c", Schedule(epochs=2, batch_size=32, epoch_share=0.75), recording)
    assert [len(rows) for rows in seen] == [24, 24]
    assert seen[0] != seen[1]


def test_a_score_of_ones_own_picks_the_weights(tmp_path):
    network, scores, seen = torch.nn.Linear(1, 1), iter([3.0, 1.0, 2.0]), []

    def score():
        seen.append(network.weight.item())
        return next(scores)

    train(network, squared_error, dict, {"x": X, "y": 2 * X}, score, Schedule(epochs=3), 1, tmp_path / "c")
    assert network.weight.item() == seen[1] != seen[2]
