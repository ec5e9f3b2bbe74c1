from dataclasses import replace

import numpy as np
import pytest

from polarsky import InputError
from polarsky.dust.repair import repaired
from polarsky.sphere.harmonics import healpix_grid

HEIGHT = healpix_grid(128).directions @ [0.6, 0, 0.8]


def spoilt(sky, field, value, where):
    return replace(sky, fields=sky.fields | {field: np.where(where, value, sky[field])})


@pytest.mark.parametrize(
    ("field", "value", "fault"),
    [
        ("Q", np.nan, "have no data"),
        ("I", -1.6375e30, "have no data"),
        ("I", -2, "have I <= 0"),
        ("U", 1e6, "have P >= I"),
    ],
)
def test_a_few_bad_pixels_are_mended_and_many_are_refused(blurred, caplog, field, value, fault):
    bad = HEIGHT > 0.9995
    fields = repaired(spoilt(blurred, field, value, bad))
    assert f"{bad.sum()} pixels {fault}" in caplog.text
    assert np.all(np.hypot(fields["Q"], fields["U"]) < fields["I"])
    assert fields["I"][bad] == pytest.approx(blurred["I"][bad], rel=0.4)
    assert np.array_equal(fields[field][~bad], blurred[field][~bad])
    with pytest.raises(InputError, match=f"10% of the pixels {fault}"):
        repaired(spoilt(blurred, field, value, HEIGHT > 0.8))


def test_polarization_that_is_masked_with_zeros_is_refused(blurred):
    with pytest.raises(InputError, match="10% of the pixels have no data"):
        repaired(spoilt(spoilt(blurred, "Q", 0, HEIGHT > 0.8), "U", 0, HEIGHT > 0.8))
