import numpy as np
import pytest

from polarsky import InputError, Instrument
from polarsky.cleaning.channels import WORKING_LMAX, check_bands, quietest_noise, split_bands
from polarsky.sky.cmb import cmb_power
from polarsky.sky.emission import modified_blackbody, power_law, rayleigh_jeans_to_cmb
from polarsky.sky.instrument import PRESETS
from polarsky.sky.observing import observe_harmonics
from polarsky.sphere.harmonics import alm_size, multiplicity, random_alm, scale

LITEBIRD = PRESETS["litebird"]


def test_the_cmb_is_in_the_carrier_alone_and_uniform_foregrounds_are_not(rng):
    cmb, ghz = random_alm(cmb_power(0.01, 1, WORKING_LMAX), rng), LITEBIRD.frequencies_ghz
    laws = np.array([modified_blackbody(ghz, 353, 1.62, 20), power_law(ghz, 30, -3)]) * rayleigh_jeans_to_cmb(ghz)
    galaxy = np.einsum("cb,cen->ben", laws, random_alm(np.tile(np.arange(WORKING_LMAX + 1) > 1, (2, 2, 1)) * 1.0, rng))
    channels = split_bands(cmb + galaxy, LITEBIRD)
    assert scale(channels.carrier, channels.unit_uk) == pytest.approx(cmb, abs=1e-4)
    assert channels.free == pytest.approx(split_bands(galaxy, LITEBIRD).free, abs=0.01)


def test_the_noise_is_as_stated(rng):
    channels = split_bands(observe_harmonics(np.zeros((15, 2, alm_size(WORKING_LMAX))), LITEBIRD, rng), LITEBIRD)
    maps = np.concatenate([channels.free, channels.carrier[None]])[:, 1]
    covariance = ((maps * multiplicity(WORKING_LMAX)) @ maps.conj().T).real / (WORKING_LMAX + 1) ** 2
    expected = np.eye(15)
    expected[-1, :5] = expected[:5, -1] = np.average(channels.noise_shares, axis=0, weights=np.arange(WORKING_LMAX + 1))
    assert covariance == pytest.approx(expected, abs=0.035)


def test_the_quietest_mix_has_the_stated_noise_despite_the_galaxy(channels):
    assert quietest_noise(channels) == pytest.approx(1, abs=0.07)


@pytest.mark.parametrize(("bands", "message"), [(slice(0, 15, 3), "6 or more"), (slice(6, None), "synchrotron")])
def test_too_few_bands_are_refused(bands, message):
    with pytest.raises(InputError, match=message):
        check_bands(Instrument("few", LITEBIRD.bands[bands]))
