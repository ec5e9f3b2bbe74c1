import numpy as np
import pytest

from polarsky.sphere.harmonics import random_alm
from polarsky.sphere.needlets import needlet_family

FAMILY = needlet_family((3, 10, 30, 60), 70)


def test_the_scales_sum_to_the_field(rng):
    alm = random_alm(np.ones(71), rng)
    assert sum(needlet.merge(needlet.split(alm)) for needlet in FAMILY) == pytest.approx(alm, abs=1e-9)


def test_a_scale_has_the_variance_of_its_spectrum(rng):
    maps = FAMILY[-1].split(random_alm(np.full(71, 4.0), rng))
    assert np.average(maps**2, weights=FAMILY[-1].grid.area) == pytest.approx(4, rel=0.08)
