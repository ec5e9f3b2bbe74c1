import pytest

from polarsky import simulate
from polarsky.cleaning.channels import Recombination
from polarsky.cleaning.cleaners import automatic_masks
from polarsky.cleaning.field_model import FieldModel
from polarsky.cleaning.field_prior import learn_prior
from polarsky.cleaning.spectral_fields import fit_spectral_fields
from polarsky.seeds import stream
from polarsky.sky.presets import PRESETS
from polarsky.workflows.band_headers import list_maps
from polarsky.workflows.band_maps import band_harmonics
from polarsky.workflows.band_reading import Reading


@pytest.fixture(scope="package")
def sky():
    """The other tests' Galaxy is a calm one, with next to no spectral fields."""
    return simulate("litebird-8", r=0.01, seed=406)


@pytest.fixture(scope="package")
def channels(sky):
    bands = band_harmonics(list_maps([sky.maps], PRESETS["litebird-8"], Reading()))
    return Recombination.fit(bands.alms[0], bands.instrument, bands.noise, bands.survey)(bands.alms[0])


@pytest.fixture(scope="package")
def mask(channels):
    return automatic_masks(channels, 0.72)[0]


@pytest.fixture(scope="package")
def prior(channels, mask):
    return learn_prior(FieldModel(channels, mask), stream(0, "fit"))


@pytest.fixture(scope="package")
def fit(channels, mask, prior):
    return fit_spectral_fields(FieldModel(channels, mask), prior)
