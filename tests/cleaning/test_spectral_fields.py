from dataclasses import replace

import numpy as np
import pytest

from polarsky.cleaning.field_model import FIELD_LMAX, GRID, FieldModel
from polarsky.cleaning.field_prior import learn_prior
from polarsky.cleaning.field_solver import System
from polarsky.cleaning.spectral_fields import fit_spectral_fields
from polarsky.seeds import stream
from polarsky.sphere.harmonics import degrees, multiplicity, random_alm, resize, scale, spectrum, synthesize
from polarsky.sphere.masks import MASK_GRID

ELL = np.arange(FIELD_LMAX + 1)


def with_b(channels, b):
    return replace(channels, carrier=channels.carrier + np.array([0 * b, b], np.complex64))


def predicted_b(fit):
    return fit.foregrounds[-1, 1] + fit.refinement


@pytest.mark.parametrize("whitening", [None, np.linspace(0.2, 1, FIELD_LMAX + 1)])
def test_the_solution_balances_the_data_against_the_prior(channels, mask, prior, rng, whitening):
    model = FieldModel(channels, mask)
    model.whitening = whitening
    system = System(model, prior)
    score = system.score_with(ELL % 2)
    unknowns = system.solve(score, system.data, prior.guess, 300, 1e-3)
    # At the least chi-squared, a step in any direction gains as much from the data as it loses to the prior.
    step = unknowns + random_alm(np.ones((len(unknowns), FIELD_LMAX + 1)), rng).astype(np.complex64)
    of_data = np.sum(system.predict(step) * score(system.data - system.predict(unknowns)) * GRID.area)
    assert of_data == pytest.approx(np.sum((step.conj() * unknowns).real * multiplicity(FIELD_LMAX)), rel=0.01)


def test_a_guess_that_does_not_suit_the_data_changes_nothing(channels, mask, prior, rng):
    system = System(FieldModel(channels, mask), prior)
    noise = rng.standard_normal(system.data.shape).astype(np.float32)
    guessed, plain = (system.solve(system.blind_score, noise, share * prior.guess, 100, 1e-3) for share in (1, 0))
    assert np.linalg.norm(guessed - plain) < 0.03 * np.linalg.norm(plain)


def test_the_prediction_takes_out_most_of_the_carriers_foregrounds(sky, channels, fit):
    foregrounds = channels.carrier[1] - scale(resize(sky.cmb[1], channels.lmax), 1 / channels.unit_uk)
    assert spectrum(foregrounds - predicted_b(fit))[2:40].sum() < 0.05 * spectrum(foregrounds)[2:40].sum()


def test_with_nothing_masked_a_mode_has_no_say_in_its_own_prediction(channels, rng):
    ell, everywhere = degrees(channels.lmax), np.ones(MASK_GRID.size)
    signal = random_alm(100.0 * np.isin(np.arange(channels.lmax + 1), (2, 4, 8)), rng)
    models = [FieldModel(sky, everywhere) for sky in (channels, with_b(channels, signal))]
    plain, louder = (predicted_b(fit_spectral_fields(model, learn_prior(model, stream(0, "fit")))) for model in models)
    assert np.abs(louder - plain)[ell % 2 == 0].max() < 0.01
    assert np.abs(louder - plain)[ell % 2 == 1].max() > 0.1


@pytest.mark.parametrize("southern", [False, True])
def test_the_signal_is_taken_from_the_masked_plane_and_kept_in_the_mask(channels, mask, prior, rng, southern):
    mask = mask * np.clip(-4 * MASK_GRID.directions[:, 2], 0, 1) if southern else mask
    signal = random_alm(9.0 * np.isin(np.arange(channels.lmax + 1), range(5, 40)), rng)
    fits = [fit_spectral_fields(FieldModel(sky, mask), prior) for sky in (channels, with_b(channels, signal))]
    taken, whole = synthesize(np.array([predicted_b(fits[1]) - predicted_b(fits[0]), signal]), MASK_GRID)
    plane = (mask == 0) & (np.abs(MASK_GRID.directions[:, 2]) < 0.1)
    assert abs(np.sum(taken * whole * mask**2) / np.sum((whole * mask) ** 2)) < 0.03
    assert taken[plane] @ whole[plane] > 0.3 * whole[plane] @ whole[plane]


def test_the_prior_follows_the_strength_of_the_fields(channels, mask, prior):
    def deviation(prior):
        return np.sqrt((2 * ELL + 1) @ np.sum(prior.field_root[:, 0] ** 2, axis=1))

    doubled = replace(channels, templates=2 * channels.templates)
    assert deviation(learn_prior(FieldModel(doubled, mask), stream(0, "fit"))) == pytest.approx(
        deviation(prior) / 2, rel=0.3
    )


def test_the_solver_stays_put_once_a_weak_problem_is_solved(channels, mask):
    model = FieldModel(replace(channels, response=channels.response / 1e3), mask)
    system = System(model, prior := learn_prior(model, stream(0, "fit")))
    assert np.array_equal(*(system.solve(system.blind_score, system.data, prior.guess, n, 1) for n in (40, 400)))
