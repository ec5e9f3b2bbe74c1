import json
import shutil
import subprocess
import sys

import pytest
from astropy.io import fits

import polarsky
from polarsky.choices import RESULT_FILES
from polarsky.cleaning.model import load_model
from polarsky.cli.main import main


def run(*arguments):
    return main([str(argument) for argument in arguments])


def test_version():
    printed = subprocess.check_output([sys.executable, "-m", "polarsky", "--version"], text=True)
    assert printed == f"polarsky {polarsky.__version__}\n"


def test_demo_recovers_its_r_and_overwrites_only_when_asked(tmp_path, capsys):
    assert run("demo", "-o", tmp_path) == 0
    assert "true r = 0.01" in capsys.readouterr().out
    assert {path.name for path in tmp_path.iterdir()} == set(RESULT_FILES)
    r = json.loads((tmp_path / "result.json").read_text())["r"]
    assert r["low95"] < 0.01 < r["high95"]
    assert run("demo", "-o", tmp_path) == 1
    assert "--overwrite" in capsys.readouterr().err


def test_simulated_files_go_straight_into_clean(tmp_path, results):
    assert run("simulate", "--instrument", "litebird-8", "--r", 0.01, "--seed", 405, "-o", tmp_path) == 0
    assert run("clean", *tmp_path.glob("*.fits"), "--instrument", "litebird-8", "--method", "nilc", "-o", tmp_path) == 0
    assert json.loads((tmp_path / "result.json").read_text())["r"] == pytest.approx(vars(results["nilc"].r), rel=1e-3)


def test_a_failed_check_is_said_and_is_no_error(sky_files, tmp_path, capsys):
    options = "--instrument", "litebird-8", "--method", "nilc", "--a-lens-prior", "3,0.01", "-o", tmp_path
    assert run("clean", *sky_files, *options) == 0
    assert "NOT TRUSTED" in capsys.readouterr().out
    assert json.loads((tmp_path / "result.json").read_text())["trusted"] is False


def without_unit(path):
    for key in ("TUNIT1", "TUNIT2"):
        fits.delval(path, key, ext=1)


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: [other.unlink() for other in sorted(path.parent.iterdir())[2:]], "needs 3 frequencies or more"),
        (lambda path: shutil.copy(path, path.with_name("copy.fits")), "copy.fits are both at 100 GHz; give one"),
        (lambda path: path.write_bytes(path.read_bytes()[:900_000]), "band_100GHz.fits: truncated"),
        (lambda path: path.write_text("<html>404</html>"), "band_100GHz.fits: truncated, damaged or not FITS"),
        (without_unit, "band_100GHz.fits: has no unit; pass --unit"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(sky_files, tmp_path, capsys, spoil, message):
    for path in sky_files:
        shutil.copy(path, tmp_path)
    spoil(tmp_path / "band_100GHz.fits")
    before = sorted(tmp_path.iterdir())
    assert run("clean", *before, "--instrument", "litebird-8", "-o", tmp_path / "out") == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert sorted(tmp_path.iterdir()) == before


def test_trained_weights_serve_clean(sky, results, tmp_path):
    counts = "--training-skies", 4, "--validation-skies", 2, "--calibration-skies", 4
    assert run("train", "cleaner", *counts, "--epochs", 2, "--workers", 1, "-o", tmp_path / "w.safetensors") == 0
    model = load_model(tmp_path / "w.safetensors")
    assert "--training-skies 4" in model.about["command"]
    assert len(model.about["validation"]) == 2
    found = polarsky.clean(sky.maps, "litebird-8", weights=tmp_path / "w.safetensors")
    assert found.r != results["bayes"].r
    assert found.r.best == pytest.approx(0.01, abs=0.01)


def test_validation_measures_each_method_on_the_same_skies(tmp_path):
    options = "--r", 0.02, "--method", "linear", "nilc", "--skies", 2, "--workers", 1
    assert run("validate", "cleaner", "--instrument", "litebird-8", *options, "-o", tmp_path) == 0
    linear, nilc = json.loads((tmp_path / "validation.json").read_text())["ensembles"]
    assert 1 < linear["residual"]["2-12"] < nilc["residual"]["2-12"]
    assert linear["kept"]["30-64"] == pytest.approx(0.99, abs=0.03)
    assert linear["pixel_pulls"] == pytest.approx(1, abs=0.15)
    assert linear["mean_best"] == pytest.approx(0.02, rel=0.3)
    assert (tmp_path / "report.html").read_text(encoding="utf-8").count("data:image/png") == 3
