import json

import healpy as hp
import numpy as np
import pytest
from astropy.io import fits

import polarsky
from polarsky.cli.main import main
from polarsky.dust.forse.model import load_forse
from polarsky.dust.model import load_dust_model
from polarsky.sphere.fits import write_map

# The widest input that ForSE+ takes, which makes the fewest pixels.
INPUT_FWHM = 90


def run(*arguments):
    return main([str(argument) for argument in arguments])


@pytest.fixture(scope="module")
def dust_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("dust") / "dust.fits"
    assert run("dust", "galaxy", "--fwhm", 40, "--nside", 256, "--seed", 4, "-o", path) == 0
    return path


def test_the_file_is_what_python_returns(dust_file):
    maps, header = hp.read_map(dust_file, field=None, h=True)
    assert np.array_equal(maps, list(polarsky.grow_dust("galaxy", 40, seed=4, nside=256).fields.values()))
    assert {("TTYPE1", "I_STOKES"), ("TUNIT3", "uK_RJ"), ("FWHM", 40), ("FREQ", 353), ("SEED", 4)} <= set(header)


def test_a_file_gives_a_patch(dust_file, tmp_path):
    assert run("dust", dust_file, "--fwhm", 12, "--patch", 10, -40, 5, "-o", tmp_path / "patch.fits") == 0
    image, header = fits.getdata(tmp_path / "patch.fits", "U_STOKES", header=True)
    assert len(image) * header["CDELT1"] == pytest.approx(5, abs=0.2)


def test_count_gives_a_file_for_each_seed_and_a_rerun_adds_the_missing(dust_file, tmp_path):
    command = "dust", dust_file, "--fwhm", 12, "--patch", 10, 50, 3
    assert run(*command, "--count", 2, "-o", tmp_path) == 0
    made = (tmp_path / "dust_0001.fits").stat().st_mtime_ns
    assert (
        run(*command, "--count", 2, "--seed", 1, "-o", tmp_path)
        == run(*command, "--seed", 2, "-o", tmp_path / "2.fits")
        == 0
    )
    assert (tmp_path / "dust_0001.fits").stat().st_mtime_ns == made
    assert (tmp_path / "dust_0002.fits").read_bytes() == (tmp_path / "2.fits").read_bytes()
    assert run(*command, "--count", 2, "--method", "gaussian", "-o", tmp_path) == 1


def test_a_full_disk_is_refused_before_the_work(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("shutil.disk_usage", lambda path: type("Disk", (), {"free": 1e9}))
    assert run("dust", "galaxy", "--fwhm", 3, "-o", tmp_path / "big.fits") == 1
    assert "needs 2.4 GB of disk" in capsys.readouterr().err


def test_simulate_puts_the_dust_into_its_bands(dust_file, tmp_path):
    (tmp_path / "one.toml").write_text("[[bands]]\nfrequency_ghz = 353\nfwhm_arcmin = 40\ndepth_uk_arcmin = 1")
    assert run("simulate", "--instrument", tmp_path / "one.toml", "--dust", dust_file, "-o", tmp_path) == 0
    found, given = (
        hp.ud_grade(polarsky.read_map(path)["U"], 16) for path in (tmp_path / "band_353GHz.fits", dust_file)
    )
    assert np.std(found - 12.9 * given) < 0.02 * np.std(found)


@pytest.fixture(scope="module")
def sharp_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("sharp") / "sharp.fits"
    sky = polarsky.grow_dust("galaxy", 12, seed=4, nside=1024, input_fwhm_arcmin=INPUT_FWHM)
    write_map(path, polarsky.SkyMap({"I": sky["I"]}, frame="galactic", fwhm_arcmin=12))
    return path


def test_training_gives_weights_that_dust_takes(sharp_file, tmp_path):
    weights = tmp_path / "w.safetensors"
    assert (
        run("train", "dust", sharp_file, "--patches", 20, "--epochs", 3, "--longitudes", 300, 200, "-o", weights) == 0
    )
    about = load_dust_model(weights).about
    assert about["validation"][-1] < about["validation"][0]
    assert "--longitudes 300 200" in about["command"]
    ours, shipped = (polarsky.grow_dust_patch("galaxy", 12, 0, 45, 5, weights=w).fields["I"] for w in (weights, None))
    assert 1e-3 < np.std(ours / shipped) < 1


def test_validation_tells_filaments_from_the_control(sharp_file, tmp_path):
    options = "--reference", sharp_file, "--patches", 4, "--realisations", 4, "--seed", 4, "--input-fwhm", INPUT_FWHM
    assert run("validate", "dust", "galaxy", *options, "-o", tmp_path) == 0
    overlaps = json.loads((tmp_path / "validation.json").read_text())["minkowski_overlaps"]
    # The reference is this very sky, so it must be recognised.
    assert min(overlaps["I filaments against real"]) > 0.95
    assert max(overlaps["I gaussian against real"]) < 0.6
    assert {"I forse against real", "I3 forse against real", "Q forse against gaussian"} <= set(overlaps)
    assert (tmp_path / "report.html").read_text(encoding="utf-8").count("data:image/png") == 5


def test_forse_trains_a_generator_for_each_model_and_field(sharp_file, tmp_path, monkeypatch):
    monkeypatch.setattr("polarsky.workflows.train_forse._TARGETS", 8)
    monkeypatch.setattr("polarsky.workflows.train_forse._SUB_PATCHES", 8)
    options = "--width", 2, "--crop", 32, "--rounds", 2, "--steps", 3, "--scored", 4, "--separate-fields"
    assert run("train", "forse", sharp_file, *options, "-o", tmp_path / "w.safetensors") == 0
    model = load_forse(tmp_path / "w.safetensors")
    assert [len(rounds) for rounds in model.about["overlaps"].values()] == [2] * 8
    q, u = (next(model.generator(False, 3, field).parameters()) for field in "QU")
    assert q.shape == u.shape == (2, 1, 5, 5)
    assert not q.equal(u)
    assert [path.name for path in tmp_path.iterdir()] == ["w.safetensors"]
