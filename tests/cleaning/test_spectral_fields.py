from dataclasses import replace

import numpy as np
import pytest

from polarsky.cleaning.field_solver import FIELD_LMAX, FIELDS, FieldModel, System
from polarsky.cleaning.spectral_fields import choose_prior, fit_spectral_fields
from polarsky.seeds import stream
from polarsky.sphere.harmonics import degrees, multiplicity, random_alm, resize, scale, spectrum


def test_the_products_have_their_adjoint(channels, rng):
    products = FieldModel(channels).coarse
    fields = random_alm(np.ones((1, len(FIELDS), FIELD_LMAX + 1)), rng).astype(np.complex64)
    changes = random_alm(np.ones((1, 4, 2, FIELD_LMAX + 1)), rng).astype(np.complex64)

    def dot(first, second):
        return np.sum((first.conj() * second).real * multiplicity(FIELD_LMAX), dtype=float)

    assert dot(products.forward(fields), changes) == pytest.approx(dot(fields, products.adjoint(changes)), rel=1e-3)


def test_the_prediction_takes_out_most_of_the_carriers_foregrounds(sky, channels, fit):
    foregrounds = channels.carrier[1] - scale(resize(sky.cmb[1], channels.lmax), 1 / channels.unit_uk)
    assert spectrum(foregrounds - fit.foregrounds[-1, 1])[2:40].sum() < 0.05 * spectrum(foregrounds)[2:40].sum()


def test_a_mode_has_no_say_in_its_own_prediction(channels, fit, rng):
    ell = degrees(channels.lmax)
    signal = random_alm(np.outer([0, 100], np.isin(np.arange(channels.lmax + 1), (2, 4, 8))), rng).astype(np.complex64)
    louder = FieldModel(replace(channels, carrier=channels.carrier + signal))
    changed = fit_spectral_fields(louder, choose_prior(louder, stream(0, "fit")))
    moved = np.abs(changed.foregrounds - fit.foregrounds)[-1, 1]
    assert moved[ell % 2 == 0].max() < 1e-3
    assert moved[ell % 2 == 1].max() > 0.1


def test_the_solver_stays_put_once_a_weak_problem_is_solved(channels):
    model = FieldModel(replace(channels, response=channels.response / 1e3))
    system = System(model, choose_prior(model, stream(0, "fit")), np.zeros((2, FIELD_LMAX + 1)))
    assert np.array_equal(system.solve(system.data, 40), system.solve(system.data, 400))
