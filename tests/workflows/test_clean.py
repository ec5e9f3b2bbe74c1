from dataclasses import replace

import healpy as hp
import numpy as np
import pytest

from polarsky import Band, InputError, Instrument, LensingPrior, SkyMap, clean, simulate
from polarsky.sky.observing import observe
from polarsky.sky.presets import PRESETS
from polarsky.sphere.frames import rotate_alm
from polarsky.sphere.harmonics import analyze, gaussian_beam, healpix_grid, resize, scale, synthesize

METHODS = ("nilc", "linear", "bayes")


def as_output(b_alm):
    return hp.alm2map(scale(resize(b_alm, 128), gaussian_beam(70, 128)), 64)


def large_scale_error(result, sky):
    return hp.anafast((result.b_map["B"] - as_output(sky.cmb[1])) * result.mask["MASK"], lmax=29) @ np.arange(1, 60, 2)


@pytest.mark.parametrize("method", METHODS)
def test_r_is_recovered(results, method):
    result = results[method]
    assert result.trusted
    assert 0 < result.r.low95 < 0.01 < result.r.high95 < 0.02


@pytest.mark.parametrize("method", METHODS)
def test_the_pixel_errors_are_the_size_of_the_real_ones(sky, results, method):
    b_map, inside = results[method].b_map, results[method].mask["MASK"] > 0.5
    assert np.std(((b_map["B"] - as_output(sky.cmb[1])) / b_map["SIGMA_TOTAL"])[inside]) == pytest.approx(1, abs=0.15)
    assert np.allclose(b_map["SIGMA_TOTAL"], np.hypot(b_map["SIGMA_ALEATORIC"], b_map["SIGMA_EPISTEMIC"]))
    assert b_map["SIGMA_EPISTEMIC"].any() == (method == "bayes")


def test_each_method_improves_on_the_last(sky, results):
    nilc, linear, bayes = (large_scale_error(results[method], sky) for method in METHODS)
    assert nilc > max(linear, bayes)
    # The network's gain is a few percent, which the largest scales of one sky have too few modes to show.
    errors = ((results[method].b_map["B"] - as_output(sky.cmb[1])) * results[method].mask["MASK"] for method in METHODS)
    nilc, linear, bayes = map(np.var, errors)
    assert nilc > linear > bayes


def test_q_and_u_hold_the_e_modes(sky, results):
    truth = synthesize(scale(resize(sky.cmb, 128), gaussian_beam(70, 128)), healpix_grid(64), spin=2)
    inside = results["bayes"].mask["MASK"] > 0.5
    assert np.std((results["bayes"].qu_map["Q"] - truth[0])[inside]) < 0.2 * np.std(truth[0])


def test_the_signal_is_kept(sky, results):
    louder = simulate("litebird-8", r=0.04, seed=405)
    mask = results["bayes"].mask["MASK"]
    change = (clean(louder.maps, "litebird-8").b_map["B"] - results["bayes"].b_map["B"]) * mask
    expected = as_output(louder.cmb[1] - sky.cmb[1]) * mask
    seen, true = (hp.anafast(sky_map, expected, lmax=100) * np.arange(1, 202, 2) for sky_map in (change, expected))
    bump, *above = np.add.reduceat(seen, [2, 13, 30, 65]) / np.add.reduceat(true, [2, 13, 30, 65])
    assert above == pytest.approx([0.99] * 3, abs=0.03)
    assert 0.85 < bump < 1.03


def test_the_same_input_gives_the_same_output(sky, results):
    again = clean(sky.maps[::-1], "litebird-8")
    assert again.r == results["bayes"].r
    assert np.array_equal(again.b_map["SIGMA_TOTAL"], results["bayes"].b_map["SIGMA_TOTAL"])


def test_maps_in_another_frame_give_the_same_sky_in_that_frame(sky, results):
    grid = healpix_grid(128)

    def turned(band):
        alm = analyze(np.array([band["Q"], band["U"]]), grid, 191, spin=2, iterations=3)
        q, u = synthesize(rotate_alm(alm, "galactic", "equatorial"), grid, spin=2)
        return replace(band, fields={"Q": q, "U": u}, frame=None)

    maps, expected = [turned(band) for band in sky.maps], results["nilc"]
    with pytest.raises(InputError, match="pass --frame"):
        clean(maps, "litebird-8", method="nilc")
    found = clean(maps, "litebird-8", method="nilc", frame="equatorial")
    assert vars(found.r) == pytest.approx(vars(expected.r), rel=0.01)
    rotator = hp.Rotator(coord=["G", "C"])
    b = hp.alm2map(rotator.rotate_alm(hp.map2alm(expected.b_map["B"], lmax=128)), 64)
    assert np.std(found.b_map["B"] - b) < 0.01 * np.std(b)
    assert np.corrcoef(found.b_map["SIGMA_TOTAL"], rotator.rotate_map_pixel(expected.b_map["SIGMA_TOTAL"]))[0, 1] > 0.99


def test_an_instrument_of_the_users_own_at_nside_64():
    bands = tuple(Band(ghz, 5000 / ghz**0.9, depth) for ghz, depth in zip(
        (30, 44, 70, 100, 143, 217, 353), (40, 25, 12, 6, 4, 7, 30), strict=True))  # fmt: skip
    instrument = Instrument("mine", bands)
    result = clean(simulate(instrument, r=0.02, seed=7, nside=64).maps, instrument)
    assert result.trusted
    assert 0 < result.r.low95 < 0.02 < result.r.high95


def test_delensed_maps_need_their_prior():
    maps = simulate("litebird", r=0, a_lens=0.2, seed=8).maps
    assert not clean(maps, "litebird", method="linear").trusted
    result = clean(maps, "litebird", method="linear", a_lens_prior=LensingPrior(1, np.inf))
    assert result.trusted
    assert result.a_lens.low95 < 0.2 < result.a_lens.high95 < 0.7


def test_wrong_depths_a_wrong_unit_or_a_wrong_convention_are_not_trusted(sky):
    shallow = Instrument(
        "x", tuple(replace(b, depth_uk_arcmin=0.8 * b.depth_uk_arcmin) for b in PRESETS["litebird-8"].bands)
    )
    assert not clean(sky.maps, shallow, method="nilc").trusted
    for unit in ("mK_CMB", "K_CMB", "uK_RJ"):
        assert not clean([replace(band, unit=unit) for band in sky.maps], "litebird-8").trusted
    flipped = [replace(band, fields={"Q": band["Q"], "U": -band["U"]}) for band in sky.maps]
    assert not clean(flipped, "litebird-8", method="nilc").trusted


def test_a_binary_mask_of_any_nside_serves_and_a_small_one_leaves_out_the_bump(sky):
    height = np.abs(healpix_grid(32).directions[:, 2])
    result = clean(sky.maps, "litebird-8", SkyMap({"MASK": 1.0 * (height > 0.4)}), "nilc")
    assert np.mean(result.mask["MASK"]) == pytest.approx(0.55, abs=0.05)
    assert result.r.low95 < 0.01 < result.r.high95
    small = clean(sky.maps, "litebird-8", SkyMap({"MASK": 1.0 * (height > 0.9)}))
    assert small.provenance["spectral_fields"]
    assert small.spectrum.edges[0] == 30
    assert small.r.low95 < 0.01 < small.r.high95


def test_the_default_beats_nilc_on_real_foregrounds(pysm_data):
    sky = simulate("litebird-8", foregrounds="d1,s1", seed=11)
    nilc, bayes = (clean(sky.maps, "litebird-8", method=method) for method in ("nilc", "bayes"))
    assert large_scale_error(bayes, sky) < 0.6 * large_scale_error(nilc, sky)
    assert bayes.trusted
    assert bayes.r.high95 < 0.004


@pytest.mark.parametrize("fault", ["gain", "angle", "beam"])
def test_a_miscalibrated_instrument_gives_the_right_r_or_is_not_trusted(sky, fault):
    maps, bands = list(sky.maps), list(PRESETS["litebird-8"].bands)
    if fault == "gain":
        maps[3] = replace(maps[3], fields={name: 1.02 * maps[3][name] for name in "QU"})
    elif fault == "angle":
        turned = ((band["Q"] + 1j * band["U"]) * np.exp(2j * np.radians(1)) for band in maps)
        maps = [replace(band, fields={"Q": p.real, "U": p.imag}) for band, p in zip(maps, turned, strict=True)]
    else:
        maps[3], bands[3] = replace(maps[3], fwhm_arcmin=None), replace(bands[3], fwhm_arcmin=40)
    result = clean(maps, Instrument("faulty", tuple(bands)))
    assert not result.trusted or result.r.low95 < 0.01 < result.r.high95
    assert not (fault == "angle" and result.trusted)


@pytest.mark.parametrize("index", [1, 4])
def test_one_band_that_is_noisier_than_stated_is_not_trusted(sky, index):
    bands = list(PRESETS["litebird-8"].bands)
    bands[index] = replace(bands[index], depth_uk_arcmin=bands[index].depth_uk_arcmin / 1.5)
    checks = clean(sky.maps, Instrument("hopeful", tuple(bands)), method="nilc").checks
    assert "noisy_band" in [check.name for check in checks if not check.passed]


@pytest.mark.parametrize(("index", "degrees"), [(0, 1), (7, 0.3)])
def test_an_angle_error_in_one_band_does_not_leak_the_galaxy(sky, results, index, degrees):
    maps = list(sky.maps)
    turned = (maps[index]["Q"] + 1j * maps[index]["U"]) * np.exp(2j * np.radians(degrees))
    maps[index] = replace(maps[index], fields={"Q": turned.real, "U": turned.imag})
    found, sound = clean(maps, "litebird-8", method="linear"), results["linear"]
    assert large_scale_error(found, sky) < 1.1 * large_scale_error(sound, sky)


def test_a_signal_without_noise_or_foregrounds_comes_back(sky, rng):
    faint = Instrument("faint", tuple(replace(b, depth_uk_arcmin=0.01) for b in PRESETS["litebird-8"].bands))
    result = clean(observe(np.array([sky.cmb] * 8), faint, 128, rng)[0], "litebird-8")
    truth = as_output(sky.cmb[1]) * result.mask["MASK"]
    assert large_scale_error(result, sky) < 0.05 * hp.anafast(truth, lmax=29) @ np.arange(1, 60, 2)
    assert not result.trusted


def test_two_dust_layers_do_not_pass_for_a_signal(pysm_data):
    found = [clean(simulate("litebird-8", foregrounds="d1,d4,s1", seed=seed).maps, "litebird-8").r for seed in range(8)]
    assert np.median([r.best for r in found]) < np.median([r.high68 - r.low68 for r in found]) / 2
