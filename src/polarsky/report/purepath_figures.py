"""PUREPath-B's Figs. 1 and 3 to 5, and its r against the truth."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.lines import Line2D

from polarsky.cleaning.purepath.regions import NSIDE, REGIONS, to_regions, to_sphere
from polarsky.report.drawing import BLUE, GREY, ORANGE, credible_levels, mollweide
from polarsky.sphere.harmonics import Array, spectrum
from polarsky.sphere.maps import SkyMap
from polarsky.workflows.validate_purepath import PurePathValidation

_COLOURS = ("#7b3fa0", BLUE, "#b3261e")


def draw_regions(found: PurePathValidation) -> Figure:
    figure, regions = Figure(figsize=(10, 2.6), layout="constrained"), to_regions(found.shown[0].truth.cmb)
    panels = figure.subplot_mosaic("AABC;AADE", width_ratios=(1, 1, 1.3, 1.3))
    limit, faces = 3 * regions.std(), np.arange(REGIONS)[:, None, None] * 3 + np.arange(3 * NSIDE) // NSIDE
    _show(panels["A"], to_sphere(regions), -limit, limit)
    for face in range(12):
        inside = SkyMap({"B": to_sphere(np.broadcast_to(faces == face, regions.shape))})
        pixels, on_sky = mollweide(inside)
        panels["A"].contour(inside["B"][pixels] & on_sky, [0.5], colors="k", linewidths=0.6)
    for name, region in zip("BCDE", regions, strict=True):
        panels[name].imshow(region, "RdBu_r", vmin=-limit, vmax=limit, origin="lower")
        panels[name].vlines([NSIDE - 0.5, 2 * NSIDE - 0.5], -0.5, NSIDE - 0.5, colors="k", linewidths=0.6)
        panels[name].set(xticks=[], yticks=[])
    return figure


def draw_maps(found: PurePathValidation) -> Figure:
    figure = Figure(figsize=(10, 6.2), layout="constrained")
    for shown, row in zip(found.shown, figure.subplots(3, 4), strict=True):
        truth, b_map = to_sphere(to_regions(shown.truth.cmb)), shown.result.b_map
        limit = 3 * truth.std()
        for axes, values in zip(row, (truth, b_map["B"], b_map["B"] - truth), strict=False):
            image = _show(axes, values, -limit, limit)
        error = _show(row[3], b_map["SIGMA_TOTAL"], b_map["SIGMA_TOTAL"].min(), b_map["SIGMA_TOTAL"].max(), "viridis")
        for drawn, under in ((image, row[:3]), (error, row[3])):
            figure.colorbar(drawn, ax=under, orientation="horizontal", aspect=20 * np.size(under), shrink=0.8)
        for axes, title in zip(row, (f"target, r = {shown.truth.r:g}", "mean", "difference", "deviation"), strict=True):
            axes.set_title(title, fontsize="medium")
    return figure


def draw_spectra(found: PurePathValidation) -> Figure:
    figure = Figure(figsize=(10, 5.6), layout="constrained")
    top, bottom = figure.subplots(2, sharex=True, height_ratios=(2.5, 1))
    for shown, colour in zip(found.shown, _COLOURS, strict=True):
        corrected = shown.result.spectrum
        ell, true = corrected.edges[:-1], spectrum(shown.truth.cmb)[2:]
        top.plot(ell, corrected.cmb, color=colour, label=f"r = {shown.truth.r:g}")
        top.plot(ell, true, "o", color=colour, markersize=3)
        bottom.plot(ell, corrected.cmb / true - 1, color=colour)
    top.set(xscale="log", yscale="log", ylabel=r"$C_\ell^{BB}$ [$\mu$K$^2$]")
    top.legend(frameon=False)
    bottom.set_xticks([2, 5, 10, 20, 50], ["2", "5", "10", "20", "50"])
    bottom.xaxis.set_minor_formatter("")
    bottom.axhline(0, color=GREY, linewidth=0.8)
    bottom.set(xlabel=r"multipole $\ell$", ylabel="corrected / target $-$ 1", ylim=(-1, 1.5))
    return figure


def draw_posteriors(found: PurePathValidation) -> Figure:
    figure = Figure(figsize=(10, 3.5), layout="constrained")
    for shown, axes in zip(found.shown, figure.subplots(1, 3, sharey=True), strict=True):
        for posterior, colour in ((shown.result.posterior, BLUE), (shown.ideal, ORANGE)):
            grid = posterior.r_grid, posterior.a_lens_grid
            axes.contour(*grid, posterior.density.T, credible_levels(posterior), colors=colour)
        axes.plot(shown.truth.r, shown.truth.a_lens, "ko")
        reach = max(shown.result.r.high95, shown.ideal.r.high95, shown.truth.r)
        axes.set(xlabel="$r$", title=f"r = {shown.truth.r:g}", xlim=(0, 1.3 * reach))
        axes.locator_params(axis="x", nbins=4)
    figure.axes[0].set_ylabel(r"$A_\mathrm{lens}$")
    keys = [Line2D([], [], color=colour) for colour in (BLUE, ORANGE)]
    figure.legend(
        keys, ["cleaned", "target, with no network error"], loc="outside upper center", ncols=2, frameon=False
    )
    return figure


def draw_recovery(found: PurePathValidation) -> Figure:
    figure = Figure(figsize=(10, 4), layout="constrained")
    axes, (best, _, _, low, high) = figure.subplots(), found.found_r.T
    axes.errorbar(found.true_r, best, [best - low, high - best], fmt="o", color=BLUE, markersize=3, linewidth=0.7)
    axes.plot(*[np.sort(found.true_r)] * 2, color=ORANGE)
    axes.set_yscale("symlog", linthresh=1e-4)
    axes.set(xscale="log", xlabel="true $r$", ylabel="best $r$ and its 95% interval", ylim=(0, None))
    return figure


def _show(axes: Axes, values: Array, low: float, high: float, colours: str = "RdBu_r") -> AxesImage:
    pixels, on_sky = mollweide(SkyMap({"B": values}))
    axes.set_axis_off()
    return axes.imshow(np.where(on_sky, values[pixels], np.nan), colours, vmin=low, vmax=high, origin="lower")
