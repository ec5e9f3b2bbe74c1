import numpy as np
import pytest

from polarsky import InputError
from polarsky.sky.cmb import cmb_power


# A_lens scales only the B-modes, so EE is compared where it is 1.
@pytest.mark.parametrize(("a_lens", "spectra"), [(1, slice(0, 2)), (0.7, 1)])
def test_the_templates_reproduce_camb_at_other_parameters(a_lens, spectra):
    camb = pytest.importorskip("camb")
    cosmology = {"H0": 67.36, "ombh2": 0.02237, "omch2": 0.12, "tau": 0.0544, "As": 2.1e-9, "ns": 0.9649}
    parameters = camb.set_params(**cosmology, r=0.02, nt=0, Alens=a_lens, WantTensors=True, lmax=2500)
    parameters.set_for_lmax(2500, lens_potential_accuracy=1)
    total = camb.get_results(parameters).get_cmb_power_spectra(lmax=300, CMB_unit="muK", raw_cl=True)["total"]
    assert cmb_power(0.02, a_lens, 300)[spectra, 2:] == pytest.approx(total.T[1:3][spectra, 2:], rel=0.01)


def test_lensing_is_white_noise_of_about_five_microkelvin_arcmin():
    assert np.degrees(np.sqrt(cmb_power(0, 1, 100)[1, 2:])) * 60 == pytest.approx(4.8, abs=0.2)


@pytest.mark.parametrize("r", [-0.01, np.nan, np.inf])
def test_an_impossible_r_is_refused(r):
    with pytest.raises(InputError, match="0 or more"):
        cmb_power(r, 1, 10)
