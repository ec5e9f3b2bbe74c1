"""A random Galaxy: polarized dust, synchrotron and spinning dust, new for every seed.

Nothing here is fitted to a map. The ranges are set wide around published values, since a cleaner
trained on these skies must hold on the real one, whose laws nobody knows.
"""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from polarsky.sky.emission import modified_blackbody, power_law, rayleigh_jeans_to_cmb, spinning_dust
from polarsky.sphere.harmonics import (
    Array,
    Grid,
    analyze,
    fade,
    gauss_grid,
    gaussian_beam,
    random_alm,
    scale,
    synthesize,
)

DUST_PIVOT_GHZ = 353.0
_SYNCHROTRON_PIVOT_GHZ = 23.0
_SLABS = 3
# The range of the median polarized brightness of dust at its pivot, in uK_RJ, and its fraction in an ordered field.
_DUST_MEDIANS, _INTRINSIC_FRACTION = (2.5, 8), 0.15
# Some skies vary in few ways or hardly at all. Without them a cleaner would overstate the residual of any such sky.
_CALM_SHARE = 0.3
# Takes the coefficients of a log intensity, and returns them with other small scales.
type Texture = Callable[[Array, np.random.Generator], Array]


@dataclass(frozen=True)
class Galaxy:
    alms: Array
    """(band, E or B, alm) in uK_CMB, before any beam."""
    traits: set[str]
    """Those that it has of filaments, clouds, decorrelation, grains and calm."""


class _Variety(NamedTuple):
    """Factors on each way in which the laws vary."""

    beta: float = 1
    warmth: float = 1
    layers: float = 1
    synchrotron: float = 1


def random_galaxy(
    frequencies_ghz: Array,
    lmax: int,
    rng: np.random.Generator,
    dust_eb: Array | None = None,
    texture: Texture | None = None,
) -> Galaxy:
    """`dust_eb`, in uK_RJ at DUST_PIVOT_GHZ, takes the place of its own dust. The laws are still its own."""
    draw = _Draws(gauss_grid(lmax + 1), lmax, rng)
    ghz = frequencies_ghz[:, None, None].astype(np.float32)
    dust, synchrotron = _dust_and_synchrotron_shapes(draw, texture)
    if dust_eb is not None:
        q, u = synthesize(dust_eb.astype(np.complex64), draw.grid, spin=2)
        dust = q + 1j * u
    variety = _variety(aside := dataclasses.replace(draw, rng=rng.spawn(1)[0]))
    if aside.chance(0.6):
        synchrotron = _steepened(draw, synchrotron, aside.uniform(0, 1.4))
    total = _thermal_dust(draw, ghz, dust, variety) + _synchrotron(draw, ghz, synchrotron, variety.synchrotron)
    if draw.chance(0.4):
        total += variety.synchrotron * _spinning_dust(draw, ghz, dust)
    total *= rayleigh_jeans_to_cmb(ghz)
    return Galaxy(analyze(np.stack([total.real, total.imag], axis=1), draw.grid, lmax, spin=2), draw.traits)


def random_dust(lmax: int, rng: np.random.Generator) -> Array:
    """T, E and B of thermal dust alone, in uK_RJ at DUST_PIVOT_GHZ, before any beam."""
    draw = _Draws(gauss_grid(lmax + 1), lmax, rng)
    angles = _polarization(draw)
    brightness = _dust_disc(draw)
    brightness *= draw.log_uniform(*_DUST_MEDIANS) / _median(draw, brightness * angles)
    qu = brightness * np.array([angles.real, angles.imag])
    return np.array([analyze(brightness / _INTRINSIC_FRACTION, draw.grid, lmax), *analyze(qu, draw.grid, lmax, spin=2)])


@dataclass(frozen=True)
class _Draws:
    """Random numbers and random maps on one grid."""

    grid: Grid
    lmax: int
    rng: np.random.Generator
    traits: set[str] = dataclasses.field(default_factory=set)

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def uniform(self, low: float, high: float) -> float:
        return float(self.rng.uniform(low, high))

    def log_uniform(self, low: float, high: float) -> float:
        return float(np.exp(self.uniform(np.log(low), np.log(high))))

    def field(self, slope: float, knee: float = 2, fwhm_arcmin: float = 0) -> Array:
        """A Gaussian map of zero mean and unit variance, whose C_l has this slope above the knee."""
        ell = np.arange(self.lmax + 1.0)
        power = (ell > 0) * (ell + knee) ** slope * gaussian_beam(fwhm_arcmin, self.lmax) ** 2
        power *= fade(0.7 * self.lmax, 1.1 * self.lmax, self.lmax)
        power *= 4 * np.pi / ((2 * ell + 1) @ power)
        return synthesize(random_alm(power, self.rng).astype(np.complex64), self.grid)


def _dust_and_synchrotron_shapes(draw: _Draws, texture: Texture | None) -> tuple[Array, Array]:
    """Q + iU of each at its pivot, in uK_RJ. They share a magnetic field in part."""
    angles = _polarization(draw)
    shared = draw.uniform(0.1, 0.7)
    brightness = _dust_disc(draw)
    if texture:
        draw.traits.add("filaments")
        logs = analyze(np.log(brightness / _median(draw, brightness)), draw.grid, draw.lmax)
        brightness = np.exp(synthesize(texture(logs, draw.rng), draw.grid))
    dust = brightness * angles
    synchrotron = _disc(draw, draw.uniform(3, 15), draw.uniform(0.5, 1), draw.uniform(0.3, 0.7))
    synchrotron = synchrotron * (shared * angles + (1 - shared) * _polarization(draw))
    return _with_median(draw, dust, draw.log_uniform(*_DUST_MEDIANS)), _with_median(
        draw, synchrotron, draw.log_uniform(9, 32)
    )


def _steepened(draw: _Draws, shape: Array, slope: float) -> Array:
    """Synchrotron comes from a halo of electrons, and its C_l may fall faster than that of clouds by this slope."""
    alms = analyze(np.array([shape.real, shape.imag]), draw.grid, draw.lmax, spin=2)
    q, u = synthesize(scale(alms, (1 + np.arange(draw.lmax + 1) / 10) ** (-slope / 2)), draw.grid, spin=2)
    return _with_median(draw, q + 1j * u, _median(draw, shape))


def _dust_disc(draw: _Draws) -> Array:
    return _disc(draw, draw.uniform(2, 7), draw.uniform(0.9, 1.4), draw.uniform(0.4, 0.8))


def _disc(draw: _Draws, thickness_degrees: float, steepness: float, clumping: float) -> Array:
    """Brightness: a disc seen from inside, brighter towards its centre, with log-normal clouds."""
    x, _, z = np.moveaxis(draw.grid.directions.astype(np.float32), -1, 0)
    path = np.hypot(z + 0.03 * draw.field(-3), float(np.radians(thickness_degrees))) ** -steepness
    clouds = draw.field(draw.uniform(-3.4, -2.4), knee=draw.uniform(2, 6))
    return np.asarray(path * np.exp(draw.uniform(0, 0.7) * x * (1 - z**2) ** 4 + clumping * clouds))


def _polarization(draw: _Draws) -> Array:
    """Q + iU for unit brightness: slabs of a turbulent field about an ordered one along the disc."""
    theta, phi = (angle.astype(np.float32) for angle in (draw.grid.colatitude, draw.grid.longitude))
    heading, tilt = draw.uniform(1.0, 1.9), draw.uniform(-0.4, 0.4)
    local = np.array([np.cos(theta) * np.cos(phi - heading) - tilt * np.sin(theta), -np.sin(phi - heading)])
    # A long line of sight through the disc meets a field that winds around the centre.
    in_disc = np.exp(-((np.cos(theta) / draw.uniform(0.1, 0.3)) ** 2))
    turbulence, slope = draw.uniform(0.3, 0.75), draw.uniform(-3.3, -2.3)
    ordered, total = local[0] + 1j * local[1], np.zeros(draw.grid.shape, np.complex64)
    for _ in range(_SLABS):
        across = ordered + turbulence * (draw.field(slope) + 1j * draw.field(slope))
        along = np.sin(theta) * np.cos(phi - heading) + turbulence * draw.field(slope)
        total -= across**2 / (np.abs(across) ** 2 + along**2 + 0.05) / _SLABS
    return np.asarray(total * (1 - 0.5 * in_disc) + draw.uniform(0.1, 0.5) * in_disc)


def _with_median(draw: _Draws, shape: Array, median: float) -> Array:
    return shape * (median / _median(draw, shape))


def _median(draw: _Draws, shape: Array) -> float:
    return float(np.quantile(np.abs(shape), 0.5, weights=draw.grid.area, method="inverted_cdf"))


def _variety(draw: _Draws) -> _Variety:
    if not draw.chance(_CALM_SHARE):
        return _Variety()
    draw.traits.add("calm")
    return _Variety(*(draw.uniform(0, 0.5) ** 2 if draw.chance(share) else 1 for share in (0.65, 0.65, 1, 0.5)))


def _thermal_dust(draw: _Draws, ghz: Array, shape: Array, variety: _Variety) -> Array:
    """Up to three clouds on a line of sight. They differ in both law and angle, so the angle turns with frequency."""
    total, nearest = np.zeros((len(ghz), *shape.shape), np.complex64), shape
    for _ in range(draw.rng.choice(3, p=(0.6, 0.3, 0.1))):
        draw.traits.add("clouds")
        other = _with_median(draw, _dust_disc(draw) * _polarization(draw), _median(draw, shape))
        share, unlike = variety.layers * draw.uniform(0.1, 0.5), draw.log_uniform(0.03, 0.7)
        cloud = share * ((1 - unlike) * nearest + unlike * other)
        total, nearest = total + cloud * _dust_law(draw, ghz, cloud, variety), nearest - cloud
    total += nearest * _dust_law(draw, ghz, shape, variety)
    if draw.chance(0.15):  # Decorrelation of no particular form, which no model of the laws can follow.
        draw.traits.add("decorrelation")
        phase = draw.uniform(0.7, 2) * np.log(ghz / DUST_PIVOT_GHZ)
        waves = (wave * (draw.field(-2) + 1j * draw.field(-2)) for wave in (np.sin(phase), np.cos(phase) - 1))
        total *= 1 + variety.layers * draw.log_uniform(3e-4, 5e-3) * sum(waves)
    return total


def _dust_law(draw: _Draws, ghz: Array, shape: Array, variety: _Variety) -> Array:
    """A modified blackbody whose index and temperature vary, often against each other."""
    brightness = np.log(np.abs(shape) + np.median(np.abs(shape)))
    warmth = draw.field(draw.uniform(-3.2, -1.8)) + draw.uniform(-0.8, 0.3) * (brightness - brightness.mean())
    correlation = draw.uniform(-0.9, 0.2)
    index = correlation * warmth + (1 - correlation**2) ** 0.5 * draw.field(draw.uniform(-3, -1.4))
    beta = draw.uniform(1.4, 1.7) + variety.beta * draw.log_uniform(0.008, 0.08) * index
    if draw.chance(0.25):
        beta += variety.beta * draw.log_uniform(0.015, 0.35) * draw.field(draw.uniform(-1, 0))
    warmth *= variety.warmth
    kelvin = draw.uniform(17, 24) * np.exp(draw.log_uniform(0.02, 0.15) * warmth)
    law = modified_blackbody(ghz, DUST_PIVOT_GHZ, beta, kelvin)
    if draw.chance(0.35):  # A second, colder kind of grain flattens the law at low frequencies.
        cold = draw.uniform(0.05, 0.5) * np.exp(variety.beta * draw.log_uniform(0.01, 0.2) * draw.field(-2.5))
        cold_law = modified_blackbody(ghz, DUST_PIVOT_GHZ, beta - draw.uniform(-0.1, 0.3), kelvin / 2)
        law = (1 - cold) * law + cold * cold_law
    if draw.chance(0.25):  # As in grain models, the polarized fraction drifts with frequency, and with the heating.
        draw.traits.add("grains")
        drift = draw.uniform(-0.08, 0.08) * (1 + draw.uniform(0, 0.15) * warmth)
        step = np.tanh(np.log(np.append(ghz, DUST_PIVOT_GHZ) / draw.uniform(80, 400)) / draw.uniform(0.8, 2))
        law = law * (1 + drift * (step[:-1] - step[-1]).astype(np.float32)[:, None, None])
    return law


def _synchrotron(draw: _Draws, ghz: Array, shape: Array, variety: float) -> Array:
    """A power law whose index varies, may steepen away from the disc, and may curve or turn the angle."""
    height = np.abs(np.cos(draw.grid.colatitude)).astype(np.float32) - 0.5
    index = draw.field(draw.uniform(-3.6, -2.3), fwhm_arcmin=draw.uniform(0, 600))
    beta = draw.uniform(-3.2, -2.8) + variety * draw.log_uniform(0.02, 0.15) * index
    if draw.chance(0.3):
        beta -= variety * draw.uniform(0, 0.4) * height
    curvature = draw.uniform(-0.08, 0.02) if draw.chance(0.5) else 0.0
    law = power_law(ghz, _SYNCHROTRON_PIVOT_GHZ, beta, curvature)
    if draw.chance(0.25):
        turn = variety * draw.log_uniform(0.005, 0.05) * draw.field(-2.5)
        law = law * (1 + 1j * turn * np.log(ghz / _SYNCHROTRON_PIVOT_GHZ))
    return np.asarray(shape * law)


def _spinning_dust(draw: _Draws, ghz: Array, dust: Array) -> Array:
    """Follows the thermal dust loosely, and is polarized by up to a few percent."""
    amplitude = draw.log_uniform(0.05, 1) * np.exp(draw.uniform(0.2, 0.7) * draw.field(-2.2))
    peak_ghz = draw.uniform(19, 32) * np.exp(0.1 * draw.field(-2.5))
    return np.asarray(dust * amplitude * spinning_dust(ghz, peak_ghz, draw.uniform(0.35, 0.6)))
