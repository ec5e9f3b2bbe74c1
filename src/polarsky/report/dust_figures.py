"""The figures of `validate dust`."""

import numpy as np
from matplotlib.figure import Figure

from polarsky.dust import measures
from polarsky.dust.spectra import DustSpectra
from polarsky.report.drawing import BLUE, ORANGE
from polarsky.sphere.minkowski import FUNCTIONALS
from polarsky.workflows.validate_dust import DustValidation

_COLOURS = {"real": "#1c1c1c", "filaments": BLUE, "gaussian": ORANGE, "forse": "#2e8b57"}
_STYLES = {"filaments": "-", "gaussian": ":", "forse": "-."}
_FIELDS = {"I": "I(12') / I(80')", "I3": "I(3') / I(20')", "Q": "Q at 12'", "U": "U at 12'"}


def draw_patches(found: DustValidation) -> Figure:
    rows = [
        ("I", "real"),
        ("I", "filaments"),
        ("I", "gaussian"),
        ("I", "forse"),
        ("I3", "filaments"),
        ("Q", "filaments"),
        ("Q", "gaussian"),
        ("Q", "forse"),
    ]
    rows = [key for key in rows if key in found.pictures]
    figure = Figure(figsize=(10, 2.45 * len(rows)), layout="constrained")
    for (field, source), panels in zip(rows, figure.subplots(len(rows), 4), strict=True):
        # Each field's rows share their colour scale, patch by patch, but for the GAN's output, which has no unit.
        shared = next(key for key in rows if key[0] == field)
        scales = found.pictures[(field, source) if (field, source) == ("I", "forse") else shared]
        for axes, image, first in zip(panels, found.pictures[field, source], scales, strict=True):
            low, high = np.quantile(first, [0.004, 0.996])
            low, colours = (-high, "RdBu_r") if field == "Q" else (low, "inferno")
            axes.imshow(image, colours, vmin=low, vmax=high)
            axes.set(xticks=[], yticks=[])
        panels[0].set_ylabel(f"{source}\n{_FIELDS[field]}")
    return figure


def draw_patch_functionals(found: DustValidation) -> Figure:
    figure, curves = Figure(figsize=(10, 9.5), layout="constrained"), found.patch_functionals
    for field, panels in zip(_FIELDS, figure.subplots(4, 3, sharex=True), strict=True):
        for source, colour in _COLOURS.items():
            if (key := ("I" if (field, source) == ("I3", "real") else field, source)) not in curves:
                continue
            for axes, mean, spread in zip(panels, curves[key].mean(axis=0), curves[key].std(axis=0), strict=True):
                thresholds = np.linspace(-1, 1, len(mean))
                axes.plot(thresholds, mean, color=colour, label=source)
                axes.fill_between(thresholds, mean - spread, mean + spread, color=colour, alpha=0.2, linewidth=0)
        panels[0].set_ylabel(_FIELDS[field])
    _label_functionals(figure, "threshold, from the patch's least value to its greatest")
    return figure


def draw_sphere_functionals(found: DustValidation) -> Figure:
    figure = Figure(figsize=(10, 7), layout="constrained")
    for field, panels in zip("IQU", figure.subplots(3, 3, sharex=True), strict=True):
        for source, colour in _COLOURS.items():
            for axes, curve in zip(panels, found.sphere_functionals.get((field, source), ()), strict=False):
                axes.plot(measures.THRESHOLDS, curve, color=colour, label=source)
        panels[0].set_ylabel(field)
    _label_functionals(figure, "threshold, in deviations")
    return figure


def draw_spectra(found: DustValidation) -> Figure:
    figure, law = Figure(figsize=(10, 6.5), layout="constrained"), DustSpectra()
    panels, ell = (
        figure.subplots(2, 3, sharex=True).ravel(),
        np.sqrt(measures.SPECTRUM_EDGES[1:] * measures.SPECTRUM_EDGES[:-1]),
    )
    for method, spectra in found.spectra.items():
        for number, (fraction, (tt, ee, bb, te)) in enumerate(zip(measures.SKY_FRACTIONS, spectra, strict=True)):
            for axes, curve in zip(panels, (ee, bb, te, tt, bb / ee, te / np.sqrt(tt * ee)), strict=True):
                axes.plot(ell, curve, _STYLES[method], color=f"C{number}", label=f"{method}, {fraction:.0%} of the sky")
    for axes, slope, row in ((panels[0], law.ee_slope, 1), (panels[1], law.bb_slope, 2)):
        level = np.median(found.spectra["filaments"][1, row] / ell ** (slope + 2))
        axes.plot(ell, level * ell ** (slope + 2), "k--", linewidth=0.8, label="Planck's slope or ratio")
    for axes, ratio in ((panels[4], law.bb_over_ee), (panels[5], law.te_correlation)):
        axes.axhline(ratio, color="k", linestyle="--", linewidth=0.8)
        axes.set_ylim(0, 1)
    titles = [rf"$D_\ell^{{{pair}}}$" for pair in ("EE", "BB", "TE", "TT")] + ["BB / EE", "TE correlation"]
    for number, (axes, title) in enumerate(zip(panels, titles, strict=True)):
        axes.set(title=title, xscale="log", yscale="log" if number < 4 else "linear")
    figure.supxlabel(r"multipole $\ell$", fontsize="medium")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=4, frameon=False)
    return figure


def draw_correlations(found: DustValidation) -> Figure:
    figure, (low, high) = Figure(figsize=(10, 4.2), layout="constrained"), measures.PATCH_EDGES[[0, -1]]
    for axes, (method, matrix) in zip(figure.subplots(1, 2), found.correlations.items(), strict=True):
        image = axes.imshow(matrix, "RdBu_r", vmin=-1, vmax=1, origin="lower", extent=(low, high, low, high))
        mean = matrix[np.triu_indices(len(matrix), 1)].mean()
        axes.set(title=f"{method}: {mean:.2f} off the diagonal", xlabel=r"$\ell$", ylabel=r"$\ell$")
    figure.colorbar(image, ax=figure.axes)
    return figure


def _label_functionals(figure: Figure, threshold: str) -> None:
    for axes, name in zip(figure.axes, FUNCTIONALS, strict=False):
        axes.set_title(name)
    lines = {line.get_label(): line for axes in figure.axes for line in axes.lines}
    figure.axes[0].legend(handles=list(lines.values()), frameon=False)
    figure.supxlabel(threshold, fontsize="medium")
