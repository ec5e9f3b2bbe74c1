"""Differentiable operations on batches of flat images, (batch, rows, columns). Sizes are in pixels."""

from collections.abc import Callable
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from polarsky.sphere.harmonics import Array


@lru_cache(maxsize=16)
def wavevectors(rows: int, columns: int) -> Array:
    """Across + i down, for each mode of a full FFT, with 1 at the Nyquist frequency."""
    return (2 * np.fft.fftfreq(columns) + 2j * np.fft.fftfreq(rows)[:, None]).astype(np.complex64)


def filtered(images: Tensor, window: Tensor) -> Tensor:
    """Apply a real, even window, given on the modes of a full FFT. The images are taken to be periodic."""
    return torch.fft.irfft2(torch.fft.rfft2(images) * window[..., : images.shape[-1] // 2 + 1], images.shape[-2:])


def blurred(images: Tensor, deviation: float) -> Tensor:
    """A Gaussian blur. It wraps around, which spoils only the edges."""
    return filtered(images, _gaussian(*images.shape[-2:], deviation).to(images.device))


def gradient(images: Tensor) -> Tensor:
    """Across + i down."""
    return torch.complex(*torch.gradient(images, dim=(-1, -2)))


def edge_mismatch(images: Tensor) -> Tensor:
    """The harmonic image that holds the jumps between opposite edges (Moisan 2011). The rest is periodic."""
    jumps = torch.zeros_like(images)
    for view, source in ((jumps, images), (jumps.mT, images.mT)):
        view[:, 0] += source[:, -1] - source[:, 0]
        view[:, -1] += source[:, 0] - source[:, -1]
    return filtered(jumps, _inverse_laplacian(*images.shape[-2:]).to(images.device))


def refined(images: Tensor, trim: int = 0) -> Tensor:
    """Halve the pixels of band-limited images, and drop `trim` of the new ones at each edge."""
    down, across = (_refinement(count, trim).to(images.device) for count in images.shape[-2:])
    return down @ images @ across.T


def coarsened(images: Tensor, factor: int, window: Callable[[Array], Array]) -> Tensor:
    """Enlarge the pixels of squares, through a window on the frequency over the new Nyquist frequency."""
    fine, coarse = images.shape[-1], images.shape[-1] // factor
    orders = np.arange(coarse)
    to_modes, to_pixels = _cosines(fine, coarse).T * np.where(orders, 2, 1)[:, None] / fine, _cosines(coarse, coarse)
    analysis, weights, synthesis = map(
        images.new_tensor, (to_modes, window(np.hypot(orders, orders[:, None]) / coarse), to_pixels)
    )
    return synthesis @ (weights * (analysis @ images @ analysis.T)) @ synthesis.T


def trimmed(images: Tensor, size: int) -> Tensor:
    """The central square."""
    start = (images.shape[-1] - size) // 2
    return images[..., start : start + size, start : start + size]


@lru_cache(maxsize=64)
def _gaussian(rows: int, columns: int, deviation: float) -> Tensor:
    return torch.from_numpy(np.exp(-0.5 * (np.pi * deviation * np.abs(wavevectors(rows, columns))) ** 2))


@lru_cache(maxsize=16)
def _inverse_laplacian(rows: int, columns: int) -> Tensor:
    waves = np.pi * wavevectors(rows, columns)
    laplacian = 2 * np.cos(waves.real) + 2 * np.cos(waves.imag) - 4
    laplacian[0, 0] = np.inf
    return torch.from_numpy(1 / laplacian)


def _cosines(pixels: int, orders: int) -> Array:
    return np.cos(np.pi * np.outer((np.arange(pixels) + 0.5) / pixels, np.arange(orders)))


@lru_cache(maxsize=64)
def _refinement(count: int, trim: int) -> Tensor:
    """Interpolation by a cosine series, which needs no periodic edge. Its fade keeps the edges from ringing."""
    orders = np.arange(count)
    coarse, fine = _cosines(count, count), _cosines(2 * count, count)
    fade = np.cos(np.pi / 2 * np.clip(4 * orders / count - 3, 0, 1)) ** 2 * np.where(orders, 2, 1) / count
    return torch.tensor((fine[trim : 2 * count - trim] * fade) @ coarse.T, dtype=torch.float32)
