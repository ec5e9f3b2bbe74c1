import pytest
import torch
from torch.distributions import Normal, kl_divergence
from torch.nn.functional import conv2d, pad

from polarsky.learning.flipout import FlipoutConv, LearnedPriorConv, divergence
from polarsky.learning.unet import UNet


@pytest.fixture
def layer():
    torch.manual_seed(0)
    layer = FlipoutConv(3, 2).requires_grad_(False)
    layer.log_deviation.uniform_(-2, -1)
    layer.bias.normal_()
    return layer


def test_the_output_has_the_mean_and_variance_of_gaussian_weights(layer):
    image = torch.randn(1, 4, 6, 3)
    outputs = torch.cat([layer(image.expand(4, -1, -1, -1)) for _ in range(4000)])
    wrapped = pad(image.permute(0, 3, 1, 2), (1, 1, 0, 0), "circular")
    mean = conv2d(wrapped, layer.mean, layer.bias, padding=(1, 0))[0].permute(1, 2, 0)
    variance = conv2d(wrapped**2, (2 * layer.log_deviation).exp(), padding=(1, 0))[0].permute(1, 2, 0)
    assert torch.allclose(outputs.mean(0), mean, atol=0.06)
    assert torch.allclose(outputs.var(0), variance, rtol=0.1)


def test_each_example_gets_one_draw_of_the_weights(layer):
    outputs = layer(torch.ones(16, 2, 5, 6, 3))[:, :, 1:-1]
    assert torch.allclose(outputs, outputs[:, :1, :1, :1], atol=1e-5)
    assert len(outputs[:, 0, 0, 0, 0].unique()) > 3


def test_the_divergence_is_the_closed_form(layer):
    expected = kl_divergence(Normal(layer.mean, layer.log_deviation.exp()), Normal(0, layer.prior_deviation)).sum()
    assert float(divergence(torch.nn.Sequential(layer))) == pytest.approx(float(expected))


def test_the_u_net_has_no_seam_in_longitude():
    network, maps = UNet((4, 6, 6)), torch.randn(2, 8, 16, 4)
    torch.manual_seed(1)
    turned_first = network(maps.roll(4, 2))
    torch.manual_seed(1)
    assert torch.allclose(turned_first, network(maps).roll(4, 2), atol=1e-5)


def test_a_learned_prior_settles_on_the_mean_and_spread_of_its_weights():
    torch.manual_seed(0)
    layer = LearnedPriorConv(6, 6)
    layer.mean.data.normal_(0.3, 0.1)
    optimizer = torch.optim.Adam([layer.prior_mean, layer.prior_log_deviation], 0.02)
    for _ in range(400):
        optimizer.zero_grad()
        layer.divergence().backward()
        optimizer.step()
    spread = (layer.mean.var(correction=0) + (2 * layer.log_deviation).exp().mean()).sqrt()
    assert layer.prior_mean.item() == pytest.approx(layer.mean.mean().item(), rel=0.01)
    assert layer.prior_log_deviation.exp().item() == pytest.approx(spread.item(), rel=0.01)


def test_groups_do_not_see_each_other_and_flat_images_do_not_wrap():
    layer, image = LearnedPriorConv(2, 4, groups=2), torch.zeros(1, 5, 7, 2)
    image[0, 2, 0, 0] = 1
    reached = layer(image)[0] != 0
    assert reached[1:4, :2, :2].all()
    assert reached.sum() == 12
