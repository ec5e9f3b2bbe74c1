"""Clean many simulated skies, and measure the residual, the signal kept and whether the errors hold."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np

from polarsky.choices import BLEND_METHODS
from polarsky.cleaning.channels import WORKING_LMAX, check_bands
from polarsky.cleaning.cleaners import Cleaning
from polarsky.cleaning.model import load_model
from polarsky.errors import InputError
from polarsky.sky.cmb import cmb_power
from polarsky.sky.instrument import Instrument, load_instrument
from polarsky.sphere.harmonics import Array, analyze, gaussian_beam, resize, scale, spectrum, synthesize
from polarsky.sphere.masks import MASK_GRID
from polarsky.workflows.clean import clean
from polarsky.workflows.result import CleanResult
from polarsky.workflows.runner import run_tasks
from polarsky.workflows.simulate import LARGEST_COUNT, simulate

BINS = ((2, 4), (2, 12), (13, 29), (30, 64), (65, 100))
PULL_EDGES = np.linspace(-5, 5, 41)
# A twin is the same sky, noise and phases with more lensing. More r would be a change so red that the mask
# would spread it over every bin.
_TWIN_A_LENS, _TWINS = 4.0, 6


@dataclass(frozen=True)
class Ensemble:
    """One method on skies of one kind and one r. Arrays have a first axis of skies."""

    foregrounds: str
    method: str
    r: float
    found: Array
    """best, low68, high68, low95 and high95."""
    trusted: Array
    band_pulls: Array
    pixel_pulls: Array
    """Their deviation inside the mask."""
    pixel_counts: Array
    """Their histogram on PULL_EDGES."""
    sums: Array
    """(sky, 4, bin): the power of the error and of the noise floor; and of a twin's change, as seen and as true."""

    @property
    def summary(self) -> dict[str, object]:
        best, low68, high68, low95, high95 = self.found.T
        error, floor, seen, change = self.sums.sum(axis=0)
        labels = [f"{low}-{high}" for low, high in BINS]
        return {
            "foregrounds": self.foregrounds,
            "method": self.method,
            "r": self.r,
            "skies": len(best),
            "mean_best": float(best.mean()),
            "median_best": float(np.median(best)),
            "median_half_width": float(np.median(high68 - low68) / 2),
            "median_high95": float(np.median(high95)),
            "inside68": float(np.mean((low68 <= self.r) & (self.r <= high68))),
            "inside95": float(np.mean((low95 <= self.r) & (self.r <= high95))),
            "trusted": float(self.trusted.mean()),
            "pixel_pulls": float(np.sqrt(np.mean(self.pixel_pulls**2))),
            "band_pulls": float(np.sqrt(np.mean(self.band_pulls**2))),
            "residual": dict(zip(labels[1:], (error / floor)[1:].tolist(), strict=True)),
            "kept": dict(zip(labels, (seen / change).tolist(), strict=True)),
        }


def validate_cleaner(
    instrument: str | Path | Instrument,
    foregrounds: Sequence[str] = ("galaxy",),
    r_values: Sequence[float] = (0, 0.001, 0.01),
    methods: Sequence[str] = ("bayes",),
    count: int = 100,
    seed: int = 0,
    mask: str | Path | None = None,
    weights: str | Path | None = None,
    workers: int = 1,
) -> list[Ensemble]:
    """`count` skies for each of the foregrounds and each r. Every method cleans the same ones."""
    if not 2 <= count <= LARGEST_COUNT:
        raise InputError(f"{count} skies were asked for; give from 2 to {LARGEST_COUNT}")
    if unknown := set(methods) - set(BLEND_METHODS):
        raise InputError(f"the method is {unknown.pop()!r}; give {', '.join(BLEND_METHODS)}")
    instrument = load_instrument(instrument)
    check_bands(instrument)
    load_model(weights)
    for r in r_values:
        cmb_power(r, 1, 2)
    # The first skies are one of each kind, so that a fault in any shows at once.
    kinds = list(product(foregrounds, enumerate(r_values)))
    tasks = [(models, r, number, index) for index in range(count) for models, (number, r) in kinds]
    work = partial(_measure_sky, instrument, tuple(methods), seed, mask, weights)
    rows = list(run_tasks(work, tasks, "validating", workers))
    return [
        Ensemble(
            models, method, r, *map(np.array, zip(*(row[method] for row in rows[kind :: len(kinds)]), strict=True))
        )
        for kind, (models, (_, r)) in enumerate(kinds)
        for method in methods
    ]


def _measure_sky(
    instrument: Instrument,
    methods: tuple[str, ...],
    seed: int,
    mask: str | Path | None,
    weights: str | Path | None,
    task: tuple[str, float, int, int],
) -> dict[str, tuple[object, ...]]:
    models, r, number, index = task
    draw = partial(simulate, instrument, foregrounds=models, seed=seed, index=number * LARGEST_COUNT + index)
    sky, twin = draw(r), draw(r, _TWIN_A_LENS) if index < _TWINS else None
    rows: dict[str, tuple[object, ...]] = {}
    for method in methods:
        result = clean(sky.maps, instrument, mask, method, weights=weights)
        assert isinstance(result.cleaning, Cleaning)
        estimate, powers = result.cleaning.estimate, np.zeros((4, WORKING_LMAX + 1))
        powers[:2] = spectrum(_masked(estimate.b - resize(sky.cmb[1], WORKING_LMAX), result)), estimate.unit_uk**2
        if twin is not None:
            louder = clean(twin.maps, instrument, result.mask, method, weights=weights).cleaning.b_samples.mean(axis=0)
            changes = _masked(np.array([louder - estimate.b, resize(twin.cmb[1] - sky.cmb[1], WORKING_LMAX)]), result)
            powers[2:] = spectrum(changes, changes[1])
        sums = np.transpose([powers[:, low : high + 1] @ (2 * np.arange(low, high + 1) + 1) for low, high in BINS])
        bands, b_map = result.spectrum, result.b_map
        band_pulls = (bands.cmb - r * bands.tensor - bands.lensing) / np.sqrt(np.diag(bands.cmb_covariance(r, 1)))
        pulls = ((b_map["B"] - result.draw(sky.cmb)["B"]) / b_map["SIGMA_TOTAL"])[result.mask["MASK"] > 0.5]
        found = list(vars(result.r).values())
        rows[method] = found, result.trusted, band_pulls, pulls.std(), np.histogram(pulls, PULL_EDGES)[0], sums
    return rows


def _masked(b: Array, result: CleanResult) -> Array:
    """Pseudo-coefficients whose power is that on the mask."""
    beam, mask = gaussian_beam(result.resolution.fwhm_arcmin, WORKING_LMAX), result.galactic_mask
    maps = synthesize(scale(b, beam), MASK_GRID) * mask / np.sqrt(np.mean(mask**2))
    return scale(analyze(maps, MASK_GRID, WORKING_LMAX), 1 / beam)
