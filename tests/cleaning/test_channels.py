from dataclasses import replace

import numpy as np
import pytest

from polarsky import Band, InputError, Instrument
from polarsky.cleaning.channels import Recombination
from polarsky.cleaning.cleaners import automatic_masks
from polarsky.cleaning.laws import check_bands
from polarsky.cleaning.noise_level import check_noise
from polarsky.sky.cmb import cmb_power
from polarsky.sky.emission import modified_blackbody, power_law, rayleigh_jeans_to_cmb
from polarsky.sky.observing import observe_harmonics
from polarsky.sky.presets import PRESETS
from polarsky.sphere.harmonics import alm_size, multiplicity, random_alm, scale
from polarsky.sphere.survey import Survey

LITEBIRD, WORKING_LMAX = PRESETS["litebird"], 143
TWO_ARRAYS = Instrument("two", (Band(40, 60, 30), Band(100, 30, 5), Band(100, 20, 9), Band(300, 20, 15)))
WIDE = Instrument("wide", tuple(replace(band, bandwidth_ghz=0.3 * band.frequency_ghz) for band in LITEBIRD.bands))


def split_bands(alms, instrument):
    return Recombination.fit(alms, instrument, instrument.noise_power(WORKING_LMAX).T, Survey())(alms)


@pytest.mark.parametrize("instrument", [LITEBIRD, WIDE, Instrument("five", LITEBIRD.bands[2::3])])
def test_the_cmb_is_in_the_carrier_alone_and_uniform_foregrounds_are_not(instrument, rng):
    cmb, ghz = random_alm(cmb_power(0.01, 1, WORKING_LMAX), rng), instrument.sampled_ghz
    laws = np.array([modified_blackbody(ghz, 353, 1.62, 20), power_law(ghz, 30, -3)]) * rayleigh_jeans_to_cmb(ghz)
    galaxy = np.einsum("cb,cen->ben", laws, random_alm(np.tile(np.arange(WORKING_LMAX + 1) > 1, (2, 2, 1)) * 1.0, rng))
    galaxy = instrument.through_passbands(galaxy)
    channels = split_bands(cmb + galaxy, instrument)
    assert scale(channels.carrier, channels.unit_uk) == pytest.approx(cmb, abs=1e-4)
    assert channels.free == pytest.approx(split_bands(galaxy, instrument).free, abs=0.01)


def test_the_noise_is_as_stated(rng):
    channels = split_bands(observe_harmonics(np.zeros((15, 2, alm_size(WORKING_LMAX))), LITEBIRD, rng), LITEBIRD)
    maps = np.concatenate([channels.free, channels.carrier[None]])[:, 1]
    covariance = ((maps * multiplicity(WORKING_LMAX)) @ maps.conj().T).real / (WORKING_LMAX + 1) ** 2
    expected = np.eye(15)
    expected[-1, :5] = expected[:5, -1] = np.average(channels.noise_shares, axis=0, weights=np.arange(WORKING_LMAX + 1))
    assert covariance == pytest.approx(expected, abs=0.035)


def test_the_quietest_and_loudest_mixes_have_the_stated_noise_despite_the_galaxy(channels):
    quietest, loudest = check_noise(channels, *automatic_masks(channels, 0.72))
    assert quietest.value == pytest.approx(1, abs=0.07)
    # The loudest is divided by the most that chance can give it, so it errs low.
    assert 0.85 < loudest.value < 1.07


def test_two_arrays_at_one_frequency_give_a_channel_of_pure_noise(rng):
    sky = random_alm(np.ones((3, 2, WORKING_LMAX + 1)), rng)[[0, 1, 1, 2]]
    channels = split_bands(sky, TWO_ARRAYS)
    assert channels.few_bands
    assert np.abs(channels.free[2:]).max() < 1e-6 * np.abs(channels.free[0]).max()


@pytest.mark.parametrize("bands", [LITEBIRD.bands[::8], TWO_ARRAYS.bands[1:]])
def test_fewer_than_three_frequencies_are_refused(bands):
    with pytest.raises(InputError, match="3 frequencies or more"):
        check_bands(Instrument("few", bands))
