"""The spectra that the small scales are given."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import gaussian_filter1d

from polarsky.errors import InputError
from polarsky.sphere.harmonics import Array

# The middle of the range over which Planck measured the ratios.
_PIVOT_L = 380.0


@dataclass(frozen=True)
class DustSpectra:
    """Slopes of C_l, and ratios at l = 380. The defaults are Planck's at 353 GHz (Planck 2018 XI)."""

    ee_slope: float = -2.42
    bb_slope: float = -2.54
    bb_over_ee: float = 0.53
    te_correlation: float = 0.35

    def __post_init__(self) -> None:
        limits = {"ee_slope": (-4, -2), "bb_slope": (-4, -2), "bb_over_ee": (0.05, 2), "te_correlation": (-0.5, 0.5)}
        for name, (low, high) in limits.items():
            if not low <= getattr(self, name) <= high:
                raise InputError(f"{name} is {getattr(self, name)}; give a number from {low} to {high}")

    def ee(self, ell: Array) -> Array:
        return (np.maximum(ell, 1) / _PIVOT_L) ** self.ee_slope

    def bb(self, ell: Array, input_ratio: float, input_top: float) -> Array:
        """BB/EE leaves the input's value over the first octave, so that there is no step at the join."""
        ell = np.maximum(ell, 1)
        ratio = self.bb_over_ee * (ell / _PIVOT_L) ** (self.bb_slope - self.ee_slope)
        progress = np.clip(np.log2(ell / (0.7 * input_top)), 0, 1)
        return self.ee(ell) * ratio**progress * input_ratio ** (1 - progress)


def filter_to(measured: Array, target: Array, smoothing: float = 0.04) -> Array:
    """The smooth filter that takes one spectrum to another. `smoothing`, in log l, leaves cosmic variance in."""
    ell = np.arange(len(target))
    nodes = np.geomspace(2, len(ell) - 1, int(40 * np.log(len(ell))))
    bins = np.rint(np.interp(ell, nodes, range(len(nodes)))).astype(int)
    has, wants = (
        gaussian_filter1d(np.bincount(bins, ell**2.0 * power), 40 * smoothing, mode="constant")
        for power in (measured, target)
    )
    return np.sqrt(np.interp(ell, nodes, wants / np.maximum(has, 1e-30))) * (target > 0)
