"""The figures and files of `validate cleaner`. Ensembles are drawn by number, since their names are the user's."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from scipy import stats

from polarsky.report.drawing import BLUE, GREY, ORANGE
from polarsky.report.page import write_validation_files
from polarsky.workflows.validate_cleaner import PULL_EDGES, Ensemble


def write_cleaner_validation(
    ensembles: list[Ensemble], settings: dict[str, Any], folder: str | Path, overwrite: bool = False
) -> None:
    figures = {"coverage": _draw_coverage(ensembles), "r": _draw_r(ensembles), "pulls": _draw_pulls(ensembles)}
    numbers = {**settings, "ensembles": [ensemble.summary for ensemble in ensembles]}
    write_validation_files(Path(folder), overwrite, "cleaner.html", figures, numbers)


def _draw_coverage(ensembles: list[Ensemble]) -> Figure:
    figure, count = Figure(figsize=(10, 3.2), layout="constrained"), len(ensembles[0].found)
    axes, rows = figure.subplots(), np.arange(1, len(ensembles) + 1)
    for level, share, colour in ((68, 0.6827, ORANGE), (95, 0.95, BLUE)):
        low, high = np.divide(stats.binom.interval(0.95, count, share), count)
        axes.axhspan(low, high, color=colour, alpha=0.15, linewidth=0)
        axes.plot(
            rows, np.array([e.summary[f"inside{level}"] for e in ensembles]), "o", color=colour, label=f"{level}%"
        )
    axes.set(xlabel="row", ylabel="share of intervals that hold $r$", xticks=rows, xlim=(0.5, len(rows) + 0.5))
    figure.legend(loc="outside right upper", frameon=False)
    return figure


def _draw_r(ensembles: list[Ensemble]) -> Figure:
    figure = Figure(figsize=(10, 3.8), layout="constrained")
    axes = figure.subplots()
    for row, ensemble in enumerate(ensembles, 1):
        best, low, high = ensemble.found[np.argsort(ensemble.found[:, 0]), :3].T
        places = row + np.linspace(-0.4, 0.4, len(best))
        axes.vlines(places, low, high, color=BLUE, alpha=0.4, linewidth=0.8)
        axes.plot(places, best, ".", color=BLUE, markersize=3)
        axes.hlines(ensemble.r, row - 0.45, row + 0.45, color=ORANGE)
    axes.set_yscale("symlog", linthresh=1e-3)
    axes.set(
        xlabel="row", ylabel="best $r$ and its 68% interval", xticks=range(1, len(ensembles) + 1), ylim=(-1e-4, None)
    )
    return figure


def _draw_pulls(ensembles: list[Ensemble]) -> Figure:
    figure = Figure(figsize=(10, 3.4), layout="constrained")
    pixels, bands = figure.subplots(1, 2, sharey=True)
    for ensemble in ensembles:
        counts = ensemble.pixel_counts.sum(axis=0), np.histogram(ensemble.band_pulls, PULL_EDGES)[0]
        for axes, count in zip((pixels, bands), counts, strict=True):
            axes.stairs(count / max(count.sum(), 1) / np.diff(PULL_EDGES), PULL_EDGES, color=BLUE, alpha=0.5)
    for axes, title in ((pixels, "pixels inside the mask"), (bands, "band powers")):
        axes.plot(PULL_EDGES, stats.norm.pdf(PULL_EDGES), "--", color=GREY)
        axes.set(title=title, xlabel=r"(found $-$ true) / $\sigma$", yscale="log", ylim=(1e-4, 1))
    return figure
