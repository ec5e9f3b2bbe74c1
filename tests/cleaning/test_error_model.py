from dataclasses import replace

import numpy as np
import pytest

from polarsky.cleaning.blend import make_blend
from polarsky.cleaning.cleaners import solve_ilc
from polarsky.cleaning.error_model import fit_error_model, leverages, zone_contrasts
from polarsky.cleaning.field_model import FieldModel
from polarsky.cleaning.spectral_fields import fit_spectral_fields
from polarsky.sphere.harmonics import random_alm


def test_the_fit_recovers_known_coefficients(rng):
    tracers = np.array([[np.ones(40_000), *rng.lognormal(0, 2, (2, 40_000))]])
    powers = np.array([1.5, 0.2, 0]) @ tracers * rng.chisquare(1, 40_000)
    assert fit_error_model(tracers, powers, np.ones(40_000))[0] == pytest.approx([1.5, 0.2, 0], rel=0.05, abs=0.003)


def test_changes_of_index_that_the_channels_see_leave_no_tracer_of_rounding(channels):
    hidden = leverages(make_blend(channels, None))[:, 4:]
    assert not hidden[:, :2].any()
    assert hidden[:, 2].all()


def test_a_loud_signal_makes_no_contrast_between_the_zones(channels, mask, prior, rng):
    power = 1000.0
    signal = random_alm(np.outer([0, power], np.arange(channels.lmax + 1) > 1), rng).astype(np.complex64)
    louder = replace(channels, carrier=channels.carrier + signal)
    ilc = solve_ilc(louder, fit_spectral_fields(FieldModel(louder, mask), prior), mask)
    assert abs(zone_contrasts(ilc)[0][4].mean()) < 0.15 * power
