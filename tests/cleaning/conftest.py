import pytest

from polarsky.cleaning.channels import Recombination
from polarsky.cleaning.field_solver import FieldModel
from polarsky.cleaning.spectral_fields import choose_prior, fit_spectral_fields
from polarsky.seeds import stream
from polarsky.sky.presets import PRESETS
from polarsky.workflows.band_headers import list_maps
from polarsky.workflows.band_maps import band_harmonics
from polarsky.workflows.band_reading import Reading


@pytest.fixture(scope="package")
def channels(sky):
    bands = band_harmonics(list_maps([sky.maps], PRESETS["litebird-8"], Reading()))
    return Recombination.fit(bands.alms[0], bands.instrument, bands.noise, bands.survey)(bands.alms[0])


@pytest.fixture(scope="package")
def fit(channels):
    return fit_spectral_fields(model := FieldModel(channels), choose_prior(model, stream(0, "fit")))
