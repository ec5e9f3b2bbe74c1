import numpy as np
import pytest

from polarsky.dust.physical import make_physical


def test_a_hole_in_i_is_filled_before_q_and_u_are_cut():
    fields = {"I": np.array([1, -1, -1, 1.0]), "Q": np.array([0.1, 0, 0.09, 2]), "U": np.zeros(4)}
    make_physical(fields, np.zeros(4))
    assert fields["I"] == pytest.approx([1, 0.02, 0.1, 1])
    assert fields["Q"] == pytest.approx([0.1, 0, 0.09, 0.9])
