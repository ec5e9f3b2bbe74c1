import pytest

from polarsky.cleaning.channels import split_bands
from polarsky.cleaning.spectral_fields import choose_prior, fit_spectral_fields
from polarsky.seeds import stream
from polarsky.sky.instrument import PRESETS
from polarsky.workflows.band_maps import band_harmonics


@pytest.fixture(scope="package")
def channels(sky):
    bands = band_harmonics(sky.maps, PRESETS["litebird-8"])
    return split_bands(bands.alms, PRESETS["litebird-8"], bands.pixel_windows)


@pytest.fixture(scope="package")
def fit(channels):
    return fit_spectral_fields(channels, choose_prior(channels, stream(0, "fit")))
