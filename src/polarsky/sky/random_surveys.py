"""Random experiments to train on: satellites with many bands or few, and telescopes on a patch of the sky."""

import numpy as np

from polarsky.sky.band import Band
from polarsky.sky.instrument import Instrument
from polarsky.sky.presets import PRESETS
from polarsky.sphere.harmonics import Array, gaussian_beam, random_alm, synthesize
from polarsky.sphere.masks import MASK_GRID
from polarsky.sphere.survey import Survey

_KINDS = {
    "litebird-8": 0.22,
    "litebird": 0.12,
    "planck": 0.03,
    "satellite": 0.2,
    "few": 0.17,
    "so-sat": 0.08,
    "ground": 0.18,
}
# The centres of the atmosphere's windows, and typical depths there over that at 93 GHz.
_WINDOWS = {22: 9, 30: 8, 40: 6, 85: 1.3, 95: 1, 148: 1.2, 160: 1.4, 222: 3, 275: 6, 345: 25}


def random_experiment(rng: np.random.Generator) -> tuple[Instrument, Survey]:
    """The survey has no probes yet."""
    kind = str(rng.choice(list(_KINDS), p=list(_KINDS.values())))
    if kind in ("so-sat", "ground"):
        return PRESETS[kind] if kind in PRESETS else _ground(rng), _patch(rng)
    if kind == "few":
        instrument = _satellite(rng, int(rng.integers(3, 6))) if rng.random() < 0.5 else _some_bands(rng)
    else:
        instrument = PRESETS[kind] if kind in PRESETS else _satellite(rng, int(rng.integers(6, 16)))
    missing = np.zeros(MASK_GRID.size, np.float32)
    if rng.random() < 0.12:
        missing[np.abs(MASK_GRID.directions[:, 2] + 0.05 * _smooth_field(rng)) < rng.uniform(0.05, 0.45)] = 1
    unevenness = rng.uniform(0.1, 0.6) if rng.random() < 0.25 else 0
    return instrument, Survey(missing, _normalized(np.exp(unevenness * _smooth_field(rng)), missing))


def _satellite(rng: np.random.Generator, count: int) -> Instrument:
    lowest, highest = rng.uniform(20, 60 if count > 5 else 100), rng.uniform(270 if count > 5 else 200, 700)
    steps = np.linspace(np.log(lowest), np.log(highest), count)
    ghz = np.clip(np.exp(steps + rng.uniform(-0.3, 0.3, count) * min(steps[1] - steps[0], 0.6)), 18, 900)
    # Depths are best near 140 GHz and worsen to both sides, as they do in CMB units for any telescope.
    shape = 1 + (ghz / rng.uniform(50, 110)) ** -2 + (ghz / rng.uniform(180, 300)) ** 3.5
    depths = 10 ** rng.uniform(-0.1, 1.3) * shape * np.exp(0.25 * rng.standard_normal(count))
    fwhms = np.minimum(rng.uniform(8, 45) * (ghz / 100) ** -rng.uniform(0.4, 1), 100)
    knee = {"knee_ell": rng.uniform(3, 20), "knee_slope": rng.uniform(-2, -0.8)} if rng.random() < 0.2 else {}
    return Instrument("random", tuple(Band(*band, **knee) for band in zip(ghz, fwhms, depths, strict=True)))  # type: ignore[arg-type]


def _some_bands(rng: np.random.Generator) -> Instrument:
    bands = PRESETS[str(rng.choice(["litebird", "planck"], p=[0.85, 0.15]))].bands
    return Instrument("some", tuple(bands[i] for i in rng.choice(len(bands), rng.integers(3, 6), replace=False)))


def _ground(rng: np.random.Generator) -> Instrument:
    """Three bands are where every such telescope has them."""
    others = [ghz for ghz in _WINDOWS if ghz not in (95, 148, 222)]
    depth, fwhm, knee = 10 ** rng.uniform(-0.1, 1), rng.uniform(10, 45), rng.uniform(15, 60)
    return Instrument(
        "ground",
        tuple(
            Band(
                ghz * rng.uniform(0.98, 1.02),
                min(fwhm * 95 / ghz, 110),
                depth * _WINDOWS[ghz] * np.exp(0.3 * rng.standard_normal()),
                knee_ell=knee * (ghz / 95) ** 0.4,
                knee_slope=rng.uniform(-3, -2),
            )
            for ghz in (95, 148, 222, *rng.choice(others, rng.integers(0, 6), replace=False))
        ),
    )


def _patch(rng: np.random.Generator) -> Survey:
    """A lumpy field off the Galactic plane, which is shallower towards its edge."""
    height, longitude = rng.choice([-1, 1]) * rng.uniform(0.6, 1), rng.uniform(0, 2 * np.pi)
    centre = np.array([*(np.sqrt(1 - height**2) * np.array([np.cos(longitude), np.sin(longitude)])), height])
    distance = (1 - MASK_GRID.directions @ centre) * np.exp(rng.uniform(0, 0.4) * _smooth_field(rng))
    outwards = distance / np.quantile(distance, np.exp(rng.uniform(np.log(0.03), np.log(0.24))))
    hits = (1 - rng.uniform(0, 0.92) * np.minimum(outwards, 1) ** 2) * np.exp(rng.uniform(0, 0.3) * _smooth_field(rng))
    return Survey(missing := (outwards > 1).astype(np.float32), _normalized(1 / hits, missing))


def _smooth_field(rng: np.random.Generator) -> Array:
    field = synthesize(random_alm(gaussian_beam(1500, 16) ** 2, rng), MASK_GRID)
    return (field - field.mean()) / field.std()


def _normalized(variance: Array, missing: Array) -> Array:
    return (variance * np.average(1 / variance, weights=1 - missing)).astype(np.float32)
