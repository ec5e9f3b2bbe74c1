import numpy as np
import pytest
import torch

import polarsky

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
DEVICES = ("cpu", "cuda")


def assert_alike(on_cpu, on_gpu):
    for name, values in on_cpu.fields.items():
        assert np.std(on_gpu.fields[name] - values) < 1e-4 * np.std(values), name


@pytest.mark.parametrize("method", ["bayes", "purepath"])
def test_a_cleaning_is_that_of_the_cpu(method):
    maps, state = polarsky.simulate("litebird-8", r=0.01, seed=1).maps, torch.cuda.get_rng_state()
    on_cpu, on_gpu = (polarsky.clean(maps, "litebird-8", method=method, device=device) for device in DEVICES)
    assert_alike(on_cpu.b_map, on_gpu.b_map)
    assert vars(on_gpu.r) == pytest.approx(vars(on_cpu.r), abs=1e-6)
    assert torch.equal(torch.cuda.get_rng_state(), state)


def test_a_seed_is_the_same_sky():
    assert_alike(*(polarsky.grow_dust("galaxy", 30, 1, device=device) for device in DEVICES))


def test_a_seed_is_the_same_patch():
    assert_alike(*(polarsky.grow_dust_patch("galaxy", 3, 30, 50, 5, 1, device=device) for device in DEVICES))
