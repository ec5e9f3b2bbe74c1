"""A flat patch of sharp dust, without the cost of the rest of the sky."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from astropy.io import fits
from scipy import fft

from polarsky.dust.canvases import Square
from polarsky.dust.cascade import grow_small_scales, octave_count
from polarsky.dust.coarse import CoarseDust
from polarsky.dust.model import DustModel
from polarsky.dust.octaves import octave_pixel
from polarsky.dust.physical import make_physical
from polarsky.files import staged
from polarsky.sphere.harmonics import Array, gauss_grid, gaussian_beam, scale, synthesize
from polarsky.sphere.tiles import Tile

# In the input's pixels: a rim where the patch is faded to make it periodic, and a gap between that and what is kept.
_RIM, _GAP = 4, 4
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

    def __init__(self, coarse: CoarseDust, fwhm_arcmin: float, method: str, model: DustModel) -> None:
        self._coarse, self._fwhm, self._method, self._model = coarse, fwhm_arcmin, method, model
        self._grid = grid = gauss_grid(3 * int(coarse.top))
        self._log_intensity, self._log_amplitude = synthesize(
            np.array([coarse.log_intensity, coarse.log_amplitude]), grid
        )
        self._qu = synthesize(scale(coarse.polarization, gaussian_beam(fwhm_arcmin, int(coarse.top))), grid, spin=2)

    def grow(self, colatitude: float, longitude: float, side: float, seed: int) -> FlatPatch:
        """Angles are in radians."""
        coarse, grid, pixel = self._coarse, self._grid, octave_pixel(self._coarse.top)
        size = canvas_size(side, coarse.top)
        first, count = Square(coarse.top, size), octave_count(coarse.fwhm_arcmin, self._fwhm)
        image = Tile(colatitude, longitude, pixel, (size, size)).cut(self._log_intensity, grid)
        start = first.analyze(_faded_to_its_mean(image), int(coarse.top))
        small = grow_small_scales(first, start, coarse, self._fwhm, self._method, self._model, seed)

        last, beam = Square(coarse.top * 2**count, size * 2**count), gaussian_beam(self._fwhm, small.lmax)
        half, centre = round(side / pixel * 2**count / 2), (size - 1) * 2**count // 2
        tile, kept = (
            Tile(colatitude, longitude, pixel / 2**count, (2 * half + 1,) * 2),
            slice(centre - half, centre + half + 1),
        )
        qu = last.draw_polarization(last.scale(small.e, beam), last.scale(small.b, beam))[:, kept, kept]
        qu = qu * np.exp(tile.cut(self._log_amplitude, grid)) + tile.cut_polarization(self._qu, grid)
        fields = {"Q": qu[0], "U": qu[1]}
        if "I" in coarse.source.fields:
            intensity = last.draw(last.scale(last.analyze(small.intensity, small.lmax), beam))
            fields = {"I": intensity[kept, kept].copy(), **fields}
            make_physical(fields, tile.cut(self._log_intensity, grid))
        scaled = {name: coarse.level * image for name, image in fields.items()}
        return FlatPatch(scaled, tile, self._fwhm, coarse.source.unit, coarse.source.frame)


def canvas_size(side: float, top: float) -> int:
    """How many of the input's pixels a patch is grown on, along each side."""
    return fft.next_fast_len(int(np.ceil(side / octave_pixel(top))) + 2 * (_RIM + _GAP), real=True)


def _faded_to_its_mean(image: Array) -> Array:
    inside = np.minimum(np.arange(len(image)), np.arange(len(image))[::-1]) + 0.5
    ramp = np.sin(np.pi / 2 * np.minimum(inside / _RIM, 1), dtype=np.float32) ** 2
    return image.mean() + (image - image.mean()) * np.outer(ramp, ramp)
