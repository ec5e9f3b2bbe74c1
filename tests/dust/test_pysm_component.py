from dataclasses import replace

import numpy as np
import pytest

from polarsky import InputError, grow_dust, read_map, save_map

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


def test_it_takes_files_quantities_and_polarization_alone(blurred, tmp_path):
    from polarsky.dust.pysm_component import DustComponent

    expected = DustComponent(blurred, kelvin=21).get_emission(150 * u.GHz).value
    save_map(blurred, path := tmp_path / "dust.fits")
    for dust, shares in ((path, 1), (read_map(path), 1), (read_map(path, "QU"), [[0], [1], [1]])):
        found = DustComponent(dust, kelvin=21_000 * u.mK).get_emission(150 * u.GHz).value
        assert np.allclose(found, expected * shares, rtol=1e-5)


def test_holes_and_a_frequency_in_hertz_are_refused(blurred):
    from polarsky.dust.pysm_component import DustComponent

    with pytest.raises(InputError, match="give it in GHz"):
        DustComponent(replace(blurred, frequency_ghz=353e9))
    with pytest.raises(InputError, match="1 pixels have no data"):
        DustComponent(replace(blurred, fields=blurred.fields | {"U": np.append(np.nan, blurred["U"][1:])}))


def test_a_preset_gives_the_large_scales(pysm_data):
    import healpy as hp

    expected = pysm3.Sky(nside=64, preset_strings=["d1"]).get_emission(353 * u.GHz).value[1]
    found = grow_dust("d1", 40, nside=256)["Q"]
    assert np.corrcoef(hp.ud_grade(found, 8), hp.ud_grade(expected, 8))[0, 1] > 0.995
