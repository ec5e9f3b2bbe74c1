"""Predict the channels' foregrounds with spectral fields, without eating the CMB inside the mask.

The carrier is the best guide to its own foregrounds, since a smooth change of law shows at every scale of a
template. A blind fit heeds its B only where the CMB is forfeit. Each mode is then refined by a fit that heeds the rest
too, but for the modes like it.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from polarsky.cleaning.field_doubt import field_doubt
from polarsky.cleaning.field_model import CHANNELS, DATA_WINDOW, ELL, FIELD_LMAX, GRID, TEMPLATE_OF, FieldModel, Prior
from polarsky.cleaning.field_solver import System, combine, with_turned
from polarsky.sphere.harmonics import (
    Array,
    analyze,
    degrees,
    fade,
    gauss_grid_for,
    mix,
    resize,
    scale,
    synthesize,
)
from polarsky.threads import together

_MOST_STEPS, _CHI_SQUARED_LEFT = 60, 600.0
# The reionization bump. Its fits also heed every mode a little way above it.
_BUMP_LMAX = 12
_ABOVE_BUMP = 1 - fade(_BUMP_LMAX, _BUMP_LMAX + 4, FIELD_LMAX)
# How much of the refinement is taken, in the bump and above it. The antipodes are never quite alike, so it
# costs signal in proportion, while its worth falls only as the square of what is left out.
_SHARES = np.interp(ELL, (10, 16), (0.9, 0.6))


@dataclass(frozen=True)
class FieldFit:
    foregrounds: Array
    """(4, E or B, alm): the blind predictions for free channels 3 to 5 and the carrier, over unit noise."""
    refinement: Array
    """To add to that of the carrier's B. No gain is fitted to it, since it holds the CMB of the antipode."""
    doubt: Array
    """As `field_doubt` gives it."""


def fit_spectral_fields(model: FieldModel, prior: Prior) -> FieldFit:
    """For given templates and prior, this is linear in the other channels."""
    system, channels = System(model, prior), model.channels
    unknowns = system.solve(system.blind_score, system.data, prior.guess, _MOST_STEPS, _CHI_SQUARED_LEFT)
    misfit = system.data - system.predict(unknowns)
    multiples = system.multiples(misfit)
    data = system.data - system.of_multiples(multiples)

    def unexplained(solution: Array) -> Array:
        misfit = data - system.predict(solution)
        return misfit - system.seen_excess(misfit)

    left = unexplained(unknowns)

    def refine(parity: int) -> Array:
        """Even and odd l are the two halves of the sky added to and taken from their antipodes, and a mask
        that is alike at the antipodes keeps them independent."""
        solution, changes = unknowns, []
        for heed in np.maximum(parity != ELL % 2, [0 * ELL, _ABOVE_BUMP]):
            solution = system.solve(system.score_with(heed), data, solution, _MOST_STEPS, _CHI_SQUARED_LEFT)
            changes.append(analyze(left[-1] - unexplained(solution)[-1], GRID, FIELD_LMAX, spin=2)[1])
        return np.where(degrees(FIELD_LMAX) > _BUMP_LMAX, *changes) * (degrees(FIELD_LMAX) % 2 == parity)

    whole = partial(_at_every_scale, system, unknowns, multiples)
    even, odd, doubt, unwindowed = together(partial(refine, 0), partial(refine, 1), partial(field_doubt, system), whole)
    refinement = scale(even + odd, _SHARES * channels.from_steady[ELL, -1, -1])
    coarse = resize(analyze(system.data - left, GRID, FIELD_LMAX, spin=2), channels.lmax)
    beyond = 1 - np.pad(DATA_WINDOW, (0, channels.lmax - FIELD_LMAX))
    steady = coarse + scale(unwindowed, beyond)
    foregrounds = mix(channels.from_steady @ system.axes.T, steady)
    return FieldFit(foregrounds, resize(refinement, channels.lmax), doubt)


def _at_every_scale(system: System, unknowns: Array, multiples: Array) -> Array:
    """The fields and the multiples on the whole templates, which reach beyond the data of the fit."""
    channels = system.model.channels
    grid, templates = gauss_grid_for(lmax := channels.lmax), channels.templates
    templates = scale(templates, fade(0.84 * lmax, lmax + 1, lmax))
    maps = synthesize(system.fields(unknowns), grid)[:, None] * synthesize(templates, grid, spin=2)[TEMPLATE_OF]
    of_multiples = combine(multiples.reshape(CHANNELS, -1), with_turned(templates))
    return analyze(combine(system.response, maps), grid, lmax, spin=2) + of_multiples
