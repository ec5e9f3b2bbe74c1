"""Draw the README's two figures, from skies that polarsky makes itself.

python scripts/make_figures.py docs/images
"""

import sys
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from scipy.ndimage import gaussian_filter

import polarsky
from polarsky.report.drawing import mollweide
from polarsky.report.summary import describe_r


def show(axes, title, image, limits, colours):
    axes.imshow(image, colours, vmin=limits[0], vmax=limits[1], origin="lower")
    axes.set_title(title, fontsize=10)
    axes.set_axis_off()


def cleaning():
    sky = polarsky.simulate("litebird", r=0.01, seed=2027)
    result = polarsky.clean(sky.maps, "litebird")
    figure, (band,) = Figure(figsize=(11, 2.3), layout="constrained"), (m for m in sky.maps if m.frequency_ghz == 140)
    panels = (
        ("Q at 140 GHz, one of 15 bands (±10 μK)", band, "Q", 10),
        (f"Cleaned B (±0.3 μK): {describe_r(result.r).partition(',')[0]}", result.b_map, "B", 0.3),
        ("True B, with r = 0.01", result.draw(sky.cmb), "B", 0.3),
    )
    for axes, (title, sky_map, field, limit) in zip(figure.subplots(1, 3), panels, strict=True):
        pixels, on_sky = mollweide(sky_map)
        show(axes, title, np.where(on_sky, sky_map[field][pixels], np.nan), (-limit, limit), "RdBu_r")
    return figure


def dust():
    figure = Figure(figsize=(11, 3), layout="constrained")
    first, second = (
        polarsky.grow_dust_patch("galaxy", 12, 200, 40, 20, seed=4, method=m) for m in ("filaments", "gaussian")
    )
    blurred = gaussian_filter(first.fields["I"], np.radians(79 / 60) / 2.355 / first.tile.pixel)
    panels = (
        ("I at 80′, 20° wide", blurred),
        ("Grown I at 12′", first.fields["I"]),
        ("The Gaussian control", second.fields["I"]),
    )
    *of_i, of_q = figure.subplots(1, 4)
    for axes, (title, image) in zip(of_i, panels, strict=True):
        show(axes, title, np.log(image), np.quantile(np.log(first.fields["I"]), [0.003, 0.997]), "magma")
    show(of_q, "Grown Q", first.fields["Q"], np.quantile(first.fields["Q"], [0.003, 0.997]), "RdBu_r")
    return figure


if __name__ == "__main__":
    for draw in (cleaning, dust):
        draw().savefig(Path(sys.argv[1], f"{draw.__name__}.jpg"), dpi=120, pil_kwargs={"quality": 88})
