import healpy as hp
import numpy as np
import pytest

from polarsky import Band, InputError, Instrument, simulate
from polarsky.sphere.harmonics import analyze, gaussian_beam, healpix_grid, spectrum
from polarsky.sphere.pixel_window import pixel_window
from polarsky.workflows.simulate import simulate_files

ONE_BAND = Instrument("one", (Band(100, 40, 10),))


def qu(simulation):
    return np.array([simulation.maps[0]["Q"], simulation.maps[0]["U"]])


def test_a_map_carries_the_cmb_through_its_beam_and_pixel_window():
    first, second = simulate(ONE_BAND, r=0.1, seed=3), simulate(ONE_BAND, r=0, seed=3)
    window = gaussian_beam(40, 191) * pixel_window(128, 191)
    e, b = (hp.almxfl(alm, window) for alm in first.cmb - second.cmb)
    assert qu(first) - qu(second) == pytest.approx(hp.alm2map([0 * e, e, b], 128)[1:], abs=1e-8)


def test_the_noise_has_the_bands_depth():
    noise = qu(simulate(ONE_BAND, seed=3)) - qu(simulate(Instrument("deep", (Band(100, 40, 0.01),)), seed=3))
    assert noise.std() * hp.nside2resol(128, arcmin=True) == pytest.approx(10, rel=0.01)


def test_the_files_do_not_depend_on_the_number_of_workers(tmp_path):
    contents = []
    for workers in (1, 2):
        simulate_files(tmp_path / str(workers), ONE_BAND, 3, False, workers, seed=5, nside=64)
        contents.append([path.read_bytes() for path in sorted((tmp_path / str(workers)).rglob("*.fits"))])
    assert contents[0] == contents[1]
    assert len(set(contents[0])) == 6
    with pytest.raises(InputError, match="made with another"):
        simulate_files(tmp_path / "1", ONE_BAND, 3, False, 1)


def test_splits_hits_and_a_knee_shape_the_noise():
    band = Band(100, 40, 10, knee_ell=50, knee_slope=-2)
    hits = np.where(healpix_grid(128).directions[:, 2] > 0, 3.0, 1.0)
    sky = simulate(Instrument("one", (band,)), seed=3, hits=hits, splits=2)
    null = np.array([sky.splits[0][0][name] - sky.maps[0][name] for name in "QU"])
    assert null[:, hits == 1].var() / null[:, hits == 3].var() == pytest.approx(3, rel=0.05)
    power = spectrum(analyze(null * np.sqrt(hits / 2), healpix_grid(128), 150, spin=2)).mean(axis=0) / band.noise_power(
        150
    )
    assert [power[10:30].mean(), power[100:].mean()] == pytest.approx([1, 1], rel=0.12)


def test_bands_of_two_skies_are_never_left_in_one_folder(sky_files):
    with pytest.raises(InputError, match="another sky"):
        simulate(ONE_BAND, nside=64).write(sky_files[0].parent, overwrite=True)
