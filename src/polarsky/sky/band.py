"""One band of an instrument: its passband, its beam and its noise."""

import re
from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from polarsky.errors import InputError
from polarsky.sky.emission import rayleigh_jeans_to_cmb
from polarsky.sky.tables import as_table
from polarsky.sphere.harmonics import Array, gaussian_beam

# Wide enough for any CMB experiment, narrow enough to catch a value in the wrong unit.
_LIMITS = {
    "frequency_ghz": (10, 1000),
    "fwhm_arcmin": (0, 240),
    "depth_uk_arcmin": (0.01, 1e6),
    "knee_ell": (0, 1000),
    "knee_slope": (-6, 0),
}
_NODES = 5
# A band has no weight where its beam passes less than this, and dividing by less could overflow.
_LEAST_BEAM = 1e-6


@dataclass(frozen=True)
class Band:
    """The depth is the white noise of Q and U, in uK_CMB. By default it is monochromatic, with a Gaussian beam."""

    frequency_ghz: float
    fwhm_arcmin: float
    depth_uk_arcmin: float
    name: str | None = None
    """Tells apart two arrays at one frequency."""
    bandwidth_ghz: float = 0
    """The full width of a top hat."""
    bandpass: Any = None
    """A file or two arrays: GHz, and the response to intensity."""
    beam: Any = None
    """A file or arrays: l and b_l, or b_l from l = 0. It takes the place of the Gaussian."""
    knee_ell: float = 0
    knee_slope: float = 0
    """The noise power is white times 1 + (l / knee_ell) ** knee_slope."""
    hits: str | Path | None = None
    """A FITS map. The depth is that at its mean over the observed pixels."""
    depth_map: str | Path | None = None
    """A FITS map of the depth itself."""

    def __post_init__(self) -> None:
        for key, (low, high) in _LIMITS.items():
            _check_number(key, getattr(self, key), low, high)
        _check_number("bandwidth_ghz", self.bandwidth_ghz, 0, self.frequency_ghz)
        if 0 < self.bandwidth_ghz < 1:
            raise InputError(f"bandwidth_ghz is {self.bandwidth_ghz}, which looks like a fraction; give it in GHz")
        if self.name is not None and not (isinstance(self.name, str) and re.fullmatch(r"\w[\w .+-]{0,39}", self.name)):
            raise InputError(f"name is {self.name!r}; give up to 40 letters, digits, spaces and dashes, in quotes")
        if bool(self.knee_ell) != bool(self.knee_slope):
            raise InputError("1/f noise needs both knee_ell and knee_slope; add the other")
        for first, second in (("bandwidth_ghz", "bandpass"), ("hits", "depth_map")):
            if getattr(self, first) and getattr(self, second) is not None:
                raise InputError(f"both {first} and {second} are given; drop one")
        self._settle("bandpass", lambda table: _checked_bandpass(table, self.frequency_ghz))
        self._settle("beam", _checked_beam)

    @property
    def label(self) -> str:
        return f"band_{self.frequency_ghz:03g}GHz" + (f"_{self.name}" if self.name else "")

    @property
    def description(self) -> dict[str, Any]:
        """What was given, for a result to record."""
        given = {key.name: getattr(self, key.name) for key in fields(self) if getattr(self, key.name) != key.default}
        return {
            key: f"a table of {len(value[0])} rows" if isinstance(value, tuple) else _as_plain(value)
            for key, value in given.items()
        }

    @cached_property
    def passband(self) -> tuple[Array, Array]:
        """A few frequencies, and weights that give the band's Rayleigh-Jeans temperature for any smooth law."""
        if self.bandpass is not None:
            ghz, response = np.array(self.bandpass)
        elif self.bandwidth_ghz:
            ghz, response = self.frequency_ghz + self.bandwidth_ghz * np.linspace(-0.5, 0.5, 201), np.ones(201)
        else:
            return np.array([self.frequency_ghz], float), np.ones(1)
        widths = np.diff(ghz, prepend=ghz[0]) + np.diff(ghz, append=ghz[-1])
        return _gauss_quadrature(ghz, response * ghz**2 * widths)

    @cached_property
    def cmb_weights(self) -> Array:
        """The weights of the passband's frequencies for a sky in uK_CMB."""
        ghz, weights = self.passband
        weights = weights / rayleigh_jeans_to_cmb(ghz)
        return weights / weights.sum()

    @property
    def width_arcmin(self) -> float:
        """The FWHM, or for a table that of the Gaussian which it equals at l = 100."""
        return (
            self.fwhm_arcmin
            if self.beam is None
            else float(np.sqrt(max(np.log(self.window(100)[-1]) / np.log(gaussian_beam(1, 100)[-1]), 0)))
        )

    def window(self, lmax: int) -> Array:
        """The beam. A table that ends early goes on as the Gaussian through its last row."""
        if self.beam is None:
            return np.maximum(gaussian_beam(self.fwhm_arcmin, lmax), _LEAST_BEAM)
        (degrees, values), ell = self.beam, np.arange(lmax + 1)
        logs = np.log(np.maximum(values, _LEAST_BEAM))
        inside = np.interp(ell * (ell + 1), np.multiply(degrees, np.add(degrees, 1)), logs)
        return np.maximum(
            np.exp(inside * np.maximum(ell * (ell + 1) / degrees[-1] / (degrees[-1] + 1), 1)), _LEAST_BEAM
        )

    def noise_power(self, lmax: int) -> Array:
        """The C_l of E or B noise in the band's own map, in uK^2."""
        excess = (np.maximum(np.arange(lmax + 1), 2) / self.knee_ell) ** self.knee_slope if self.knee_ell else 0.0
        return np.full(lmax + 1, np.radians(self.depth_uk_arcmin / 60) ** 2) * (1 + excess)

    def _settle(self, key: str, check: Callable[[Array], Array]) -> None:
        """Tuples keep a band hashable."""
        if (source := getattr(self, key)) is not None:
            try:
                table = tuple(map(tuple, check(as_table(source)).tolist()))
            except InputError as error:
                raise InputError(f"{key}: {error}") from error
            object.__setattr__(self, key, table)


def _check_number(key: str, value: Any, low: float, high: float) -> None:
    if isinstance(value, bool) or not isinstance(value, int | float | np.number) or not low <= value <= high:
        raise InputError(f"{key} is {value!r}; give a number from {low:g} to {high:g}")


def _as_plain(value: Any) -> Any:
    return value.name if isinstance(value, Path) else value


def _two_columns(table: Array, meaning: str) -> Array:
    """In rising order of the first."""
    if len(table) != 2:
        raise InputError(f"has {len(table)} columns; give two, {meaning}")
    table = np.unique(table, axis=1)
    if len(repeats := table[0, 1:][np.diff(table[0]) == 0]):
        raise InputError(f"has {repeats[0]:g} twice in its first column; give two columns, {meaning}")
    return table


def _checked_bandpass(table: Array, frequency_ghz: float) -> Array:
    ghz, response = _two_columns(table, "GHz and the response")
    if response.min() < -0.05 * response.max() or response.max() <= 0:
        raise InputError(f"its response falls to {response.min():g}; give a linear response, not decibels")
    # Measured bandpasses trail off in noise, far from the band.
    near = (ghz > frequency_ghz / 2) & (ghz < 2 * frequency_ghz)
    response = np.maximum(response, 0)
    used = near if near[response.argmax()] and near.sum() > 1 else slice(None)
    centre = np.trapezoid((ghz * response)[used], ghz[used]) / np.trapezoid(response[used], ghz[used])
    if near.sum() < 2 or not abs(centre / frequency_ghz - 1) < 0.2:
        raise InputError(f"is centred on {centre:.4g}, and the band on {frequency_ghz:g}; give its first column in GHz")
    return np.array([ghz, response])[:, near]


def _checked_beam(table: Array) -> Array:
    ell, values = _two_columns(np.array([np.arange(table.size), table[0]]) if len(table) == 1 else table, "l and b_l")
    # Polarized beams are often written as 0 below l = 2.
    ell, values = (column[(ell >= 2) | (values > 0)] for column in (ell, values))
    if len(ell) < 2 or ell[0] > 30 or ell[-1] < 100:
        raise InputError("does not span l = 30 to 100; give a window b_l, not a profile on the sky")
    if not (0.7 < values[0] < 1.3 and values.max() < 2):
        raise InputError(f"starts at {values[0]:g} and peaks at {values.max():g}; give a b_l that starts near 1")
    return np.array([ell, values])


def _gauss_quadrature(points: Array, weights: Array) -> tuple[Array, Array]:
    """The few nodes and weights that integrate polynomials as all of these do (Golub & Welsch 1969)."""
    points, roots = points[weights > 0], np.sqrt(weights[weights > 0] / weights.sum())
    powers = np.vander(points / points.mean() - 1, min(_NODES, len(points)), increasing=True)
    basis = np.linalg.qr(powers * roots[:, None])[0]
    nodes, vectors = np.linalg.eigh(basis.T * points @ basis)
    return nodes, vectors[0] ** 2
