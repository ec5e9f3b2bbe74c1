import pytest

from polarsky import grow_dust
from polarsky.workflows.dust_sources import coarse_source


@pytest.fixture(scope="package")
def blurred():
    return coarse_source("galaxy", None, seed=3)


@pytest.fixture(scope="package")
def grown(blurred):
    return grow_dust(blurred, 20, seed=1, nside=512)
