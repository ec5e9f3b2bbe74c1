"""Statistics of a 12' sky, given as the coefficients of I, or of I, E and B. `fields` is "I", "QU" or "IQU"."""

import numpy as np

from polarsky.dust.patch import FlatPatch
from polarsky.sphere.harmonics import (
    Array,
    Grid,
    analyze,
    fade,
    gauss_grid,
    gaussian_beam,
    resize,
    scale,
    spectrum,
    synthesize,
)
from polarsky.sphere.masks import MASK_GRID, faintest_skies
from polarsky.sphere.minkowski import functionals_on_sphere
from polarsky.sphere.tiles import Tile

LMAX = 2000
SKY_FRACTIONS = (0.4, 0.6, 0.8)
SPECTRUM_EDGES = np.geomspace(25, 1200, 19).round().astype(int)
PATCH_EDGES = np.linspace(150, 1050, 13)
BAND_PASS = (150, 500)
THRESHOLDS = np.linspace(-4, 4, 25)
_TO_COARSE = gaussian_beam(np.sqrt(80**2 - 12**2), LMAX)


def relative_patches(modes: Array, fields: str, tiles: list[Tile]) -> dict[str, Array]:
    """I over its 80' blur, and what that blur takes from Q and U over the same."""
    grid = gauss_grid(3072)
    envelope = _envelope(modes, grid)
    patches = {}
    if "I" in fields:
        ratio = synthesize(modes[0], grid) / envelope
        patches["I"] = np.array([tile.cut(ratio, grid) for tile in tiles])
    if "Q" in fields:
        qu = synthesize(scale(modes[1:], 1 - _TO_COARSE), grid, spin=2) / envelope
        patches["Q"], patches["U"] = np.array([tile.cut_polarization(qu, grid) for tile in tiles]).swapaxes(0, 1)
    return patches


def band_passed_functionals(modes: Array, fields: str, mask: Array) -> dict[str, Array]:
    """Of each field within BAND_PASS, over the 80' intensity and scaled to unit variance on the mask."""
    low, high = BAND_PASS
    grid, window = gauss_grid(1024), (1 - fade(0.7 * low, 1.3 * low, high)) * fade(0.6 * high, high, high)
    band = scale(resize(modes, high), window)
    maps = [synthesize(band[0], grid)] if "I" in fields else []
    maps.extend(synthesize(band[1:], grid, spin=2) if "Q" in fields else ())
    weights, envelope, curves = _redrawn(mask, grid), _envelope(modes, grid), {}
    for field, sky in zip(fields, maps, strict=True):
        sky /= envelope
        sky -= np.average(sky, weights=weights * grid.area)
        deviation = np.sqrt(np.average(sky**2, weights=weights * grid.area))
        curves[field] = functionals_on_sphere(sky, grid, 3 * high // 2, THRESHOLDS * deviation, weights)
    return curves


def spectra_by_sky_fraction(modes: Array) -> Array:
    """(fraction, [TT, EE, BB, TE], band): pseudo-D_l on the faintest parts of the sky, with the beam divided out."""
    lmax = int(SPECTRUM_EDGES[-1])
    grid, ell, rows = gauss_grid(1536), np.arange(lmax + 1), []
    kept = resize(modes, 1500)
    intensity, qu, brightness = (
        synthesize(kept[0], grid),
        synthesize(kept[1:], grid, spin=2),
        _envelope(modes, MASK_GRID),
    )
    for faintest in faintest_skies(brightness, SKY_FRACTIONS):
        mask = _redrawn(faintest, grid)
        t, (e, b) = analyze(intensity * mask, grid, lmax), analyze(qu * mask, grid, lmax, spin=2)
        powers = spectrum(np.array([t, e, b, t]), np.array([t, e, b, e])) / np.average(mask**2, weights=grid.area)
        powers *= ell * (ell + 1) / (2 * np.pi) / gaussian_beam(12, lmax) ** 2
        rows.append(np.add.reduceat(powers, SPECTRUM_EDGES, axis=1)[:, :-1] / np.diff(SPECTRUM_EDGES))
    return np.array(rows)


def patch_band_powers(patch: FlatPatch) -> Array:
    """EE + BB between PATCH_EDGES, up to a factor."""
    size = patch.tile.shape[0]
    modes = np.fft.fft2((patch.fields["Q"] + 1j * patch.fields["U"]) * np.outer(*[np.hanning(size)] * 2))
    waves = 2 * np.pi * np.fft.fftfreq(size, patch.tile.pixel)
    return np.histogram(np.hypot(waves, waves[:, None]), PATCH_EDGES, weights=np.abs(modes) ** 2)[0]


def _envelope(modes: Array, grid: Grid) -> Array:
    sky = synthesize(resize(scale(modes[0], _TO_COARSE), 500), grid)
    return np.maximum(sky, 0.01 * np.median(sky))


def _redrawn(mask: Array, grid: Grid) -> Array:
    alm = scale(analyze(mask, MASK_GRID, 128), fade(40, 128, 128)).astype(np.complex64)
    return np.clip(1.02 * synthesize(alm, grid) - 0.01, 0, 1)
