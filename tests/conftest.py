import os
from pathlib import Path

import numpy as np
import pytest
from astropy.utils.data import conf
from hypothesis import settings

import polarsky

# Two test processes share the machine, and PyTorch's idle threads would spin against each other.
os.environ.setdefault("OMP_NUM_THREADS", "1")
os.environ.setdefault("DUCC0_NUM_THREADS", "2")
conf.allow_internet = False
settings.register_profile("seeded", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def rng():
    return np.random.default_rng(20270102)


@pytest.fixture(scope="session")
def reference_data():
    folder = os.environ.get("POLARSKY_REFERENCE_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("POLARSKY_REFERENCE_DATA does not name a folder of reference data")
    return Path(folder)


@pytest.fixture
def pysm_data(reference_data, monkeypatch):
    pytest.importorskip("pysm3")
    monkeypatch.setenv("PYSM_LOCAL_DATA", str(reference_data / "pysm"))


@pytest.fixture(scope="session")
def sky():
    return polarsky.simulate("litebird-8", r=0.01, seed=405)


@pytest.fixture(scope="session")
def sky_files(sky, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sky")
    sky.write(folder)
    return sorted(folder.glob("*.fits"))


@pytest.fixture(scope="session")
def results(sky):
    return {method: polarsky.clean(sky.maps, "litebird-8", method=method) for method in ("nilc", "linear", "bayes")}
