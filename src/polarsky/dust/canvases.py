"""Where dust is grown: the whole sphere, or a periodic square. Each canvas holds one octave's resolution."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol, Self

import numpy as np
import torch
from scipy import fft
from tqdm import tqdm

from polarsky.dust.generator import MARGIN, OctaveGenerator
from polarsky.dust.images import refined
from polarsky.dust.octaves import octave_number, octave_pixel
from polarsky.dust.threads import on_threads
from polarsky.sphere import harmonics
from polarsky.sphere.harmonics import Array, Grid
from polarsky.sphere.tiles import Panel, mosaic

# A panel is small enough to be flat, and to stay in the processor's cache.
_PANEL_RADIANS, _PANEL_PIXELS = np.radians(22), 300
_OVERLAP_PIXELS = 4
# Coarser octaves are too quick for a progress bar.
_SLOW_TOP = 400


class Canvas(Protocol):
    """Scalar maps in single precision, and their modes. Modes may stop at any lmax up to the canvas's `top`."""

    @property
    def top(self) -> float: ...
    def finer(self) -> Self: ...
    def draw(self, modes: Array) -> Array: ...
    def analyze(self, image: Array, lmax: int) -> Array: ...
    def draw_polarization(self, e: Array, b: Array) -> Array: ...
    def analyze_polarization(self, qu: Array, lmax: int) -> Array: ...
    def resize(self, modes: Array, lmax: int) -> Array: ...
    def scale(self, modes: Array, window: Array) -> Array: ...
    def spectrum(self, modes: Array) -> Array: ...
    def random(self, power: Array, rng: np.random.Generator) -> Array: ...

    def grow(self, generator: OctaveGenerator, known: Array, rng: np.random.Generator) -> Array:
        """The octave that ends at `top`, from the log intensity below it."""


@dataclass(frozen=True)
class Sphere:
    top: float

    resize = staticmethod(harmonics.resize)
    scale = staticmethod(harmonics.scale)
    spectrum = staticmethod(harmonics.spectrum)

    @cached_property
    def grid(self) -> Grid:
        return harmonics.gauss_grid(fft.next_fast_len(int(self.top) + 1, real=True))

    def finer(self) -> Self:
        return replace(self, top=2 * self.top)

    def draw(self, modes: Array) -> Array:
        return harmonics.synthesize(modes, self.grid)

    def analyze(self, image: Array, lmax: int) -> Array:
        return harmonics.analyze(image, self.grid, lmax)

    def draw_polarization(self, e: Array, b: Array) -> Array:
        return harmonics.synthesize(np.array([e, b]), self.grid, spin=2)

    def analyze_polarization(self, qu: Array, lmax: int) -> Array:
        return harmonics.analyze(qu, self.grid, lmax, spin=2)

    def random(self, power: Array, rng: np.random.Generator) -> Array:
        return harmonics.random_alm(power, rng).astype(np.complex64)

    def grow(self, generator: OctaveGenerator, known: Array, rng: np.random.Generator) -> Array:
        """Every octave has a mosaic of its own, so no edge of a panel stays in one place."""
        pixel = octave_pixel(self.top)
        panels = mosaic(min(_PANEL_RADIANS, _PANEL_PIXELS * pixel), _OVERLAP_PIXELS * pixel, rng)

        def grow_panel(panel: Panel, rng: np.random.Generator) -> tuple[tuple[slice, Array], Array]:
            tile = panel.tile(pixel, MARGIN)
            coarse = replace(tile, pixel=2 * pixel, shape=(tile.shape[0] // 2, tile.shape[1] // 2))
            image = refined(torch.from_numpy(coarse.cut(known, self.grid)))
            predicted, random = _grow_image(generator, image, self.top, rng)
            # Neighbours agree on the predicted part, so its weights must sum to one: it is faded twice.
            return panel.project(predicted * panel.fade(*tile.angles()).astype(np.float32) + random, tile, self.grid)

        octave, pieces = np.zeros_like(known), on_threads(grow_panel, panels, rng.spawn(len(panels)))
        for where, piece in tqdm(
            pieces, f"dust to l = {self.top:.0f}", len(panels), unit="panel", delay=2, disable=self.top < _SLOW_TOP
        ):
            octave[where] += piece
        return octave


@dataclass(frozen=True)
class Square:
    """Modes are those of a full FFT, cut to the smallest odd square that holds their lmax."""

    top: float
    size: int

    @property
    def _step(self) -> float:
        """The multipole of the longest wave."""
        return 2 * np.pi / (self.size * octave_pixel(self.top))

    def finer(self) -> Self:
        return replace(self, top=2 * self.top, size=2 * self.size)

    def draw(self, modes: Array) -> Array:
        return self._image(modes).real.copy()

    def draw_polarization(self, e: Array, b: Array) -> Array:
        """Q and U about the rows' direction, in the COSMO convention."""
        image = self._image((e + 1j * b) * _doubled_angles(len(e)))
        return np.array([image.real, image.imag])

    def analyze_polarization(self, qu: Array, lmax: int) -> Array:
        q, u = (self.analyze(image, lmax) for image in qu)
        turn = _doubled_angles(len(q))
        return np.array([q * turn.real + u * turn.imag, u * turn.real - q * turn.imag])

    def analyze(self, image: Array, lmax: int) -> Array:
        orders = self._orders(lmax)
        return fft.fft2(image, norm="forward")[np.ix_(orders, orders)]

    def resize(self, modes: Array, lmax: int) -> Array:
        count = len(self._orders(lmax))
        shared = np.ix_(*[_fft_orders(min(count, len(modes)))] * 2)
        resized = np.zeros((count, count), modes.dtype)
        resized[shared] = modes[shared]
        return resized

    def scale(self, modes: Array, window: Array) -> Array:
        # The window is even, so a quarter of the modes give it all.
        orders, folded = np.arange(len(modes) // 2 + 1), np.abs(_fft_orders(len(modes)))
        quarter = np.interp(self._step * np.hypot(orders, orders[:, None]), range(len(window)), window, right=0)
        return modes * quarter.astype(np.float32)[folded][:, folded]

    def spectrum(self, modes: Array) -> Array:
        """By l, to a step beyond the last full ring of modes."""
        rings = np.rint(np.abs(_waves(len(modes)))).astype(int).ravel()
        power = np.bincount(rings, np.abs(modes.ravel()) ** 2) / np.bincount(rings) * (2 * np.pi / self._step) ** 2
        return np.interp(np.arange((len(modes) // 2 + 1) * self._step) / self._step, range(len(power)), power)

    def random(self, power: Array, rng: np.random.Generator) -> Array:
        count = len(self._orders(len(power) - 1))
        white = fft.fft2(rng.standard_normal((count, count), np.float32), norm="ortho")
        return self.scale(white, np.sqrt(power) * self._step / (2 * np.pi))

    def grow(self, generator: OctaveGenerator, known: Array, rng: np.random.Generator) -> Array:
        return np.add(*_grow_image(generator, torch.from_numpy(known), self.top, rng))

    def _orders(self, lmax: int) -> Array:
        return _fft_orders(2 * int(lmax / self._step) + 1)

    def _image(self, modes: Array) -> Array:
        padded = np.zeros((self.size, self.size), np.complex64)
        padded[np.ix_(*[_fft_orders(len(modes))] * 2)] = modes
        return fft.ifft2(padded, norm="forward")


def _fft_orders(count: int) -> Array:
    return np.rint(fft.fftfreq(count) * count).astype(int)


def _waves(count: int) -> Array:
    return _fft_orders(count)[:, None] + 1j * _fft_orders(count)


def _doubled_angles(count: int) -> Array:
    squares = _waves(count).astype(np.complex64) ** 2
    squares[0, 0] = 1
    return squares / np.abs(squares)


@torch.no_grad()
def _grow_image(generator: OctaveGenerator, known: torch.Tensor, top: float, rng: np.random.Generator) -> list[Array]:
    """The noise is drawn by NumPy, so that a seed is one sky on every device."""
    device = next(generator.parameters()).device
    noise = torch.from_numpy(rng.standard_normal((1, 2, *known.shape), np.float32))
    return [part[0].cpu().numpy() for part in generator(known[None].to(device), noise.to(device), octave_number(top))]
