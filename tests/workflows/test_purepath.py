import json
from dataclasses import replace

import healpy as hp
import numpy as np
import pytest

import polarsky
from polarsky.cleaning.purepath.model import load_purepath
from polarsky.cleaning.purepath.whitening import check_like_training, signature
from polarsky.cli.main import main
from polarsky.sky.cmb import tensor_bb
from polarsky.sky.presets import PRESETS
from polarsky.sphere.harmonics import random_alm
from polarsky.workflows.purepath_skies import paper_sky
from polarsky.workflows.train_purepath import amplitude_weights, split_sets
from polarsky.workflows.validate_purepath import validate_purepath


@pytest.fixture(scope="module")
def folder(sky_files, tmp_path_factory):
    folder = tmp_path_factory.mktemp("purepath")
    assert (
        main(["clean", *map(str, sky_files), "--instrument", "litebird-8", "--method", "purepath", "-o", str(folder)])
        == 0
    )
    return folder


def test_a_galaxy_that_it_never_saw_is_said_to_be_strange(folder, caplog):
    summary = json.loads((folder / "result.json").read_text())
    assert (summary["trusted"], summary["checks"][0]["name"]) == (False, "familiar_sky")
    polarsky.load_likelihood(folder / "likelihood.safetensors")
    assert "do not quote this r" in caplog.text
    header = dict(hp.read_map(folder / "cleaned_b.fits", h=True)[1])
    assert [header[key] for key in ("NSIDE", "LMAX", "FWHM", "TFIELDS")] == [32, 64, 109.8, 4]


def test_other_bands_are_refused():
    bands = PRESETS["litebird-8"].bands
    instrument = polarsky.Instrument("mine", (replace(bands[0], frequency_ghz=30), *bands[1:]))
    with pytest.raises(polarsky.InputError, match="lacks 40 GHz"):
        polarsky.clean([], instrument, method="purepath")


def test_the_split_and_the_weights_are_the_papers():
    assert split_sets(3000) == (2610, 290)
    assert amplitude_weights(np.array([1.0, -3.0]).reshape(2, 1, 1, 1)) == pytest.approx([1.5, 0.5], rel=1e-5)


def test_the_skies_are_the_papers(pysm_data):
    skies = [paper_sky(3, "test", index) for index in range(200)]
    assert len({sky.models for sky in skies}) == 8
    assert np.quantile(np.log10([sky.r for sky in skies]), [0, 0.5, 1]) == pytest.approx([-4, -2.65, -1.3], abs=0.2)
    assert np.std([sky.a_lens for sky in skies]) == pytest.approx(0.01, rel=0.2)


@pytest.mark.parametrize("instrument", ["litebird-8", "litebird"])
def test_its_own_foregrounds_are_cleaned_with_errors_that_hold(pysm_data, instrument):
    sky = polarsky.simulate(instrument, r=0.01, foregrounds="d0,s1,a1", seed=5)
    result = polarsky.clean(sky.maps, instrument, method="purepath")
    truth = hp.alm2map(hp.resize_alm(sky.cmb[1], 191, 191, 64, 64), 32, fwhm=np.radians(1.83))
    assert result.trusted
    assert np.corrcoef(result.b_map["B"], truth)[0, 1] > 0.7
    assert np.std((result.b_map["B"] - truth) / result.b_map["SIGMA_TOTAL"]) == pytest.approx(1, abs=0.2)
    assert result.r.low95 < 0.01 < result.r.high95 < 0.04
    assert np.std((result.sample_b_maps(4) - result.b_map["B"]) / result.b_map["SIGMA_TOTAL"]) == pytest.approx(
        1, abs=0.05
    )


def test_the_shipped_weights_keep_half_of_the_signal_and_cover(pysm_data, tmp_path):
    found = validate_purepath(20, seed=4, work=tmp_path / "work")
    assert found.kept.min() > 0.5
    assert found.coverage["95"] >= 0.85


def test_a_contaminant_of_the_largest_scales_alone_is_strange(pysm_data, rng):
    model, bands = load_purepath(None), paper_sky(3, "test", 0, 0.001).bands
    spoilt = bands + random_alm(np.tile(0.1 * tensor_bb(64) * (np.arange(65) < 13), (8, 1)), rng)
    checks = [check_like_training(signature(b, model.network["whitening"]), model.signatures) for b in (bands, spoilt)]
    assert [check.passed for check in checks] == [True, False]


def test_trained_weights_redraw_the_figures(pysm_data, tmp_path):
    weights = str(tmp_path / "w.safetensors")
    options = "--sets", "40", "--epochs", "3", "--decoder-widths", "8", "8"
    assert main(["train", "purepath", *options, "-o", weights]) == 0
    about = load_purepath(weights).about
    assert about["validation"][-1] < about["validation"][0]
    assert (about["batch_size"], about["accumulation"], about["epoch_share"]) == (16, 5, 0.8)
    options = "--weights", weights, "--skies", "2", "--workers", "1"
    assert main(["validate", "purepath", *options, "-o", str(tmp_path)]) == 0
    assert (tmp_path / "report.html").read_text(encoding="utf-8").count("data:image/png") == 5
    assert list(json.loads((tmp_path / "validation.json").read_text())["kept"]) == ["2-12", "13-29", "30-64"]
