import numpy as np
import pytest
import torch

from polarsky import InputError
from polarsky.cleaning.purepath.model import load_purepath
from polarsky.cleaning.purepath.network import PurePath, Widths, weighted_error
from polarsky.cleaning.purepath.prediction import predict
from polarsky.cleaning.purepath.regions import GRID, LMAX, RESOLUTION, to_sphere
from polarsky.cleaning.purepath.whitening import fit_whitening
from polarsky.learning.flipout import LearnedPriorConv
from polarsky.sphere.harmonics import random_alm


def run(network, maps):
    torch.manual_seed(0)
    return network(maps)[0]


def test_each_region_has_a_network_of_its_own():
    network, maps = PurePath(Widths(2, (8, 10))), torch.randn(1, 8, 1, 8, 24).repeat(1, 1, 4, 1, 1)
    changed = maps.clone()
    changed[:, :, 2] += 1
    assert (run(network, changed) != run(network, maps)).flatten(2).any(dim=2).tolist() == [[False, False, True, False]]
    assert len({id(parameter) for region in network.regions for parameter in region.output.parameters()}) == 4 * 5


def test_there_is_an_encoder_for_each_band_and_three_residual_blocks_on_each_skip():
    region = PurePath(Widths(3, (8, 12, 16))).regions[0]
    assert [encoder.convolution.groups for encoder in region.encoders] == [8] * 3
    assert [sum(isinstance(layer, LearnedPriorConv) for layer in skip.modules()) for skip in region.skips] == [6, 6]


def test_the_mean_follows_the_weighted_absolute_error_and_the_deviation_the_likelihood():
    mean, log_deviation = torch.zeros(2, 1, 1, 1, requires_grad=True), torch.zeros(2, 1, 1, 1, requires_grad=True)
    batch = {"bands": None, "cmb": torch.tensor([3.0, -0.5]).reshape(2, 1, 1, 1), "weight": torch.tensor([0.4, 1.6])}
    weighted_error(lambda bands: (mean, log_deviation), batch).backward()
    assert mean.grad.flatten().tolist() == pytest.approx([-0.2, 0.8])
    assert log_deviation.grad.flatten().sign().tolist() == [-1, 1]


def test_the_whitening_leaves_the_cmb_in_one_map(rng):
    pixels = rng.standard_normal((8, 8)) @ rng.standard_normal((8, 20_000)) + rng.standard_normal(20_000)
    whitening = fit_whitening(pixels)
    assert whitening[0].sum() > 0
    assert np.allclose(whitening[1:].sum(axis=1), 0, atol=1e-9)
    assert np.allclose(np.cov(whitening @ pixels), np.eye(8), atol=0.12)


def test_the_predictive_variance_is_that_of_the_draws(rng):
    found = predict(load_purepath(None), random_alm(np.full((8, LMAX + 1), 1e-6), rng), rng)
    drawn = to_sphere(found.means + found.deviations * rng.standard_normal((20, *found.means.shape)))
    stated = found.aleatoric_variance(GRID.directions, RESOLUTION) + to_sphere(found.means).var(axis=0)
    assert np.mean(drawn.var(axis=(0, 1), ddof=1) / stated) == pytest.approx(1, abs=0.01)
    assert found.means.std(axis=0).min() > 0


@pytest.mark.parametrize("widths", [(0, (8, 8)), (1, (8,)), (1, (4, 8)), (1, (8,) * 7)])
def test_impossible_widths_are_refused(widths):
    with pytest.raises(InputError, match="give"):
        Widths(*widths)
