import numpy as np
import pytest
import torch

from polarsky.cleaning.blend import FIELD_REGRESSORS
from polarsky.cleaning.cleaners import ilc_error, solve_ilc
from polarsky.cleaning.features import block_sums, gain_unit, network_features, network_targets
from polarsky.cleaning.model import load_model
from polarsky.cleaning.network import negative_log_likelihood
from polarsky.sphere.cells import pool, spread
from polarsky.sphere.harmonics import resize, scale


def test_the_loss_from_moments_is_the_power_of_the_real_error(sky, channels, mask, fit, rng):
    ilc, truth = solve_ilc(channels, fit, mask), resize(sky.cmb[1], channels.lmax)
    error, needlet = ilc_error(ilc, "linear", "wide", load_model(None)), ilc.blend.needlets[5]
    # The network's changes are in units that vary from cell to cell, and are the same within each block.
    outputs = torch.tensor(rng.standard_normal(FIELD_REGRESSORS)).float()
    change = outputs.numpy()[:, None, None] * gain_unit(ilc.blend, error)[5]
    weights = np.zeros(error.shape, np.float32)
    weights[5] = np.kron(block_sums(ilc.mask_weights), np.ones((2, 2)))
    examples = {
        "features": network_features(ilc, error),
        "targets": network_targets(ilc, error, truth),
        "weights": block_sums(weights),
    }
    batch = {name: torch.from_numpy(array)[None] for name, array in examples.items()}
    changed, unchanged = (
        negative_log_likelihood(lambda _, scaling=scaling: (scaling * outputs, torch.zeros(1)), batch)
        for scaling in (1, 0)
    )

    before = needlet.split(scale(ilc.cleaned_b - truth, 1 / ilc.blend.unit_uk))
    after = before - np.sum(spread(change, needlet.grid) * needlet.split(ilc.blend.maps[:-1, 1]), 0)
    powers = [np.sum(pool(maps**2, needlet.grid) / error[5] * weights[5]) for maps in (after, before)]
    assert float(changed / unchanged) == pytest.approx(powers[0] / powers[1], rel=0.01)
