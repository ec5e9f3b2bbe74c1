import healpy as hp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from polarsky.choices import FRAMES
from polarsky.sphere.frames import rotate_alm, rotation
from polarsky.sphere.harmonics import random_alm


@pytest.mark.parametrize(("frame", "code"), [("equatorial", "C"), ("ecliptic", "E")])
def test_rotations_match_healpy(frame, code, rng):
    rotator, alm = hp.Rotator(coord=["G", code]), random_alm(np.ones(17), rng)
    assert rotation("galactic", frame) == pytest.approx(rotator.mat, abs=1e-5)
    assert rotate_alm(alm, "galactic", frame) == pytest.approx(rotator.rotate_alm(alm), abs=1e-3)
    assert rotate_alm(rotate_alm(alm, "galactic", frame), frame, "galactic") == pytest.approx(alm)


@given(st.lists(st.sampled_from(FRAMES), min_size=2, max_size=4), st.integers(0, 99))
def test_any_round_of_frames_comes_back(frames, seed):
    alm = turned = random_alm(np.ones((2, 9)), np.random.default_rng(seed))
    for source, target in zip(frames, [*frames[1:], frames[0]], strict=True):
        turned = rotate_alm(turned, source, target)
    assert turned == pytest.approx(alm, abs=1e-6)
