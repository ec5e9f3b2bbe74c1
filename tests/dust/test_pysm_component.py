import numpy as np
import pytest

from polarsky import grow_dust

pysm3 = pytest.importorskip("pysm3")
u = pysm3.units


@pytest.mark.parametrize(("ghz", "weights"), [(150, None), ([120, 150, 190], np.array([0.3, 1, 0.6]))])
def test_it_scales_as_pysms_own_dust_does(blurred, ghz, weights):
    from polarsky.dust.pysm_component import DustComponent

    beta = np.linspace(1.4, 1.7, 12 * 128**2)
    sky = pysm3.Sky(nside=128, component_objects=[DustComponent(blurred, beta)])
    maps = {f"map_{field}": blurred[field] * u.uK_RJ for field in "IQU"}
    theirs = pysm3.ModifiedBlackBody(
        **maps,
        freq_ref_I="353 GHz",
        freq_ref_P="353 GHz",
        map_mbb_index=beta,
        map_mbb_temperature=19.6 * u.K,
        nside=128,
    )
    expected = theirs.get_emission(ghz * u.GHz, weights)
    for _ in range(2):
        assert u.allclose(sky.get_emission(ghz * u.GHz, weights), expected, rtol=1e-5)


def test_a_preset_gives_the_large_scales(pysm_data):
    import healpy as hp

    expected = pysm3.Sky(nside=64, preset_strings=["d1"]).get_emission(353 * u.GHz).value[1]
    found = grow_dust("d1", 40, nside=256)["Q"]
    assert np.corrcoef(hp.ud_grade(found, 8), hp.ud_grade(expected, 8))[0, 1] > 0.995
