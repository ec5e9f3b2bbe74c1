"""The second job: seeded, non-Gaussian dust at a fine beam, from a blurred map."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import psutil

from polarsky.choices import DUST_METHODS
from polarsky.dust.cascade import Growth, octave_count
from polarsky.dust.coarse import check_coarse, read_coarse
from polarsky.dust.forse.full_sky import BEAMS, grow_polarization
from polarsky.dust.forse.model import load_forse
from polarsky.dust.full_sky import grow_full_sky
from polarsky.dust.model import load_dust_model
from polarsky.dust.octaves import trusted_top
from polarsky.dust.patch import FlatPatch, PatchGrower, largest_canvas
from polarsky.dust.spectra import DustSpectra
from polarsky.errors import InputError
from polarsky.learning.devices import check_device, full_precision
from polarsky.seeds import stream
from polarsky.sphere.fits import LARGEST_NSIDE
from polarsky.sphere.maps import SkyMap
from polarsky.threads import thread_count
from polarsky.workflows.dust_sources import coarse_source

FINEST_FWHM, LARGEST_PATCH_DEGREES = 3.0, 30.0
# Peak bytes for each pixel of the last octave while it is grown, and of the result while it is drawn.
_CANVAS_BYTES, _RESULT_BYTES, _FIXED_BYTES = {"filaments": 36, "gaussian": 52, "forse": 28}, 30, 1.1e9
_PATCH_BYTES, _FORSE_THREAD_BYTES = 450, 7e9


@full_precision()
def grow_dust(
    source: SkyMap | str | Path,
    fwhm_arcmin: float,
    seed: int = 0,
    nside: int | None = None,
    method: str = "filaments",
    *,
    input_fwhm_arcmin: float | None = None,
    spectra: DustSpectra = DustSpectra(),  # noqa: B008
    weights: str | Path | None = None,
    deterministic: bool = False,
    device: str = "cpu",
) -> SkyMap:
    """A full sky in the input's unit and frame, with a Gaussian beam and no pixel window.

    `source` is a map or a FITS file of I/Q/U or Q/U, "galaxy" for the built-in one, or a PySM preset such as "d1".
    The method "forse" makes Q and U only, and `deterministic` picks its models that take no noise.
    The networks run on the PyTorch `device`, and all else on the CPU.
    """
    nside = output_nside(fwhm_arcmin, nside)
    check_device(device)
    sky = coarse_source(source, input_fwhm_arcmin, seed)
    check_full_skies(sky, fwhm_arcmin, nside, method)
    if method == "forse":
        forse, noise_seed = load_forse(weights), None if deterministic else seed
        fields = grow_polarization(read_coarse(sky, spectra), fwhm_arcmin, nside, forse, noise_seed, device)
    elif deterministic:
        raise InputError(f"{method} has no deterministic model; give the method forse, or fix the seed")
    else:
        generator = load_dust_model(weights).generator(device)
        fields = grow_full_sky(Growth(read_coarse(sky, spectra), fwhm_arcmin, method, generator), nside, seed)
    return replace(sky, fields=fields, nested=False, fwhm_arcmin=fwhm_arcmin, name=f"dust grown from {sky.name}")


@full_precision()
def grow_dust_patch(
    source: SkyMap | str | Path,
    fwhm_arcmin: float,
    longitude: float,
    latitude: float,
    side: float,
    seed: int = 0,
    method: str = "filaments",
    *,
    input_fwhm_arcmin: float | None = None,
    spectra: DustSpectra = DustSpectra(),  # noqa: B008
    weights: str | Path | None = None,
    device: str = "cpu",
) -> FlatPatch:
    """A square about a point, all in degrees. It is a draw of its own, and not a cut from this seed's full sky."""
    if not (np.isfinite(longitude) and abs(latitude) <= 90 and 0.5 <= side <= LARGEST_PATCH_DEGREES):
        raise InputError(
            f"the patch is at ({longitude:g}, {latitude:g}) with a side of {side:g}; "
            f"give a latitude from -90 to 90 and a side from 0.5 to {LARGEST_PATCH_DEGREES:g} degrees"
        )
    if method == "forse":
        raise InputError("forse makes only full skies; drop the patch, or use the default method")
    check_device(device)
    generator, sky = load_dust_model(weights).generator(device), coarse_source(source, input_fwhm_arcmin, seed)
    input_fwhm = _check_job(sky, fwhm_arcmin, method)
    pixels = largest_canvas(np.radians(side), trusted_top(input_fwhm), octave_count(input_fwhm, fwhm_arcmin))
    _check_memory(_PATCH_BYTES * pixels)
    grower = PatchGrower(Growth(read_coarse(sky, spectra), fwhm_arcmin, method, generator))
    # Without the place in it, one seed would give every patch the same texture.
    own_seed = int(stream(seed, f"patch at {longitude % 360:.4f} {latitude + 90:.4f}").integers(2**63))
    return grower.grow(np.radians(90 - latitude), np.radians(longitude % 360), np.radians(side), own_seed)


def output_nside(fwhm_arcmin: float, nside: int | None) -> int:
    """The one asked for if it can hold the beam, else one with about seven pixels to it."""
    _check_beam(fwhm_arcmin)
    if nside is None:
        return min(2 ** int(np.ceil(np.log2(24_576 / fwhm_arcmin))), LARGEST_NSIDE)
    if not (least := int(np.ceil(trusted_top(fwhm_arcmin) / 2))) <= nside <= LARGEST_NSIDE:
        raise InputError(f"Nside is {nside}; for a beam of {fwhm_arcmin:g} arcmin give from {least} to {LARGEST_NSIDE}")
    return nside


def check_full_skies(sky: SkyMap, fwhm_arcmin: float, nside: int | None, method: str, at_once: int = 1) -> None:
    input_fwhm, pixels = _check_job(sky, fwhm_arcmin, method), 12 * output_nside(fwhm_arcmin, nside) ** 2
    canvas_pixels = 2 * (trusted_top(input_fwhm) * 2 ** octave_count(input_fwhm, fwhm_arcmin)) ** 2
    growing = _CANVAS_BYTES[method] * canvas_pixels
    if method == "forse":
        if fwhm_arcmin not in BEAMS:
            raise InputError(f"the output beam is {fwhm_arcmin:g} arcmin; forse makes 12 or 3, and the default any")
        growing += (thread_count() if at_once == 1 else 1) * _FORSE_THREAD_BYTES / fwhm_arcmin**2
    _check_memory(max(growing, _RESULT_BYTES * pixels + 12 * canvas_pixels), at_once)


def _check_memory(size: float, at_once: int = 1) -> None:
    if (needed := at_once * (_FIXED_BYTES + size)) > (free := psutil.virtual_memory().available):
        raise InputError(
            f"this job needs {needed / 1e9:.1f} GB of memory and {free / 1e9:.1f} GB are free; "
            f"give {'fewer workers' if at_once > 1 else 'a wider beam, a lower Nside or a small patch'}"
        )


def _check_beam(fwhm_arcmin: float) -> None:
    if not FINEST_FWHM <= fwhm_arcmin < np.inf:
        raise InputError(f"the output beam is {fwhm_arcmin:g} arcmin; give {FINEST_FWHM:g} or more")


def _check_job(sky: SkyMap, fwhm_arcmin: float, method: str) -> float:
    """The input's beam, if the job is one that can be done."""
    if method not in DUST_METHODS:
        raise InputError(f"the method is {method!r}; give {', '.join(DUST_METHODS)}")
    _check_beam(fwhm_arcmin)
    if fwhm_arcmin >= (input_fwhm := check_coarse(sky)):
        raise InputError(
            f"{sky.name}: its beam of {input_fwhm:g} arcmin is no wider than the {fwhm_arcmin:g} asked for; "
            "give a finer output beam"
        )
    return input_fwhm
