"""PUREPath-B's simulations: eight fixed PySM skies under a random CMB and LiteBIRD's noise."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from polarsky.cleaning.purepath.regions import LMAX
from polarsky.seeds import stream
from polarsky.sky.cmb import cmb_power
from polarsky.sky.observing import observe_harmonics
from polarsky.sky.presets import PRESETS
from polarsky.sky.pysm import pysm_galaxy
from polarsky.sphere.harmonics import Array, random_alm

INSTRUMENT = PRESETS["litebird-8"]
MODELS = (("d0", "d4"), ("s1", "s2"), ("a1", "a2"))
R_RANGE, A_LENS_DEVIATION = (1e-4, 0.05), 0.01


@dataclass(frozen=True)
class PaperSky:
    """B-mode coefficients in uK_CMB, with no beam."""

    bands: Array
    cmb: Array
    r: float
    a_lens: float
    models: tuple[str, ...]


def paper_sky(seed: int, purpose: str, index: int, r: float | None = None) -> PaperSky:
    """Unless it is given, r is log-uniform."""
    rng = stream(seed, f"purepath {purpose}", index)
    drawn, a_lens = float(np.exp(rng.uniform(*np.log(R_RANGE)))), rng.normal(1, A_LENS_DEVIATION)
    r, models = drawn if r is None else r, tuple(str(rng.choice(choices)) for choices in MODELS)
    cmb = random_alm(cmb_power(r, a_lens, LMAX), rng)
    bands = observe_harmonics(cmb + sum(map(_foreground, models)), INSTRUMENT, rng)
    return PaperSky(bands[:, 1], cmb[1], r, a_lens, models)


@cache
def _foreground(model: str) -> Array:
    return pysm_galaxy((model,), tuple(INSTRUMENT.frequencies_ghz), LMAX)
