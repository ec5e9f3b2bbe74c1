import json
import re
from dataclasses import replace

import healpy as hp
import numpy as np
import pytest
from astropy.table import Table

from polarsky import write_result
from polarsky.inference.checks import Check
from polarsky.inference.posterior import Marginal
from polarsky.report.clean_output import render_report
from polarsky.report.summary import describe_r
from polarsky.sky.cmb import tensor_bb


@pytest.fixture(scope="module")
def folder(results, tmp_path_factory):
    folder = tmp_path_factory.mktemp("result")
    write_result(results["bayes"], folder)
    return folder


def test_the_b_map_is_as_its_header_says(folder, results):
    columns, header = hp.read_map(folder / "cleaned_b.fits", field=None, h=True, dtype=float)
    header = dict(header)
    assert [header[key] for key in ("TTYPE1", "TUNIT1", "ORDERING", "NSIDE", "COORDSYS")] == [
        "B",
        "uK_CMB",
        "RING",
        64,
        "G",
    ]
    expected = hp.resize_alm(
        results["bayes"].cleaning.estimate.b.astype(complex), 143, 143, header["LMAX"], header["LMAX"]
    )
    expected = hp.alm2map(hp.almxfl(expected, hp.gauss_beam(np.radians(header["FWHM"] / 60), header["LMAX"])), 64)
    assert np.allclose(columns[0], expected, atol=1e-5)
    assert columns.shape == (4, 12 * 64**2)


def test_the_tables_hold_the_result(folder, results):
    summary, bands = json.loads((folder / "result.json").read_text()), Table.read(folder / "spectrum.ecsv")
    assert (summary["r"], summary["trusted"], summary["provenance"]["seed"]) == (vars(results["bayes"].r), True, 0)
    assert np.allclose(bands["bb"] * bands["transfer"] + bands["noise"] + bands["residual"], bands["raw"], atol=0)
    assert np.all(np.abs(bands["bb"] - 0.01 * bands["tensor"] - bands["lensing"]) < 3.5 * bands["bb_error"])


def test_the_report_needs_no_other_file(folder):
    links = re.findall(r'(?:src|href)="([^"]{0,10})', (folder / "report.html").read_text(encoding="utf-8"))
    assert links == ["data:image"] * 3


def test_the_report_keeps_names_as_text_and_says_what_failed(results):
    text = "<script>alert(1)</script>"
    provenance = results["nilc"].provenance | {"mask": text, "hits": text, "maps": [text] * 8}
    provenance["instrument"] = provenance["instrument"] | {"name": text}
    page = render_report(
        replace(
            results["nilc"],
            provenance=provenance,
            checks=[Check("noise_level", False, 2.0, "twice the noise", "check the depths")],
        )
    ).decode()
    assert "<script>" not in page
    assert "&lt;script&gt;" in page
    assert "Not trusted" in page


def test_r_is_a_limit_until_zero_is_excluded():
    assert describe_r(Marginal(0, 0, 4e-4, 0, 1.23e-3)) == "r < 0.0012 (95%), best 0"
    found = describe_r(Marginal(0.01012, 0.009, 0.0115, 0.008, 0.013))
    assert found == "r = 0.0101 +0.0014 -0.0011 (68%), 0.0080 to 0.0130 (95%)"


def test_sacc_holds_the_band_powers_with_windows_and_covariance(results, tmp_path):
    sacc = pytest.importorskip("sacc")
    write_result(results["nilc"], tmp_path, sacc=True)
    write_result(results["bayes"], tmp_path, overwrite=True)
    data, bands = sacc.Sacc.load_fits(str(tmp_path / "spectrum.sacc")), Table.read(tmp_path / "spectrum.ecsv")
    _, power, covariance, indices = data.get_ell_cl("cl_bb", "cmb", "cmb", return_cov=True, return_ind=True)
    window = data.get_bandpower_windows(indices)
    assert power == pytest.approx(bands["bb"].value, rel=1e-6)
    assert np.sqrt(np.diag(covariance)) == pytest.approx(bands["bb_error"].value, rel=1e-6)
    assert tensor_bb(int(window.values[-1])) @ window.weight == pytest.approx(bands["tensor"].value, rel=1e-6)
