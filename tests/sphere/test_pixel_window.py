import healpy as hp
import pytest

from polarsky.sphere.pixel_window import pixel_window


@pytest.mark.parametrize("nside", [16, 64, 128, 512])
def test_matches_the_healpix_tables(nside, reference_data):
    expected = hp.pixwin(nside, lmax=3 * nside - 1, datapath=str(reference_data))
    assert pixel_window(nside, 3 * nside - 1) == pytest.approx(expected, rel=1e-3)


def test_depends_only_on_l_over_nside():
    assert pixel_window(96, 192)[192] == pytest.approx(pixel_window(256, 512)[512], rel=2e-3)
