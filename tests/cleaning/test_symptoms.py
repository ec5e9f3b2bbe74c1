from dataclasses import replace

import numpy as np
import pytest

from polarsky.cleaning.blend import make_blend
from polarsky.cleaning.ilc import Ilc
from polarsky.cleaning.symptoms import residual_surplus
from polarsky.inference.estimate import Estimate
from polarsky.sphere.cells import CELLS
from polarsky.sphere.harmonics import random_alm, scale


@pytest.mark.parametrize(("excess", "signal"), [(1, 0), (1, 5), (2, 0), (0.5, 5)])
def test_the_surplus_follows_the_residual_and_not_the_signal(excess, signal, channels, rng):
    blend, unit = make_blend(channels, None), np.ones(channels.lmax + 1)
    noise = np.ones((len(blend.needlets), *CELLS.shape))
    stated = 20 * np.sin(CELLS.colatitude) ** 8 * noise
    error = Estimate(None, channels.carrier[1], noise, excess * stated, blend.needlets, unit).draw_error(rng)
    maps = blend.maps.copy()
    maps[-1, 1] = error + scale(random_alm(signal * unit, rng), np.arange(len(unit)) > 1)
    untouched = Ilc(replace(blend, maps=maps), np.zeros((len(noise), len(maps) - 1, *CELLS.shape)), None, None)
    assert residual_surplus(untouched, noise, stated)[:, 5:].mean() == pytest.approx(excess - 1, abs=0.12)
