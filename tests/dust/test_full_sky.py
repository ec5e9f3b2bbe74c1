from dataclasses import replace

import ducc0
import healpy as hp
import numpy as np
import pytest
from scipy import stats

from polarsky import DustSpectra, InputError, SkyMap, grow_dust, grow_dust_patch
from polarsky.sphere.harmonics import (
    analyze,
    fade,
    gaussian_beam,
    healpix_grid,
    random_alm,
    scale,
    spectrum,
    synthesize,
)

GRID = healpix_grid(512)
MASK = np.sin(np.pi / 2 * np.clip(np.abs(np.cos(GRID.colatitude)) * 4 - 1.2, 0, 1)) ** 2


def modes(sky, lmax, mask=1.0):
    """T, E and B with the beam divided out."""
    grid = healpix_grid(sky.nside)
    i, q, u = (sky[field] * mask * np.float64(1) for field in "IQU")
    alms = np.array([analyze(i, grid, lmax, iterations=1), *analyze(np.array([q, u]), grid, lmax, 2, iterations=1)])
    return scale(alms, 1 / gaussian_beam(sky.fwhm_arcmin, lmax))


def bands(power, edges):
    return np.add.reduceat(power, edges, axis=-1)[..., :-1] / np.diff(edges)


def small_scales(sky):
    """T, E and B above l = 150, over the blurred intensity."""
    alms, ell = modes(sky, 700), np.arange(701)
    envelope = synthesize(scale(alms[0], gaussian_beam(120, 700)), GRID)
    return synthesize(scale(alms, gaussian_beam(20, 700) * np.clip(ell / 100 - 1, 0, 1)), GRID) / envelope


@pytest.fixture(scope="module")
def control(blurred):
    return grow_dust(blurred, 20, seed=1, nside=512, method="gaussian")


def test_the_large_scales_are_the_inputs(blurred, grown):
    before, after = modes(blurred, 80), modes(grown, 80)
    assert np.all(np.linalg.norm(after - before, axis=1) < 0.01 * np.linalg.norm(before, axis=1))
    assert (grown.unit, grown.frame, grown.frequency_ghz, grown.fwhm_arcmin) == ("uK_RJ", "galactic", 353, 20)


def test_a_thin_bright_plane_does_not_ring_over_the_faint_sky(rng):
    grid = healpix_grid(128)
    height = np.cos(grid.colatitude)
    sharp = 1 + 400 * np.exp(-((height / 0.012) ** 2)) * rng.lognormal(0, 1, height.size)
    i = hp.smoothing(sharp, np.radians(160 / 60))
    q = 0.03 * i * (1 - height**2)
    found = grow_dust(SkyMap({"I": i, "Q": q, "U": q / 3}, fwhm_arcmin=160), 80, nside=128)
    ratio = hp.smoothing(found["I"], np.radians(np.sqrt(160**2 - 80**2) / 60)) / i
    assert np.std(ratio[np.abs(height) > 0.3]) < 0.1


def test_the_small_scales_of_an_even_sky_are_as_strong_at_the_poles_and_on_every_ring(rng):
    grid, ell = healpix_grid(64), np.arange(151)
    alms = random_alm(np.tile(0.3 * np.maximum(ell, 20) ** -2.6 * gaussian_beam(160, 150) ** 2, (3, 1)), rng)
    fields = np.exp(synthesize(alms[0], grid)), *0.1 * synthesize(alms[1:], grid, spin=2)
    sky = grow_dust(SkyMap(dict(zip("IQU", fields, strict=True)), fwhm_arcmin=160), 40, nside=256)
    grid, small = healpix_grid(256), scale(modes(sky, 300), 1 - fade(100, 150, 300))
    powers = synthesize(small[0], grid) ** 2, np.sum(synthesize(small[1:], grid, spin=2) ** 2, axis=0)
    rings = (np.degrees(grid.colatitude) / 10).astype(int)
    for power in powers:
        assert np.sqrt(np.bincount(rings, power) / np.bincount(rings) / power.mean()) == pytest.approx(1, abs=0.25)


@pytest.mark.parametrize("blank", [0, hp.UNSEEN])
def test_a_blank_intensity_counts_as_none(blurred, blank):
    source = replace(blurred, fields=blurred.fields | {"I": np.full(12 * 128**2, blank)})
    assert list(grow_dust_patch(source, 40, 0, 50, 5).fields) == ["Q", "U"]


def test_every_pixel_is_physical(grown):
    assert np.all(np.hypot(grown["Q"], grown["U"]) < grown["I"])


def test_the_spectra_follow_their_laws_through_the_join(grown):
    t, e, b = modes(grown, 540, MASK)
    ell, edges = np.maximum(np.arange(541), 1), [70, 100, 135, 170, 220, 270, 340, 430, 540]
    tt, ee, bb, te = bands(spectrum(np.array([t, e, b, t]), np.array([t, e, b, e])) * ell**2.42, edges)
    assert ee / np.median(ee) == pytest.approx(1, abs=0.25)
    assert (bb / ee)[4:] == pytest.approx(0.53, abs=0.08)
    assert (te / np.sqrt(tt * ee))[4:] == pytest.approx(0.37, abs=0.1)
    assert np.abs(np.diff(np.log(tt), 2)).max() < 0.3


def test_other_spectra_can_be_asked_for(blurred):
    t, e, b = modes(grow_dust(blurred, 30, nside=512, spectra=DustSpectra(-3, -3, 1, 0)), 360, MASK)
    powers = spectrum(np.array([t, e, b, t]), np.array([t, e, b, e])) * np.arange(361) ** 3
    tt, ee, bb, te = bands(powers, [190, 270, 360])
    assert [ee[1], *bb] == pytest.approx([ee[0]] * 3, rel=0.15)
    assert te / np.sqrt(tt * ee) == pytest.approx(0, abs=0.08)


def test_filaments_are_skewed_in_i_and_e_and_the_control_is_not_at_the_same_spectra(grown, control):
    (i, e, b), gaussian = (stats.skew(small_scales(sky)[:, MASK > 0.5], axis=1) for sky in (grown, control))
    assert i > 0.4 and e > 0.2 and abs(b) < 0.08
    assert gaussian[0] < i / 2 and np.all(np.abs(gaussian[1:]) < 0.08)
    made, twin = (bands(spectrum(modes(sky, 540, MASK)), [150, 270, 540]) for sky in (grown, control))
    assert twin == pytest.approx(made, rel=0.25)


def test_q_and_u_have_heavier_tails_than_the_controls(blurred, grown, control):
    envelope = synthesize(modes(blurred, 80)[0], GRID)
    kurtoses = []
    for sky in (grown, control):
        qu = synthesize(scale(modes(sky, 540)[1:], gaussian_beam(20, 540) * (1 - fade(100, 200, 540))), GRID, spin=2)
        # By cells of 15 degrees, since the amplitude varies over the sky in both.
        cells = hp.reorder(qu / envelope, r2n=True).reshape(2, 192, -1)
        kurtoses.append(np.median(stats.kurtosis(cells, axis=2), axis=1))
    assert np.all(kurtoses[0] > kurtoses[1] + 2)


def test_one_seed_is_one_sky_at_every_nside_beam_and_number_of_threads(blurred, grown):
    threads = ducc0.misc.thread_pool_size()
    wide = grow_dust(blurred, 40, seed=1, nside=256)
    ducc0.misc.resize_thread_pool(1)
    try:
        alone = grow_dust(blurred, 40, seed=1, nside=256)
    finally:
        ducc0.misc.resize_thread_pool(threads)
    assert all(np.array_equal(wide[field], alone[field]) for field in "IQU")

    window = gaussian_beam(40, 400) * (np.arange(401) > 135)
    finer, same, other = (
        scale(modes(sky, 400, hp.ud_grade(MASK, sky.nside)), window)
        for sky in (grown, wide, grow_dust(blurred, 40, seed=2, nside=256))
    )
    assert np.all(np.linalg.norm(finer - same, axis=1) < 0.12 * np.linalg.norm(same, axis=1))
    assert np.all(np.linalg.norm(other - same, axis=1) > 0.7 * np.linalg.norm(same, axis=1))


def test_polarization_alone_in_any_unit_from_any_beam():
    source = grow_dust("galaxy", 100, nside=128, input_fwhm_arcmin=160)
    qu = replace(source, fields={field: hp.reorder(source[field], r2n=True) for field in "QU"}, nested=True)
    first = grow_dust(qu, 50, nside=200)
    second = grow_dust(replace(qu, fields={field: 1e-6 * q for field, q in qu.fields.items()}), 50, nside=200)
    assert list(first.fields) == ["Q", "U"]
    assert np.std(1e6 * second["Q"] - first["Q"]) < 1e-3 * np.std(first["Q"])
    ee = spectrum(analyze(np.array([first["Q"], first["U"]]), healpix_grid(200), 200, spin=2))[0]
    low, high = bands(ee / gaussian_beam(50, 200) ** 2 * np.arange(201) ** 2.42, [40, 100, 200])
    assert high / low == pytest.approx(1, abs=0.4)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"fwhm_arcmin": None}, {}, "no FWHM"),
        ({"fwhm_arcmin": 1.33}, {}, "beam is 1.33 arcmin"),
        ({"fwhm_arcmin": 20}, {}, "Nside 128 is too coarse"),
        ({}, {"fwhm_arcmin": 90}, "give a finer output beam"),
        ({}, {"fwhm_arcmin": 1}, "3 or more"),
        ({}, {"nside": 128}, "from 450 to 4096"),
        ({}, {"method": "magic"}, "filaments, gaussian"),
        ({}, {"device": "cuda:99"}, "cannot use the device"),
    ],
)
def test_a_job_that_cannot_be_done_is_refused(blurred, change, options, message):
    with pytest.raises(InputError, match=message):
        grow_dust(replace(blurred, **change), **{"fwhm_arcmin": 12, **options})


def test_a_job_too_large_for_the_memory_is_refused(blurred, monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: type("Memory", (), {"available": 2e9}))
    with pytest.raises(InputError, match=r"GB of memory and 2\.0 GB are free"):
        grow_dust(blurred, 3)
