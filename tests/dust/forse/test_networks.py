import numpy as np
import pytest
import torch

from polarsky.dust.forse.model import NAMES, generate, load_forse
from polarsky.dust.forse.networks import MARGIN, Adversaries, Generator, adversarial_loss, network_input


def test_the_full_size_generator_is_the_papers():
    assert sum(parameter.numel() for parameter in Generator(64).parameters()) == pytest.approx(2.05e6, rel=0.005)


def test_each_network_learns_from_its_own_cross_entropy():
    torch.manual_seed(0)
    pair, batch = Adversaries(2, 16).eval(), {"input": torch.randn(4, 32, 32), "target": torch.randn(4, 16, 16)}
    adversarial_loss(pair, batch).backward()
    made, entropy = pair.generator(batch["input"])[:, None], torch.nn.BCEWithLogitsLoss()
    real, judged = pair.discriminator(batch["target"][:2, None]), pair.discriminator(made)
    own_losses = {
        pair.generator: entropy(judged, torch.ones(4, 1)),
        pair.discriminator: entropy(real, torch.ones(2, 1)) + entropy(judged[:2], torch.zeros(2, 1)),
    }
    for network, loss in own_losses.items():
        first = next(network.parameters())
        assert torch.allclose(first.grad, torch.autograd.grad(loss, first, retain_graph=True)[0], atol=1e-7)


@pytest.mark.parametrize("noise", [None, np.random.default_rng(0)])
def test_inputs_span_minus_one_to_one(noise):
    scaled = network_input(7 + torch.arange(400.0).reshape(1, 20, 20), noise)
    assert scaled.shape[-1] == 20 + 2 * MARGIN
    assert [scaled.min().item(), scaled.max().item()] == pytest.approx([-1, 1])


def test_all_four_models_are_shipped_and_differ():
    patch = np.sin(np.hypot(*np.indices((1, 64, 64))[1:]) / 9).astype(np.float32)
    made = [generate(load_forse(None).generator(*key, "U"), patch, None).ravel() for key in NAMES]
    assert np.linalg.matrix_rank(np.cov(made), 1e-8) == 4
