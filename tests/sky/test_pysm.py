import healpy as hp
import numpy as np
import pytest

from polarsky import InputError
from polarsky.sky.pysm import pysm_galaxy


def test_the_presets_are_pysms(pysm_data):
    import pysm3

    sky = pysm3.Sky(nside=256, preset_strings=["d1", "s1"], output_unit="uK_CMB")
    expected = hp.map2alm(sky.get_emission(100 * pysm3.units.GHz).value.astype(float), lmax=191, iter=1)[1:]
    assert pysm_galaxy(("d1", "s1"), (100.0,), 191)[0] == pytest.approx(expected, abs=1e-5)


def test_dust_is_smooth_through_545_ghz(pysm_data):
    at, beside = pysm_galaxy(("d1",), (545.0, 545.1), 191)
    assert np.linalg.norm(at - beside) < 0.01 * np.linalg.norm(at)


@pytest.mark.parametrize("preset", ["d99", "c1"])
def test_only_foregrounds_are_presets(preset):
    pytest.importorskip("pysm3")
    with pytest.raises(InputError, match="not a foreground"):
        pysm_galaxy((preset,), (100.0,), 191)
