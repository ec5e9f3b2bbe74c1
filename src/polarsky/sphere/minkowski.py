"""Minkowski functionals of excursion sets, by marching squares with linear interpolation (Mantz et al. 2008)."""

import numpy as np
from scipy.special import ndtr

from polarsky.sphere.harmonics import Array, Grid

FUNCTIONALS = ("area", "boundary length", "Euler characteristic")


def functionals(
    image: Array, thresholds: Array, width: Array | float = 1.0, height: float = 1.0, weights: Array | float = 1.0
) -> Array:
    """(3, threshold): area, boundary length and Euler characteristic of the set above each threshold, per unit area.

    The squares between the pixels have this `height`; their `width` and `weights` may vary.
    """
    corners = np.array([image[:-1, :-1], image[:-1, 1:], image[1:, 1:], image[1:, :-1]])
    width, weights = (np.broadcast_to(values, corners.shape[1:]).ravel() for values in (width, weights))
    corners, areas = corners.reshape(4, -1), weights * width * height
    lowest, highest, totals = corners.min(axis=0), corners.max(axis=0), []
    for threshold in thresholds:
        inside = lowest > threshold
        cut = np.flatnonzero((highest > threshold) & ~inside)
        share, length, euler = _cut_squares(corners[:, cut] - threshold, width[cut], height)
        totals.append([areas.sum(where=inside) + share @ areas[cut], length @ weights[cut], euler @ weights[cut]])
    return np.transpose(totals) / areas.sum()


def functionals_on_sphere(sky: Array, grid: Grid, thresholds: Array, mask: Array) -> Array:
    """The same for a map on a Gauss grid, per steradian of the mask. The grid should have four rings for each l."""
    theta = grid.rings["theta"]
    width = np.sin((theta[1:] + theta[:-1]) / 2)[:, None] * 2 * np.pi / grid.shape[1]
    return functionals(
        np.hstack([sky, sky[:, :1]]), thresholds, width, np.diff(theta).mean(), (mask[1:] + mask[:-1]) / 2
    )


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


def _cut_squares(values: Array, width: Array, height: float) -> tuple[Array, Array, Array]:
    """The share above zero, the contour's length and the Euler characteristic of squares, from corners in turn."""
    above = values > 0
    following, preceding = np.roll(values, -1, axis=0), np.roll(values, 1, axis=0)
    crosses_next, crosses_last = above != (following > 0), above != (preceding > 0)
    to_next = np.divide(values, values - following, out=np.zeros_like(values), where=crosses_next)
    to_last = np.divide(values, values - preceding, out=np.zeros_like(values), where=crosses_last)
    sides = np.array([width, np.full_like(width, height)] * 2)

    # A corner unlike both its neighbours is cut off by a triangle. At a saddle, the middle decides which two are.
    count = above.sum(axis=0)
    bulk = np.where(count == 2, values.sum(axis=0) > 0, count > 2)
    lone = crosses_next & crosses_last & (above != bulk)
    sign = lone * np.where(bulk, -1, 1)
    share = lone.any(axis=0) * bulk + np.sum(sign * to_next * to_last, axis=0) / 2
    length = np.sum(lone * np.hypot(to_next * sides, to_last * np.roll(sides, 1, axis=0)), axis=0)

    # Otherwise one side is above, and the contour runs across to make a trapezium.
    base = above & ~crosses_next & crosses_last & (count == 2)
    far = np.roll(to_next, -1, axis=0)
    share += np.sum(base * (to_last + far), axis=0) / 2
    length += np.sum(base * np.hypot(sides, (to_last - far) * np.roll(sides, 1, axis=0)), axis=0)
    return share, length, sign.sum(axis=0) / 4
