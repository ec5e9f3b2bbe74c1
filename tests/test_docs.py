"""The manual's examples run, and it names what the package offers."""

import re
import shlex
from glob import glob
from pathlib import Path

import healpy as hp
import numpy as np
import pytest

import polarsky
from polarsky.cli.main import main
from polarsky.sky.instrument_files import load_instrument
from polarsky.sphere.harmonics import healpix_grid

DOCS = Path(__file__).parents[1] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)


def run_commands(page):
    for line in "".join(blocks(page, "sh")).replace("\\\n", "").splitlines():
        words = [match for word in shlex.split(line)[1:] for match in sorted(glob(word)) or [word]]  # noqa: PTH207
        assert main(words) == 0


@pytest.fixture(autouse=True)
def in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", ["cleaning.md", "dust.md"])
def test_the_python_examples_run(page, capsys):
    code = "\n".join(blocks(page, "python"))
    if "pysm3" in code:
        pytest.importorskip("pysm3")
    exec(code, {})
    assert len(capsys.readouterr().out.splitlines()) == code.count("print(") > 0


def test_the_ground_telescope_is_trusted_both_ways(capsys):
    run_commands("your-data.md")
    assert capsys.readouterr().out.count("trusted: all") == 2
    Path("mine.toml").write_text(blocks("your-data.md", "toml")[0])
    assert load_instrument("mine.toml").frequencies_ghz.tolist() == [90, 150, 220]


def test_many_skies_come_out():
    run_commands("many-skies.md")
    assert [len(list(Path(folder).glob("*_000?*"))) for folder in ("skies", "results", "dusts")] == [2, 2, 2]


def write_as_planck(band, hits, part):
    ghz, nest = int(band.frequency_ghz), {"nest": True, "coord": "GALACTIC", "dtype": np.float32}
    if ghz < 100:
        name = f"LFI_SkyMap_{ghz:03d}-BPassCorrected_1024_R3.00_full{f'-ringhalf-{part}' if part else ''}.fits"
    else:
        name = f"HFI_SkyMap_{ghz}{'-psb' * (ghz == 353)}_2048_R3.01_{f'halfmission-{part}' if part else 'full'}.fits"
    q, u = 1e-6 * band["Q"], 1e-6 * band["U"]
    if part == 1 and ghz >= 100:
        q[::997] = u[::997] = hp.UNSEEN
    hp.write_map(
        name,
        [hp.reorder(column, r2n=True) for column in (0 * q, q, u, hits, 1 / hits)],
        column_names=["I_STOKES", "Q_STOKES", "U_STOKES", "HITS", "QQ_COV"],
        column_units=["K_CMB" if ghz < 100 else "Kcmb"] * 3 + ["", "(K_CMB)^2"],
        extra_header=[("FREQ", f"{ghz:03d}"), ("POLCCONV", "COSMO"), ("BAD_DATA", -1.6375e30), ("TELESCOP", "PLANCK")],
        **nest,
    )


def test_plancks_files_go_to_a_result(capsys):
    x, _, z = healpix_grid(128).directions.T
    hits = 100 / (1.15 - x**2)
    sky = polarsky.simulate("planck", r=3, seed=30, hits=hits, splits=2)
    for part, maps in enumerate([sky.maps, *sky.splits]):
        for band in maps:
            write_as_planck(band, hits, part)
    masks = [hp.reorder(np.abs(z) > cut, r2n=True) for cut in (0.4, 0.3)]
    hp.write_map(
        "HFI_Mask_GalPlane-apo0_2048_R2.00.fits", masks, nest=True, column_names=["GAL060", "GAL070"], dtype=np.uint8
    )
    run_commands("planck.md")
    assert "trusted: all" in capsys.readouterr().out
    likelihood = polarsky.load_likelihood("planck/likelihood.safetensors")
    assert likelihood(3.0, 1.0) > max(likelihood(0.5, 1.0), likelihood(6.0, 1.0))


def test_the_reference_names_every_public_name():
    text = (DOCS / "reference.md").read_text(encoding="utf-8")
    assert [name for name in polarsky.__all__ if f"`{name}" not in text] == []


def test_links_between_pages_lead_somewhere():
    for page in (*DOCS.glob("*.md"), DOCS.parent / "README.md"):
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
            target = page.parent / file if file else page
            titles = re.findall(r"^#+ (.*)", target.read_text(encoding="utf-8"), re.MULTILINE) if anchor else []
            assert target.exists()
            assert not anchor or anchor in [re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in titles]
