"""Clean many simulated skies, and measure the residual, the signal kept and whether the errors hold."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from polarsky.choices import BLEND_METHODS
from polarsky.cleaning.laws import check_bands
from polarsky.cleaning.model import load_model
from polarsky.errors import InputError
from polarsky.learning.archive import prefixed, section
from polarsky.sky.cmb import cmb_power
from polarsky.sky.instrument import Instrument
from polarsky.sky.instrument_files import load_instrument
from polarsky.sphere.harmonics import Array, analyze, resize, scale, spectrum, synthesize
from polarsky.sphere.masks import refined
from polarsky.workflows.batch import LARGEST_COUNT, Batch
from polarsky.workflows.clean import DEFAULT_LMAX, clean, output_resolution
from polarsky.workflows.data_set import as_mask
from polarsky.workflows.figures_by_task import Figures, figures_by_task
from polarsky.workflows.result import CleanResult
from polarsky.workflows.runner import Workers
from polarsky.workflows.simulate import Simulation, Simulator, simulator

BINS = ((2, 4), (2, 12), (13, 29), (30, 64), (65, 100), (101, 200), (201, 300), (301, 500))
PULL_EDGES = np.linspace(-5, 5, 41)
# A twin is the same sky, noise and phases with more lensing. More r would be a change so red that the mask
# would spread it over every bin.
_TWIN_A_LENS, _TWINS = 4.0, 12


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
    """NaN beyond a sky's last band."""
    pixel_pulls: Array
    """Their deviation inside the mask."""
    pixel_counts: Array
    """Their histogram on PULL_EDGES."""
    sums: Array
    """(sky, 4, bin): the power of the error and of the noise floor; and of a twin's change, as seen and as true.

    They are zero in bins that the fit of r does not span.
    """

    @property
    def summary(self) -> dict[str, object]:
        best, low68, high68, low95, high95 = self.found.T
        by_bin = {f"{low}-{high}": sums for (low, high), sums in zip(BINS, self.sums.sum(axis=0).T, strict=True)}
        return {
            "foregrounds": self.foregrounds,
            "method": self.method,
            "r": self.r,
            "skies": len(best),
            "mean_best": float(best.mean()),
            "median_best": float(np.median(best)),
            "deviation_best": float(best.std(ddof=1)),
            "median_half_width": float(np.median(high68 - low68) / 2),
            "median_high95": float(np.median(high95)),
            "inside68": float(np.mean((low68 <= self.r) & (self.r <= high68))),
            "inside95": float(np.mean((low95 <= self.r) & (self.r <= high95))),
            "trusted": float(self.trusted.mean()),
            "pixel_pulls": float(np.sqrt(np.mean(self.pixel_pulls**2))),
            "band_pulls": float(np.sqrt(np.nanmean(self.band_pulls**2))),
            "residual": {name: sums[0] / sums[1] for name, sums in list(by_bin.items())[1:] if sums[1]},
            "kept": {name: sums[2] / sums[3] for name, sums in by_bin.items() if sums[3]},
        }


def validate_cleaner(
    instrument: str | Path | Instrument,
    foregrounds: Sequence[str] = ("galaxy",),
    r_values: Sequence[float] = (0, 0.001, 0.01),
    methods: Sequence[str] = ("bayes",),
    count: int = 100,
    seed: int = 0,
    *,
    mask: str | Path | None = None,
    weights: str | Path | None = None,
    lmin: int | None = None,
    lmax: int = DEFAULT_LMAX,
    workers: Workers = 1,
    work: Path,
    restart: bool = False,
    **experiment: Any,
) -> list[Ensemble]:
    """`count` skies for each of the foregrounds and each r. Every method cleans the same ones.

    Each sky's figures are kept in `work`, so a run that was stopped goes on. `experiment` goes to `simulator`.
    """
    if not 2 <= count <= LARGEST_COUNT:
        raise InputError(f"{count} skies were asked for; give from 2 to {LARGEST_COUNT}")
    if unknown := set(methods) - set(BLEND_METHODS):
        raise InputError(f"the method is {unknown.pop()!r}; give {', '.join(BLEND_METHODS)}")
    instrument = load_instrument(instrument)
    check_bands(instrument)
    load_model(weights)
    output_resolution(lmin, lmax, None)
    for r in r_values:
        cmb_power(r, 1, 2)
    options: dict[str, Any] = {"mask": mask, "weights": weights, "lmin": lmin, "lmax": lmax}
    simulators = {models: simulator(instrument, models, **experiment) for models in foregrounds}
    if lmax > (most := next(iter(simulators.values())).largest_lmax):
        raise InputError(f"lmax is {lmax}, and skies at this Nside serve up to {most}; give a higher --nside")

    # The first skies are one of each kind, so that a fault in any shows at once.
    kinds = list(product(simulators, enumerate(r_values)))
    skies = [(models, r, number * LARGEST_COUNT + index) for index in range(count) for models, (number, r) in kinds]
    tasks = {f"{place % len(kinds)}-{place // len(kinds)}": sky for place, sky in enumerate(skies)}
    settings = {"instrument": instrument, "kinds": kinds, "methods": methods, "seed": seed, **options, **experiment}
    options["mask"] = mask and as_mask(mask)
    measure = partial(_measure_sky, simulators, tuple(methods), seed, options)
    rows = figures_by_task(Batch(work, "validate", settings), measure, tasks, restart, workers)
    arrays = fields(Ensemble)[3:]
    return [
        Ensemble(
            models,
            method,
            r,
            *(np.array([section(method, row)[key.name] for row in rows[kind :: len(kinds)]]) for key in arrays),
        )
        for kind, (models, (_, r)) in enumerate(kinds)
        for method in methods
    ]


def _measure_sky(
    simulators: dict[str, Simulator],
    methods: tuple[str, ...],
    seed: int,
    options: dict[str, Any],
    task: tuple[str, float, int],
) -> Figures:
    models, r, index = task
    make = simulators[models]
    figures: Figures = {}
    sky, twin = make(r, 1, seed, index), make(r, _TWIN_A_LENS, seed, index) if index % LARGEST_COUNT < _TWINS else None

    def cleaned(sky: Simulation, method: str) -> CleanResult:
        return clean(sky.maps, make.instrument, method=method, hits=sky.hits, splits=sky.splits, **options)

    for method in methods:
        result, powers = cleaned(sky, method), np.zeros((4, options["lmax"] + 1))
        assert result.frozen is not None
        b, floor = result.b_alm, result.frozen.channels.unit_uk[: options["lmax"] + 1] ** 2
        powers[:2] = spectrum(_masked(b - resize(sky.cmb[1], options["lmax"]), result)), floor
        if twin is not None:
            louder = cleaned(twin, method).b_alm
            changes = _masked(np.array([louder - b, resize(twin.cmb[1] - sky.cmb[1], options["lmax"])]), result)
            powers[2:] = spectrum(changes, changes[1])
        figures |= prefixed(method, _figures(result, sky, r, powers))
    return figures


def _figures(result: CleanResult, sky: Simulation, r: float, powers: Array) -> Figures:
    bands, b_map, ell = result.spectrum, result.b_map, np.arange(powers.shape[1])
    spanned = [(low <= ell) & (ell <= high) & (bands.edges[0] <= low) & (high <= ell[-1]) for low, high in BINS]
    band_pulls = (bands.cmb - r * bands.tensor - bands.lensing) / np.sqrt(np.diag(bands.cmb_covariance(r, 1)))
    pulls = ((b_map["B"] - result.draw(sky.cmb)["B"]) / b_map["SIGMA_TOTAL"])[result.mask["MASK"] > 0.5]
    return {
        "found": np.array(list(vars(result.r).values())),
        "trusted": np.array(result.trusted),
        "band_pulls": np.append(band_pulls, np.full(24 - len(band_pulls), np.nan)),
        "pixel_pulls": np.array(pulls.std()),
        "pixel_counts": np.histogram(pulls, PULL_EDGES)[0],
        "sums": powers @ (np.array(spanned) * (2 * ell + 1)).T,
    }


def _masked(b: Array, result: CleanResult) -> Array:
    """Pseudo-coefficients whose power is that on the mask."""
    resolution = result.resolution
    mask = refined(result.galactic_mask, resolution.nside)
    maps = synthesize(scale(b, resolution.beam), resolution.grid) * mask / np.sqrt(np.mean(mask**2))
    return scale(analyze(maps, resolution.grid, resolution.lmax), 1 / resolution.beam)
