"""The runner, and folders of results that a rerun completes."""

import shutil
import signal
import subprocess
import sys
import time

import pytest
from astropy.table import Table

from polarsky.cli.main import main
from polarsky.errors import InputError
from polarsky.workflows import validate_cleaner
from polarsky.workflows.runner import run_tasks

SIMULATE = "simulate", "--instrument", "litebird:40,100,140,280", "--nside", 64, "--seed", 5


def run(*arguments):
    return main([str(argument) for argument in arguments])


def contents(folder):
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def skies(tmp_path_factory):
    folder = tmp_path_factory.mktemp("many") / "skies"
    assert run(*SIMULATE, "--count", 3, "--workers", 1, "-o", folder) == 0
    return folder


@pytest.fixture(scope="module")
def scheduler():
    distributed = pytest.importorskip("distributed")
    # By default, Dask calls a dead worker for half a minute.
    impatient = pytest.importorskip("dask").config.set({"distributed.comm.timeouts.connect": "2s"})
    with (
        impatient,
        distributed.LocalCluster(
            n_workers=2, threads_per_worker=2, host="127.0.0.1", dashboard_address=None
        ) as cluster,
    ):
        yield cluster.scheduler_address


@pytest.fixture(params=["processes", "dask"])
def workers(request):
    return 2 if request.param == "processes" else request.getfixturevalue("scheduler")


def test_a_task_whose_worker_is_killed_is_run_again(workers, tmp_path):
    (fuse := tmp_path / "fuse").touch()
    # `eval` is importable wherever the worker runs, as this module is not.
    deadly = f"(os := __import__('os')).path.exists({str(fuse)!r}) and (os.remove({str(fuse)!r}), os._exit(9)) or 2"
    assert list(run_tasks(eval, ["0", "1", deadly, "3"], "test", workers)) == [0, 1, 2, 3]
    assert not fuse.exists()


def test_a_cluster_gives_the_files_of_one_process(skies, scheduler, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run(*SIMULATE, "--count", 3, "--scheduler", scheduler, "-o", "skies") == 0
    assert contents(tmp_path / "skies") == contents(skies)
    clean = "clean", skies / "sky_0000", skies / "sky_0001", "--instrument", "litebird", "--no-report"
    assert run(*clean, "--scheduler", scheduler, "-o", "there") == run(*clean, "--workers", 1, "-o", "here") == 0
    assert contents(tmp_path / "there") == contents(tmp_path / "here")
    assert Table.read("here/results.ecsv")["sky"].tolist() == ["sky_0000", "sky_0001"]


def test_dust_is_the_same_on_a_cluster(scheduler, tmp_path):
    dust = "dust", "galaxy", "--input-fwhm", 160, "--fwhm", 100, "--nside", 64, "--count", 2, "-o"
    assert run(*dust, tmp_path / "here") == run(*dust, tmp_path / "there", "--scheduler", scheduler) == 0
    assert contents(tmp_path / "here") == contents(tmp_path / "there")


def test_more_dust_workers_than_the_memory_holds_are_refused(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: type("Memory", (), {"available": 2e9}))
    assert run("dust", "galaxy", "--fwhm", 60, "--nside", 90, "--count", 2, "--workers", 2, "-o", tmp_path) == 1
    assert "give fewer workers" in capsys.readouterr().err


def test_a_killed_run_is_completed_by_the_next(skies, tmp_path):
    command = [sys.executable, "-m", "polarsky", *map(str, SIMULATE), "--count", "50", "--workers", "1", "-o", tmp_path]
    with subprocess.Popen(command) as process:
        while not (tmp_path / "sky_0000").exists() and process.poll() is None:
            time.sleep(0.01)
        process.send_signal(signal.SIGKILL)
    made = (tmp_path / "sky_0000" / "band_040GHz.fits").stat().st_mtime_ns
    assert run(*SIMULATE, "--count", 3, "--workers", 1, "-o", tmp_path) == 0
    assert (tmp_path / "sky_0000" / "band_040GHz.fits").stat().st_mtime_ns == made
    assert all(contents(tmp_path / name) == contents(skies / name) for name in ("sky_0000", "sky_0001", "sky_0002"))
    assert not list(tmp_path.glob(".*"))


def test_other_settings_are_never_mixed_in(skies, tmp_path, capsys):
    folder = shutil.copytree(skies, tmp_path / "skies")
    (folder / "notes.txt").write_text("mine")
    before, again = contents(folder), (*SIMULATE, "--count", 2, "--r", 0.1, "--workers", 1, "-o", folder)
    assert run(*again) == 1
    assert "made with another r (0.0, not 0.1)" in capsys.readouterr().err
    assert contents(folder) == before
    assert run(*again, "--overwrite") == 0
    assert sorted(path.name for path in folder.iterdir()) == ["batch.json", "notes.txt", "sky_0000", "sky_0001"]


def test_overwrite_loses_nothing_that_it_does_not_replace(skies, tmp_path, capsys):
    folder = shutil.copytree(skies, tmp_path / "skies")
    before = contents(folder)
    assert run("clean", folder / "sky_0000", "--instrument", "litebird", "-o", folder, "--overwrite") == 1
    assert run(*SIMULATE, "--count", 2, "--common-fwhm", 10, "-o", folder, "--overwrite") == 1
    assert contents(folder) == before
    assert run(*SIMULATE, "--count", 2, "--workers", 1, "-o", folder, "--overwrite") == 0
    assert contents(folder / "sky_0002") == contents(skies / "sky_0002")
    (folder / "sky_0002" / "band_040GHz_mine.fits").write_text("mine")
    assert run(*SIMULATE, "--count", 2, "--r", 0.1, "-o", folder, "--overwrite") == 1
    assert "band_040GHz_mine.fits: would be lost" in capsys.readouterr().err


def test_overwrite_knows_the_files_of_another_instrument(skies, tmp_path):
    folder = shutil.copytree(skies, tmp_path / "skies")
    other = "simulate", "--instrument", "litebird:50,100,280", "--nside", 64, "--count", 2, "--workers", 1
    assert run(*other, "-o", folder, "--overwrite") == 0
    assert [path.name[5:8] for path in sorted(folder.glob("sky_0000/*.fits"))] == ["050", "100", "280"]


def test_a_result_stands_only_for_the_maps_that_it_was_made_from(skies, tmp_path, capsys):
    sky = shutil.copytree(skies / "sky_0000", tmp_path / "sky")
    clean = "clean", sky, "--instrument", "litebird", "--method", "nilc", "--no-report", "-o", tmp_path / "out"
    assert run(*clean) == 0
    (sky / "band_040GHz.fits").touch()
    assert run(*clean) == 0
    shutil.copy(skies / "sky_0001" / "band_040GHz.fits", sky)
    assert run(*clean) == 1
    assert "made from other maps" in capsys.readouterr().err
    shutil.copy(skies / "sky_0000" / "band_040GHz.fits", sky)
    (tmp_path / "out" / "sky" / "result.json").write_text("{")
    assert run(*clean) == 1
    assert "missing or damaged; delete the folder" in capsys.readouterr().err


def test_a_bad_sky_is_named_and_does_not_stop_the_others(skies, tmp_path, capsys):
    folder = shutil.copytree(skies, tmp_path / "skies")
    (folder / "sky_0001" / "band_100GHz.fits").write_text("spoilt")
    options = "--instrument", "litebird", "--method", "nilc", "--no-report", "--workers", 1, "-o", tmp_path / "out"
    assert run("clean", *sorted(folder.glob("sky_*")), *options) == 1
    assert "1 of 3 could not be made; the first is sky_0001" in capsys.readouterr().err
    assert Table.read(tmp_path / "out" / "results.ecsv")["sky"].tolist() == ["sky_0000", "sky_0002"]


def test_a_stopped_validation_goes_on_and_a_cluster_gives_the_same_figures(scheduler, tmp_path, monkeypatch):
    validate = "validate", "cleaner", "--instrument", "litebird:40,100,140,280", "--method", "nilc", "--r", 0
    validate += "--skies", 3
    assert run(*validate, "--scheduler", scheduler, "-o", tmp_path / "there") == 0

    (draft := tmp_path / "here" / "unfinished" / "draft.tex").parent.mkdir(parents=True)
    draft.touch()
    measure, measured = validate_cleaner._measure_sky, []

    def stopping_once(*arguments):
        measured.append(arguments[-1])
        if len(measured) == 3:
            raise InputError("stopped")
        return measure(*arguments)

    monkeypatch.setattr(validate_cleaner, "_measure_sky", stopping_once)
    assert [run(*validate, "--workers", 1, "-o", tmp_path / "here") != 0 for _ in range(2)] == [True, False]
    assert [index for _, _, index in measured] == [0, 1, 2, 2]
    assert not (tmp_path / "there" / "unfinished").exists()
    draft.unlink()
    assert contents(tmp_path / "here") == contents(tmp_path / "there")
