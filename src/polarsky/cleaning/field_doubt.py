"""How uncertain the spectral fields leave the carrier, as if the sky were everywhere like the place in question."""

import numpy as np

from polarsky.cleaning.field_model import FIELDS, GRID, TEMPLATE_OF
from polarsky.cleaning.field_solver import System
from polarsky.sphere.cells import blur, pool
from polarsky.sphere.harmonics import Array

# Multipoles of the fields, and how many modes each stands for.
_DEGREES, _MODES = [3, 11, 35], np.array([36, 325, 3400])
TEMPLATE_DOUBTS = 2
DOUBTS = TEMPLATE_DOUBTS + len(_DEGREES) + 3


def field_doubt(system: System) -> Array:
    """(DOUBTS, *cells), over the steady carrier's noise.

    First comes the variance of its answer to dust and to synchrotron. Then come C_l: from the fields at each of a few
    multipoles, from the hidden excess, and from the largest fields far and wide. Last is how far the CMB is forfeit.
    """
    free, carrier = (
        np.moveaxis(pool(np.einsum("icqyx,jcqyx->ijyx", part, part), GRID), (0, 1), (2, 3)).astype(float)
        for part in np.split(system.sensitivities, [-1], axis=1)
    )
    root = system.prior.field_root[_DEGREES, None, None]
    covariance = root @ np.linalg.inv(root.swapaxes(-1, -2) @ free @ root + np.eye(len(FIELDS))) @ root.swapaxes(-1, -2)
    terms = covariance * carrier
    of_template = np.eye(2)[:, TEMPLATE_OF]
    variances = np.einsum("l,ti,tj,lyxij->tyx", _MODES / (4 * np.pi), of_template, of_template, terms, optimize=True)
    variances /= pool(np.sum(system.model.templates**2, axis=1), GRID) + 1e-20
    powers = terms.sum(axis=(-1, -2)) / 2
    hidden, forfeit = pool(np.array([system.hidden, system.model.forfeit]), GRID)
    return np.maximum([*variances, *powers, hidden, blur(powers[0], 25), forfeit], 0).astype(np.float32)
