"""Measure PUREPath-B on its own test skies, and clean the three skies that the paper shows."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from polarsky.cleaning.purepath.model import PurePathModel, load_purepath
from polarsky.cleaning.purepath.regions import LMAX
from polarsky.errors import InputError
from polarsky.inference.posterior import LensingPrior, Posterior, map_posterior
from polarsky.inference.two_regime_likelihood import TwoRegimeLikelihood
from polarsky.seeds import stream
from polarsky.sphere.harmonics import Array, spectrum
from polarsky.workflows.batch import Batch
from polarsky.workflows.clean_purepath import clean_b_modes
from polarsky.workflows.figures_by_task import Figures, figures_by_task
from polarsky.workflows.purepath_skies import PaperSky, paper_sky
from polarsky.workflows.result import CleanResult
from polarsky.workflows.runner import Workers

PAPER_R = (1.21e-2, 4.45e-3, 6.45e-4)
BIN_EDGES = (2, 13, 30, LMAX + 1)


@dataclass(frozen=True)
class ShownSky:
    truth: PaperSky
    result: CleanResult
    ideal: Posterior
    """From the true CMB's own spectrum."""


@dataclass(frozen=True)
class PurePathValidation:
    shown: list[ShownSky]
    true_r: Array
    found_r: Array
    """(sky, 5): best, low68, high68, low95 and high95."""
    kept: Array
    """In each bin, over the full sky: the cleaned map's product with the true one, over the true power."""
    trusted: float
    seed: int

    @property
    def coverage(self) -> dict[str, float]:
        inside = (self.true_r >= self.found_r[:, 1::2].T) & (self.true_r <= self.found_r[:, 2::2].T)
        return dict(zip(("68", "95"), inside.mean(axis=1).tolist(), strict=True))


def validate_purepath(
    count: int = 100,
    seed: int = 0,
    weights: str | Path | None = None,
    workers: Workers = 1,
    *,
    work: Path,
    restart: bool = False,
) -> PurePathValidation:
    """No test sky is among the training or calibration skies of any seed, but their foregrounds are the same.

    Each sky's figures are kept in `work`, so a run that was stopped goes on.
    """
    if not 1 <= count <= 10_000:
        raise InputError(f"{count} skies were asked for; give from 1 to 10000")
    model, prior, ell = load_purepath(weights), LensingPrior(), np.arange(LMAX + 1)
    shown = []
    for index, r in enumerate(PAPER_R):
        sky = paper_sky(seed, "shown", index, r)
        ideal = map_posterior(TwoRegimeLikelihood(ell[2:], spectrum(sky.cmb)[2:], np.full(LMAX - 1, 1e-20)), prior)
        shown.append(ShownSky(sky, clean_b_modes(sky.bands, model, stream(seed, "shown", index), prior), ideal))
    tasks = {str(index): index for index in range(count)}
    batch = Batch(work, "validate purepath", {"seed": seed, "weights": weights and Path(weights)})
    rows = figures_by_task(batch, partial(_measure_sky, model, seed), tasks, restart, workers)
    true_r, found_r, sums, trusted = (np.array([row[key] for row in rows]) for key in ("r", "found", "sums", "trusted"))
    return PurePathValidation(shown, true_r, found_r, np.divide(*sums.sum(axis=0)), float(trusted.mean()), seed)


def _measure_sky(model: PurePathModel, seed: int, index: int) -> Figures:
    sky, ell = paper_sky(seed, "test", index), np.arange(LMAX + 1)
    result = clean_b_modes(sky.bands, model, stream(seed, "test", index), LensingPrior())
    products = spectrum(np.array([result.b_alm, sky.cmb]), sky.cmb) * (2 * ell + 1)
    sums, found = np.add.reduceat(products, BIN_EDGES[:-1], 1), np.array(list(vars(result.r).values()))
    return {"r": np.array(sky.r), "found": found, "sums": sums, "trusted": np.array(result.trusted)}
