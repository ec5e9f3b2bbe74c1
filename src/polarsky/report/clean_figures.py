"""The report's figures. No text from the user is ever drawn."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure

from polarsky.report.drawing import BLUE, GREY, ORANGE, credible_levels, mollweide
from polarsky.sky.cmb import lensing_bb, tensor_bb
from polarsky.sphere.harmonics import Array
from polarsky.sphere.maps import without_data
from polarsky.workflows.result import CleanResult


def draw_maps(result: CleanResult) -> Figure:
    figure = Figure(figsize=(10, 6.2), layout="constrained")
    b_map, inside = result.b_map, result.mask["MASK"] > 0
    limit, total = 3 * b_map["B"][inside].std(), b_map["SIGMA_TOTAL"]
    observed = ~without_data(total)
    deviations = LogNorm(*np.quantile(total[observed], [0.002, 0.97]))
    panels = [
        ("Cleaned B", b_map["B"], Normalize(-limit, limit), "RdBu_r"),
        ("Cleaned Q", result.qu_map["Q"], None, "RdBu_r"),
        ("Total deviation of B", total, deviations, "viridis"),
        ("Mask", result.mask["MASK"], Normalize(0, 1), "gray"),
    ]
    if (epistemic := b_map["SIGMA_EPISTEMIC"])[observed].any():
        panels[3] = (
            "Epistemic deviation of B",
            epistemic,
            LogNorm(*np.quantile(epistemic[observed], [0.002, 0.97])),
            "magma",
        )
    pixels, on_sky = mollweide(b_map)
    seen = on_sky & observed[pixels]
    for axes, (title, values, norm, colours) in zip(figure.subplots(2, 2).ravel(), panels, strict=True):
        norm = norm or Normalize(-3 * values[inside].std(), 3 * values[inside].std())
        axes.imshow(np.where(on_sky, 0.88, np.nan), "gray", Normalize(0, 1), origin="lower")
        image = axes.imshow(np.where(seen, values[pixels], np.nan), colours, norm, origin="lower")
        edge = np.where(on_sky, result.mask["MASK"][pixels], np.nan)
        if np.nanmin(edge) < 0.5 < np.nanmax(edge):
            axes.contour(edge, [0.5], colors="k" if colours == "RdBu_r" else "w", linewidths=0.7)
        axes.set_title(title)
        axes.set_axis_off()
        bar = figure.colorbar(image, orientation="horizontal", shrink=0.6, aspect=30, pad=0.02)
        bar.set_label("" if title == "Mask" else r"$\mu$K$_\mathrm{CMB}$")
        if isinstance(norm, LogNorm):
            bar.set_ticks(np.geomspace(norm.vmin or 1, norm.vmax or 1, 4).tolist())
            bar.ax.xaxis.set_major_formatter("{x:.2g}")
            bar.minorticks_off()
    return figure


def draw_spectrum(result: CleanResult) -> Figure:
    figure = Figure(figsize=(10, 5.6), layout="constrained")
    top, bottom = figure.subplots(2, sharex=True, height_ratios=(3.2, 1))
    spectrum, r, a_lens = result.spectrum, result.r.best, result.a_lens.best
    ell, edges = np.arange(spectrum.edges[0], spectrum.edges[-1]), spectrum.edges - 0.5
    centres, errors = np.sqrt(edges[1:] * edges[:-1]), result.band_errors
    tensor, lensing = tensor_bb(ell[-1])[ell], a_lens * lensing_bb(ell[-1])[ell]
    fitted = r * spectrum.tensor + a_lens * spectrum.lensing

    low, high = (lensing + bound * tensor for bound in (result.r.low95, result.r.high95))
    top.fill_between(ell, low, high, color=BLUE, alpha=0.15, linewidth=0, label="95% interval of $r$")
    top.plot(ell, lensing + r * tensor, color=BLUE, label="best fit")
    top.plot(centres, fitted, "_", color=BLUE, markersize=14, label="best fit, in bands")
    top.plot(ell, lensing, "--", color=BLUE, linewidth=1, label="lensing alone")
    if subtracted := bool(spectrum.noise.any()):
        top.stairs(spectrum.noise, edges, baseline=None, color=GREY, linestyle=":", label="noise, subtracted")
        top.stairs(spectrum.residual, edges, baseline=None, color=ORANGE, label="residual, subtracted")
    shown = spectrum.cmb > 0
    top.errorbar(centres[shown], spectrum.cmb[shown], errors[shown], fmt="o", color="k", markersize=4, label="cleaned")
    if not shown.all():
        limits = np.maximum(spectrum.cmb + 2 * errors, errors)[~shown]
        top.plot(centres[~shown], limits, "v", color="k", label=r"cleaned below 0: $2\sigma$ limit")
    top.set(xscale="log", yscale="log", ylabel=r"$C_\ell^{BB}$ [$\mu$K$^2$]", xlim=(edges[0], edges[-1]))
    if subtracted:
        top.set_ylim(bottom=np.min([*spectrum.residual, *spectrum.noise]) / 2)
    top.legend(ncols=2, frameon=False, fontsize=9)

    bottom.axhspan(-1, 1, color=GREY, alpha=0.15, linewidth=0)
    bottom.plot(centres, (spectrum.cmb - fitted) / errors, "o", color="k", markersize=4)
    bottom.set(xlabel=r"multipole $\ell$", ylabel=r"(data $-$ fit) / $\sigma$")
    ticks = [tick for tick in (2, 5, 10, 20, 30, 50, 100, 200, 300, 500) if ell[0] <= tick <= ell[-1]]
    bottom.set_xticks(ticks, map(str, ticks))
    bottom.tick_params(which="minor", labelbottom=False)
    bottom.update_datalim([(ell[0], -3), (ell[0], 3)])
    bottom.autoscale_view(scalex=False)
    return figure


def draw_posterior(result: CleanResult, true_r: float | None = None) -> Figure:
    figure = Figure(figsize=(10, 3.7), layout="constrained")
    joint, marginal = figure.subplots(1, 2, sharex=True)
    posterior = result.posterior
    levels = credible_levels(posterior)
    joint.contourf(posterior.r_grid, posterior.a_lens_grid, posterior.density.T, [*levels, 2], colors=("#b5cde8", BLUE))
    joint.set(xlabel="$r$", ylabel=r"$A_\mathrm{lens}$", title="68% and 95% regions")

    density = posterior.density.sum(axis=1)
    _draw_marginal(marginal, posterior.r_grid, density / density.max(), result)
    shown = posterior.r_grid[density > 0.003 * density.max()]
    marginal.set_xlim(min(shown[0], true_r or np.inf), max(shown[-1], true_r or 0))
    marginal.locator_params(axis="x", nbins=6)
    if true_r is not None:
        for axes in (joint, marginal):
            axes.axvline(true_r, color=ORANGE, label="true $r$")
        marginal.legend(frameon=False)
    return figure


def _draw_marginal(axes: Axes, grid: Array, density: Array, result: CleanResult) -> None:
    axes.plot(grid, density, color=BLUE)
    for low, high in ((result.r.low95, result.r.high95), (result.r.low68, result.r.high68)):
        inside = np.linspace(low, high, 100)
        axes.fill_between(inside, np.interp(inside, grid, density), color=BLUE, alpha=0.25, linewidth=0)
    axes.set(xlabel="$r$", ylabel="posterior", ylim=(0, 1.05), title=r"$A_\mathrm{lens}$ marginalised")
