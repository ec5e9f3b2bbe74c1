"""From the patches back to the sphere, with the ratio of E to B tuned."""

import numpy as np
from scipy import fft
from tqdm import tqdm

from polarsky.dust.coarse import CoarseDust
from polarsky.dust.forse.cascade import cut_large_scales
from polarsky.dust.forse.model import ForseModel
from polarsky.dust.forse.patches import sky_tiles, tapered_on_grid
from polarsky.dust.forse.scaling import b_mode_tuning
from polarsky.dust.octaves import trusted_top
from polarsky.dust.threads import on_threads
from polarsky.seeds import stream
from polarsky.sphere.harmonics import (
    Array,
    analyze,
    fade,
    gauss_grid,
    gaussian_beam,
    healpix_grid,
    resize,
    scale,
    synthesize,
)

BEAMS = (12, 3)


def forse_lmax(fwhm_arcmin: float) -> int:
    return int(2 * trusted_top(fwhm_arcmin))


def grow_polarization(
    coarse: CoarseDust, fwhm_arcmin: float, nside: int, model: ForseModel, seed: int | None, device: str
) -> dict[str, Array]:
    """Q and U in RING order and the input's unit."""
    modes = coarse.level * grow_modes(coarse, fwhm_arcmin, model, seed, device)
    return dict(zip("QU", synthesize(modes, healpix_grid(nside), spin=2), strict=True))


def grow_modes(
    coarse: CoarseDust, fwhm_arcmin: float, model: ForseModel, seed: int | None, device: str = "cpu"
) -> Array:
    """E and B through the beam, in units of `coarse.level`. No seed picks the deterministic models."""
    tiles, lmax = sky_tiles(), forse_lmax(fwhm_arcmin)
    large, grid = cut_large_scales(coarse, tiles), gauss_grid(fft.next_fast_len(lmax + 1, real=True))
    generators = {
        (beam, field): model.generator(seed is not None, beam, field, device) for beam in BEAMS for field in "QU"
    }

    def grow_patch(index: int) -> tuple[tuple[Array, Array], Array]:
        images = []
        for field, patch in large[index].items():
            rng = None if seed is None else stream(seed, f"forse {field}", index)
            small = patch.to_12(generators[12, field], rng)
            images.append(small if fwhm_arcmin == 12 else patch.to_3(small, generators[3, field], rng))
        return tapered_on_grid(np.array(images), tiles[index], grid)

    sums = np.zeros((3, *grid.shape), np.float32)
    for where, piece in tqdm(on_threads(grow_patch, range(len(tiles))), "forse", len(tiles), unit="patch", delay=2):
        sums[:, *where] += piece
    sums[:2] /= sums[2]
    tuning = np.sqrt([np.ones(lmax + 1), b_mode_tuning(np.arange(lmax + 1))]) * fade(0.85 * lmax, lmax, lmax)
    # The product spills some power into the large scales, which are the input's alone.
    tuning *= 1 - fade(0.55 * coarse.top, 0.7 * coarse.top, lmax)
    small = scale(analyze(sums[:2], grid, lmax, spin=2), tuning)
    return small + resize(scale(coarse.polarization, gaussian_beam(fwhm_arcmin, int(coarse.top))), lmax)
