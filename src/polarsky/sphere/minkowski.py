"""Minkowski functionals of excursion sets.

Flat images take marching squares with linear interpolation (Mantz et al. 2008). The sphere takes derivatives.
"""

import numpy as np
from scipy.special import ndtr

from polarsky.sphere.harmonics import Array, Grid, analyze, scale, synthesize

FUNCTIONALS = ("area", "boundary length", "Euler characteristic")
# A strip of this many pixels stays in the processor's cache.
_STRIP_PIXELS = 40_000


def functionals(
    image: Array, thresholds: Array, width: Array | float = 1.0, height: float = 1.0, weights: Array | float = 1.0
) -> Array:
    """(3, threshold): area, boundary length and Euler characteristic of the set above each threshold, per unit area.

    The squares between the pixels have this `height`; their `width` and `weights` may vary.
    """
    order, shape = np.argsort(thresholds), (len(image) - 1, image.shape[1] - 1)
    levels, totals = np.asarray(thresholds, float)[order], np.zeros((3, len(order)))
    width, weights = (np.broadcast_to(values, shape) for values in (width, weights))
    step, whole = max(_STRIP_PIXELS // shape[1], 1), 0.0
    for row in range(0, shape[0], step):
        rows = slice(row, row + step)
        # A column of weight 0 lets each square go by the flat index of its first corner.
        strip_width, strip_weights = (np.pad(values[rows], ((0, 0), (0, 1))).ravel() for values in (width, weights))
        totals[:, order] += _strip_totals(image[row : row + step + 1], levels, strip_width, height, strip_weights)
        whole += strip_width @ strip_weights * height
    return totals / whole


def functionals_on_sphere(sky: Array, grid: Grid, lmax: int, thresholds: Array, mask: Array | float = 1.0) -> Array:
    """The same per steradian of the mask, for a map on any grid with no power beyond `lmax`.

    The map's derivatives are summed where it is within a quarter of a step of a threshold, so these rise evenly.
    """
    steps, count = np.diff(thresholds), len(thresholds)
    if count < 2 or steps[0] <= 0 or not np.allclose(steps / steps[0], 1, atol=1e-3):
        raise ValueError(f"the thresholds are {thresholds}; give two or more that rise in even steps")
    # In units of a quarter of a step, so that single precision holds a map in any unit.
    unit, ell = float(steps[0]) / 4, np.arange(lmax + 1.0)
    heights = ((sky - float(thresholds[0])) / unit).astype(np.float32)
    alm, squared = analyze(heights - heights.mean(), grid, lmax), ell * (ell + 1)
    derivatives = [
        synthesize(np.array([scale(alm, np.sqrt(factor)), np.zeros_like(alm)]), grid, spin).reshape(2, -1)
        for spin, factor in ((1, squared), (2, squared * np.abs(squared - 2)))
    ]
    bulge, weights = synthesize(scale(alm, squared), grid).ravel(), (grid.area * mask).ravel()

    sums = np.zeros((3, 4 * count + 1))
    for start in range(0, grid.size, _STRIP_PIXELS):
        strip = slice(start, start + _STRIP_PIXELS)
        (south, east), (plus, cross) = (pair[:, strip] for pair in derivatives)
        slope = south**2 + east**2 + 1e-20
        turning = (bulge[strip] - (plus * (south**2 - east**2) + 2 * cross * south * east) / slope) / 2
        bins = np.clip(heights.ravel()[strip] + 2, 0, 4 * count).astype(np.intp)
        for total, values in zip(sums, (1.0, np.sqrt(slope), turning), strict=True):
            total += np.bincount(bins, weights[strip] * values, len(total))
    area = sums[0, ::-1].cumsum()[::-1][2::4]
    length, turn = (sums[1:, 1::4] + sums[1:, 2::4]) / 2
    # By the Gauss-Bonnet theorem, the sphere's own curvature adds the area to the boundary's turn.
    return np.array([area, length, (turn + area) / (2 * np.pi)]) / sums[0].sum()


def range_functionals(patches: Array, count: int = 32) -> Array:
    """(patch, 3, threshold), with thresholds from each patch's least value to its greatest, as ForSE has them."""
    return np.array([functionals(patch, np.linspace(patch.min(), patch.max(), count)) for patch in patches])


def overlap(first: Array, second: Array) -> Array:
    """ForSE's score of two sets of curves: the shared over the joint area of their bands of mean +- deviation."""
    lows, highs = (np.array([c.mean(axis=0) + sign * c.std(axis=0) for c in (first, second)]) for sign in (-1, 1))
    shared = np.maximum(highs.min(axis=0) - lows.max(axis=0), 0).sum(axis=-1)
    return shared / ((highs - lows).sum(axis=(0, -1)) - shared)


def gaussian_functionals(thresholds: Array, gradient: float) -> Array:
    """The expected curves of a Gaussian field of unit variance, whose gradient has this root mean square."""
    bell = np.exp(-(thresholds**2) / 2)
    return np.array(
        [ndtr(-thresholds), gradient / 8**0.5 * bell, gradient**2 / 2 / (2 * np.pi) ** 1.5 * thresholds * bell]
    )


def _strip_totals(image: Array, levels: Array, width: Array, height: float, weights: Array) -> Array:
    """Each square is visited only for the levels that cross it, and those that are crossed alike go together."""
    values, count = image.ravel(), len(levels)
    offsets = (0, 1, image.shape[1] + 1, image.shape[1])
    ranks = np.searchsorted(levels, values).astype(np.min_scalar_type(count))
    squares = np.flatnonzero(weights)
    corner_ranks = np.array([ranks[offset:][squares] for offset in offsets])
    lowest, areas = corner_ranks.min(axis=0), weights * width * height
    totals = np.zeros((3, count))
    totals[0] = np.bincount(lowest, areas[squares], count + 1)[:0:-1].cumsum()[::-1]

    crossings = (corner_ranks.max(axis=0) - lowest).astype(int)
    owner = np.repeat(np.arange(len(squares)), crossings)
    level = (np.arange(len(owner)) + (lowest + crossings - crossings.cumsum())[owner]).astype(ranks.dtype)
    patterns = sum((rank[owner] > level) * np.uint8(1 << corner) for corner, rank in enumerate(corner_ranks))
    groups = np.split(np.argsort(patterns, kind="stable"), np.bincount(patterns, minlength=16).cumsum()[:-1])
    for pattern, group in enumerate(groups[1:15], 1):
        cut, index = squares[owner[group]], level[group].astype(int)
        threshold, weight = levels[index], weights[cut]
        corners = [values[offset:][cut] - threshold for offset in offsets]
        share, length, euler = _cut_squares(corners, [bool(pattern >> k & 1) for k in range(4)], width[cut], height)
        for total, part in zip(totals, (share * areas[cut], length * weight, euler * weight), strict=True):
            total += np.bincount(index, part, count)
    return totals


def _cut_squares(values: list[Array], above: list[bool], width: Array, height: float) -> tuple[Array, Array, Array]:
    """The share above zero, the contour's length and the Euler characteristic of squares, from corners in turn."""
    sides = [width, np.array(height)] * 2

    def crossing(start: int, end: int) -> Array:
        return values[start] / (values[start] - values[end % 4])

    def cut_off(corner: int) -> tuple[Array, Array]:
        onward, back = crossing(corner, corner + 1), crossing(corner, corner - 1)
        return onward * back / 2, np.sqrt((onward * sides[corner]) ** 2 + (back * sides[corner - 1]) ** 2)

    if sum(above) != 2:
        island = sum(above) == 1
        share, length = cut_off(above.index(island))
        return share if island else 1 - share, length, np.array(0.25 if island else -0.25)
    if above[0] != above[2]:
        # One side is above, and the contour runs across to make a trapezium.
        base = next(corner for corner in range(4) if above[corner] and not above[corner - 1])
        near, far = crossing(base, base - 1), crossing((base + 1) % 4, base + 2)
        return (near + far) / 2, np.sqrt(sides[base] ** 2 + ((near - far) * sides[base - 1]) ** 2), np.array(0.0)
    # At a saddle, the middle decides which two corners are cut off.
    joined = np.sum(values, axis=0) > 0
    share, length = np.where(joined != above[0], np.add(cut_off(0), cut_off(2)), np.add(cut_off(1), cut_off(3)))
    return np.where(joined, 1 - share, share), length, np.where(joined, -0.5, 0.5)
