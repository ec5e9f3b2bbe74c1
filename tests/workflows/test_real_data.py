"""Whole cleanings of data sets that are not a tidy full sky."""

from dataclasses import replace

import healpy as hp
import numpy as np
import pytest

from polarsky import Band, InputError, Instrument, SkyMap, apply_cleaning, clean, simulate
from polarsky.sky.cmb import cmb_power
from polarsky.sky.observing import observe
from polarsky.sky.presets import PRESETS
from polarsky.sphere.frames import rotation
from polarsky.sphere.harmonics import gaussian_beam, healpix_grid, random_alm

SO = PRESETS["so-sat"]


@pytest.fixture(scope="module")
def patch():
    return simulate(SO, r=0.02, seed=21, nside=256, patch=0.1, splits=2)


@pytest.fixture(scope="module")
def on_patch(patch):
    return clean(patch.maps, SO, hits=patch.hits, lmax=300)


def covers(result, r):
    return result.trusted and result.r.low95 <= r <= result.r.high95


def pulls(result, sky):
    error = result.b_map["B"] - result.draw(sky.cmb)["B"]
    return np.std((error / result.b_map["SIGMA_TOTAL"])[result.mask["MASK"] > 0.5])


def test_a_ground_telescope_finds_r_on_its_patch(patch, on_patch):
    assert covers(on_patch, 0.02)
    assert on_patch.r.high68 - on_patch.r.low68 < 0.012
    assert on_patch.provenance["multipoles"] == [30, 300]
    assert pulls(on_patch, patch) == pytest.approx(1, abs=0.25)


def test_only_pixels_without_data_are_unseen(patch, on_patch):
    assert on_patch.resolution.nside == 256
    assert np.array_equal(on_patch.b_map["B"] == hp.UNSEEN, patch.hits["HITS"] == 0)


def test_e_modes_alone_leave_almost_no_b_on_a_patch(on_patch, rng):
    quiet = Instrument("quiet", tuple(Band(band.frequency_ghz, band.fwhm_arcmin, 0.01) for band in SO.bands))
    e_only = np.tile(random_alm(cmb_power(0, 0, 575), rng), (6, 1, 1))
    b, mask = apply_cleaning(on_patch, observe(e_only, quiet, 256, rng)[0])["B"], on_patch.mask["MASK"]
    power = hp.anafast(np.where(mask > 0, b, 0) * mask, lmax=300, iter=0) / np.mean(mask**2)
    lensing = cmb_power(0, 1, 300)[1] * on_patch.resolution.beam**2
    assert np.all(
        np.add.reduceat(power, [30, 45, 70, 120, 200]) < 0.03 * np.add.reduceat(lensing, [30, 45, 70, 120, 200])
    )


def test_splits_give_the_noise_whatever_the_stated_depths(patch, on_patch):
    wrong = Instrument("wrong", tuple(Band(b.frequency_ghz, b.fwhm_arcmin, 0.5 * b.depth_uk_arcmin) for b in SO.bands))
    assert not clean(patch.maps, wrong, method="nilc").trusted
    result = clean(None, wrong, method="linear", splits=patch.splits)
    assert covers(result, 0.02)
    assert np.mean(result.spectrum.noise[:5] / on_patch.spectrum.noise[:5]) == pytest.approx(1, abs=0.15)


def test_a_gain_that_differs_between_splits_fails_the_null_test(patch):
    splits = [
        [replace(band, fields={name: gain * band[name] for name in "QU"}) for band in split]
        for split, gain in zip(patch.splits, (1.08, 0.92), strict=True)
    ]
    result = clean(None, SO, method="nilc", splits=splits, hits=patch.hits)
    assert not next(check for check in result.checks if check.name == "null_test").passed


def test_a_patch_in_another_frame_gives_the_same_r():
    sky = simulate(SO, r=0.02, seed=22)
    rotator = hp.Rotator(coord=["G", "C"])

    def cut(band, frame):
        maps = [0 * band["Q"], band["Q"], band["U"]]
        if frame == "equatorial":
            maps = hp.alm2map(rotator.rotate_alm(hp.map2alm(maps, lmax=255, iter=1)), 128)
        inside = healpix_grid(128).directions @ rotation(frame, "galactic")[2] < -0.75
        return replace(band, fields={"Q": maps[1] * inside, "U": maps[2] * inside}, frame=frame)

    first, second = (
        clean([cut(band, frame) for band in sky.maps], SO, method="nilc").r for frame in ("galactic", "equatorial")
    )
    assert second.best == pytest.approx(first.best, abs=0.1 * (first.high68 - first.low68))


def test_a_bright_source_under_a_hole_in_the_mask_does_no_harm(sky):
    directions = healpix_grid(128).directions
    distance = np.degrees(np.arccos(np.max(directions @ directions[[5000, 30_000, 160_000]].T, axis=1).clip(-1, 1)))
    maps = [replace(band, fields={"Q": band["Q"] + 300 * (distance < 0.6), "U": band["U"]}) for band in sky.maps]
    assert not covers(clean(maps, "litebird-8", 1.0 * (np.abs(directions[:, 2]) > 0.3), "nilc"), 0.01)
    mask = 1.0 * ((np.abs(directions[:, 2]) > 0.3) & (distance > 1.2))
    result = clean(maps, "litebird-8", mask, "linear")
    assert covers(result, 0.01)
    assert result.r == clean(sky.maps, "litebird-8", mask, "linear").r
    assert result.b_map["B"].min() > -1e3


@pytest.mark.parametrize("bands", ["litebird:78,140,280", "litebird:40,100,195,337", "litebird:100,140,195,280,402"])
def test_few_bands_give_wider_errors_that_still_cover(bands, results):
    sky = simulate(bands, r=0.01, seed=405)
    result = clean(sky.maps, bands)
    assert covers(result, 0.01)
    assert result.r.high68 - result.r.low68 > results["bayes"].r.high68 - results["bayes"].r.low68
    assert pulls(result, sky) == pytest.approx(1, abs=0.3)


def test_bands_that_cannot_trace_dust_are_not_trusted():
    bands = "planck:30,44,70,100"
    checks = clean(simulate(bands, seed=1).maps, bands, method="nilc").checks
    assert "dust_traced" in [check.name for check in checks if not check.passed]


def test_bandpasses_tabulated_beams_two_arrays_and_a_depth_map(tmp_path):
    depth = 5 * np.exp(0.5 * healpix_grid(32).directions[:, 0])
    hp.write_map(tmp_path / "depth.fits", depth, coord="G")
    bands = [replace(band, bandwidth_ghz=0.25 * band.frequency_ghz) for band in PRESETS["litebird-8"].bands]
    bands[3] = replace(bands[3], beam=0.8 * gaussian_beam(30, 300) + 0.2 * gaussian_beam(90, 300), name="old")
    bands.append(Band(140, 20, 5, name="new", depth_map=tmp_path / "depth.fits"))
    instrument = Instrument("mine", tuple(bands))
    sky = simulate(instrument, r=0.01, seed=23)
    result = clean(sky.maps[::-1], instrument, method="linear")
    assert covers(result, 0.01)
    assert pulls(result, sky) == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lmax": 513}, "from 128 to 512"),
        ({"lmax": 300}, "Nside 128 cannot hold l = 300"),
        ({"lmax": 200, "nside": 64}, "give 128 or 256"),
        ({"nside": 512}, "give 64 or 128 or 256"),
        ({"common_fwhm_arcmin": 80}, "its FWHM is 70.5 arcmin, not 80"),
        ({"hits": -np.ones(48)}, "negative pixels"),
        ({"mask": SkyMap({"MASK": 1.0 * (healpix_grid(32).directions[:, 2] > 0.99)})}, "1% or more"),
    ],
)
def test_what_is_beyond_the_limits_is_refused(sky, options, message):
    with pytest.raises(InputError, match=message):
        clean(sky.maps, "litebird-8", **options)


def test_a_depth_map_is_not_taken_for_hits(sky, tmp_path):
    hp.write_map(tmp_path / "depth.fits", np.ones(48), column_names=["DEPTH"])
    with pytest.raises(InputError, match="grows with the noise"):
        clean(sky.maps, "litebird-8", hits=tmp_path / "depth.fits")


def test_a_galactic_mask_that_does_not_say_so_is_refused_for_other_maps(sky):
    mask = 1.0 * (np.abs(healpix_grid(32).directions[:, 2]) > 0.3)
    with pytest.raises(InputError, match="looks Galactic"):
        clean([replace(band, frame="ecliptic") for band in sky.maps], "litebird-8", mask)


def test_splits_must_be_several_and_independent(sky):
    for splits, message in (
        ([sky.maps], "from 2 to 16"),
        ([sky.maps] * 2, "same map"),
        ([sky.maps, sky.maps[1:]], "differ at 40"),
    ):
        with pytest.raises(InputError, match=message):
            clean(None, "litebird-8", splits=splits)
