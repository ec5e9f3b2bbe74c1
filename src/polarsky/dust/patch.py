"""A flat patch of sharp dust, without the cost of the rest of the sky."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from astropy.io import fits
from scipy import fft

from polarsky.dust.canvases import Square
from polarsky.dust.cascade import Growth, grow_small_scales
from polarsky.dust.octaves import octave_pixel
from polarsky.dust.physical import make_physical
from polarsky.files import staged
from polarsky.sphere.harmonics import Array, gauss_grid, gaussian_beam, scale, synthesize
from polarsky.sphere.tiles import Tile

# In a first canvas's pixels: a rim where it is faded to make it periodic, and a gap between that and what is kept.
_RIM, _GAP, _LATER_GAP = 4, 4, 12
# After this many octaves, the canvas is cropped.
_FIRST_RUN = 4
_AXES = {"galactic": ("GLON", "GLAT"), "equatorial": ("RA--", "DEC-"), "ecliptic": ("ELON", "ELAT")}


@dataclass(frozen=True)
class FlatPatch:
    """Stereographic images whose rows run south and columns east. Q and U are about those axes, as in COSMO."""

    fields: dict[str, Array]
    tile: Tile
    fwhm_arcmin: float
    unit: str | None
    frame: str | None

    def write(
        self, path: str | Path, overwrite: bool = False, cards: Mapping[str, tuple[object, str]] | None = None
    ) -> None:
        """A FITS file with an image for each field."""
        longitude, latitude = _AXES.get(self.frame or "", ("XLON", "XLAT"))
        pixel, centre = np.degrees(self.tile.pixel), (self.tile.shape[0] + 1) / 2
        axes = (
            (longitude, np.degrees(self.tile.longitude), pixel),
            (latitude, 90 - np.degrees(self.tile.colatitude), -pixel),
        )
        header = fits.Header(
            {"FWHM": self.fwhm_arcmin, "POLCCONV": "COSMO", "BUNIT": self.unit or "", "LONPOLE": 180.0}
        )
        header.update(cards or {})
        for n, (name, value, step) in enumerate(axes, 1):
            header.update({f"CTYPE{n}": f"{name}-STG", f"CRVAL{n}": value, f"CDELT{n}": step, f"CRPIX{n}": centre})
        images = [fits.ImageHDU(image, header, f"{name}_STOKES") for name, image in self.fields.items()]
        with staged(Path(path).parent, overwrite) as scratch:
            fits.HDUList([fits.PrimaryHDU(), *images]).writeto(scratch / Path(path).name)


class PatchGrower:
    """Draws the coarse sky once, for any number of patches."""

    def __init__(self, growth: Growth) -> None:
        self._growth, coarse = growth, growth.coarse
        self._grid = grid = gauss_grid(3 * int(coarse.top))
        self._log_intensity, self._log_amplitude = synthesize(
            np.array([coarse.log_intensity, coarse.log_amplitude]), grid
        )
        beam = gaussian_beam(growth.fwhm_arcmin, int(coarse.top))
        self._qu = synthesize(scale(coarse.polarization, beam), grid, spin=2)

    def grow(self, colatitude: float, longitude: float, side: float, seed: int) -> FlatPatch:
        """Angles are in radians."""
        growth, coarse, grid = self._growth, self._growth.coarse, self._grid
        stages = _stages(side, coarse.top, growth.count)
        # A pixel of the first canvas, and so of every later one, lies on the patch's centre.
        size, centre = stages[0][0].size, stages[0][0].size // 2
        view = Tile(colatitude, longitude, octave_pixel(coarse.top), (2 * centre + 1,) * 2)
        logs, qu = [view.cut(self._log_intensity, grid)] * 3, np.zeros((2, size, size), np.float32)
        for first, octaves in stages:
            start, known, shown, *coarser_qu = (_central_modes(image, first) for image in (*logs, *qu))
            small = grow_small_scales(growth, first, start, known, shown, octaves, seed)
            last = Square(first.top * 2 ** len(octaves), first.size * 2 ** len(octaves))
            beam = gaussian_beam(growth.fwhm_arcmin, growth.lmax)
            qu = last.draw_polarization(last.scale(small.e, beam), last.scale(small.b, beam))
            qu += [last.draw(modes) for modes in coarser_qu]
            logs = [last.draw(start), small.log_filaments, small.log_intensity]

        half, centre = round(side / octave_pixel(last.top) / 2), last.size // 2
        tile = Tile(colatitude, longitude, octave_pixel(last.top), (2 * half + 1,) * 2)
        kept = slice(centre - half, centre + half + 1)
        qu = qu[:, kept, kept] * np.exp(tile.cut(self._log_amplitude, grid)) + tile.cut_polarization(self._qu, grid)
        fields = {"Q": qu[0], "U": qu[1]}
        if "I" in coarse.source.fields:
            intensity = last.draw(last.scale(last.analyze(np.exp(small.log_intensity), growth.lmax), beam))
            fields = {"I": intensity[kept, kept].copy(), **fields}
            make_physical(fields, tile.cut(self._log_intensity, grid))
        scaled = {name: coarse.level * image for name, image in fields.items()}
        return FlatPatch(scaled, tile, growth.fwhm_arcmin, coarse.source.unit, coarse.source.frame)


def largest_canvas(side: float, top: float, count: int) -> int:
    """The most pixels that a patch is grown on."""
    return max(first.size * 2 ** len(octaves) for first, octaves in _stages(side, top, count)) ** 2


def _stages(side: float, top: float, count: int) -> list[tuple[Square, range]]:
    """The canvas that each run of octaves starts on. The input's margins would be a waste for the finest ones."""
    stages = []
    for octaves, gap in ((range(count)[:_FIRST_RUN], _GAP), (range(count)[_FIRST_RUN:], _LATER_GAP)):
        if octaves:
            first_top = top * 2 ** octaves[0]
            half = int(np.ceil(side / octave_pixel(first_top) / 2)) + _RIM + gap
            stages.append((Square(first_top, 2 * fft.next_fast_len(half, real=True)), octaves))
    return stages


def _central_modes(image: Array, canvas: Square) -> Array:
    first = len(image) // 2 - canvas.size // 2
    return canvas.analyze(_faded_to_its_mean(image[first:, first:][: canvas.size, : canvas.size]), int(canvas.top))


def _faded_to_its_mean(image: Array) -> Array:
    inside = np.minimum(np.arange(len(image)), np.arange(len(image))[::-1]) + 0.5
    ramp = np.sin(np.pi / 2 * np.minimum(inside / _RIM, 1), dtype=np.float32) ** 2
    return image.mean() + (image - image.mean()) * np.outer(ramp, ramp)
