import healpy as hp
import numpy as np
import pytest

from polarsky.sphere.frames import rotate_alm, rotation
from polarsky.sphere.harmonics import random_alm


@pytest.mark.parametrize(("frame", "code"), [("equatorial", "C"), ("ecliptic", "E")])
def test_rotations_match_healpy(frame, code, rng):
    rotator, alm = hp.Rotator(coord=["G", code]), random_alm(np.ones(17), rng)
    assert rotation("galactic", frame) == pytest.approx(rotator.mat, abs=1e-5)
    assert rotate_alm(alm, "galactic", frame) == pytest.approx(rotator.rotate_alm(alm), abs=1e-3)
    assert rotate_alm(rotate_alm(alm, "galactic", frame), frame, "galactic") == pytest.approx(alm)
