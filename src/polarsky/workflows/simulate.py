"""Simulate an instrument's view of the CMB and the Galaxy."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from polarsky.errors import InputError
from polarsky.files import check_space, check_writable, staged
from polarsky.seeds import stream
from polarsky.sky.cmb import cmb_power
from polarsky.sky.depths import Hits, as_hits, patch_hits, relative_variances
from polarsky.sky.dust_template import dust_template, uniform_dust
from polarsky.sky.galaxy import random_galaxy
from polarsky.sky.instrument import Instrument
from polarsky.sky.instrument_files import load_instrument
from polarsky.sky.observing import LARGEST_SPLIT_COUNT, observe
from polarsky.sky.pysm import pysm_dust_laws, pysm_galaxy
from polarsky.sphere.fits import write_map
from polarsky.sphere.harmonics import Array, healpix_grid, lmax_of, random_alm, synthesize_bqu
from polarsky.sphere.maps import SkyMap
from polarsky.threads import serial_blas
from polarsky.workflows.batch import Batch, check_count
from polarsky.workflows.runner import Workers

SKY_LMAX, DEFAULT_NSIDE = {64: 191, 128: 191, 256: 575, 512: 767}, 128
TRUTH_FILE, HITS_FILE = Path("truth", "cmb.fits"), Path("truth", "hits.fits")
_OTHER_FILES = "band_*GHz*.fits", "split_*/band_*GHz*.fits", str(HITS_FILE)


@dataclass(frozen=True)
class Simulation:
    maps: list[SkyMap]
    """One for each band."""
    cmb: Array
    """The true E and B, as (2, alm) in uK_CMB."""
    settings: dict[str, float | int | str]
    splits: list[list[SkyMap]] = field(default_factory=list)
    """If any were asked for. `maps` is their mean."""
    hits: SkyMap | None = None

    def write(self, folder: str | Path, overwrite: bool = False) -> None:
        """One file for each band. All else has folders of its own, so that *.fits is what `clean` takes."""
        sets = {Path(): self.maps} | {Path(f"split_{number}"): maps for number, maps in enumerate(self.splits, 1)}
        files = {place / f"{band.name}.fits": band for place, maps in sets.items() for band in maps}
        files |= {HITS_FILE: self.hits} if self.hits else {}
        for pattern in _OTHER_FILES:
            for other in sorted(path for path in Path(folder).glob(pattern) if path.relative_to(folder) not in files):
                raise InputError(
                    f"{other}: belongs to another sky, and would be mixed with this one; choose another output"
                )
        cards = {key.upper(): (value, "") for key, value in self.settings.items()}
        truth = SkyMap(synthesize_bqu(self.cmb, healpix_grid(self.maps[0].nside)), "uK_CMB", "galactic", fwhm_arcmin=0)
        with staged(Path(folder), overwrite) as scratch:
            for place in (*sets, TRUTH_FILE.parent):
                (scratch / place).mkdir(exist_ok=True)
            for path, sky_map in files.items():
                write_map(scratch / path, sky_map, cards)
            write_map(scratch / TRUTH_FILE, truth, cards | {"LMAX": (lmax_of(self.cmb), "no beam and no pixel window")})


@dataclass(frozen=True, eq=False)
class Simulator:
    """All that the skies of one experiment share, so that each costs only its own draws."""

    instrument: Instrument
    presets: tuple[str, ...]
    nside: int
    splits: int
    common_fwhm_arcmin: float | None
    hits: SkyMap | None
    variances: list[SkyMap | None]
    dust_eb: Array | None
    galaxy: Array | None
    """(band, 2, alm), unless every sky draws its own."""

    @property
    def largest_lmax(self) -> int:
        """That these skies can be cleaned to."""
        return min(2 * self.nside, 9 * SKY_LMAX[self.nside] // 10)

    def __call__(self, r: float, a_lens: float, seed: int, index: int) -> Simulation:
        lmax, instrument, galaxy = SKY_LMAX[self.nside], self.instrument, self.galaxy
        cmb = random_alm(cmb_power(r, a_lens, lmax), stream(seed, "cmb", index))
        with serial_blas():
            if galaxy is None:
                sampled = random_galaxy(instrument.sampled_ghz, lmax, stream(seed, "galaxy", index), self.dust_eb)
                galaxy = instrument.through_passbands(sampled.alms)
            rng = stream(seed, "noise", index)
            splits = observe(
                cmb + galaxy, instrument, self.nside, rng, self.variances, self.splits, self.common_fwhm_arcmin
            )
        settings: dict[str, Any] = {
            "r": r,
            "a_lens": a_lens,
            "models": ",".join(self.presets),
            "seed": seed,
            "index": index,
        }
        if len(splits) == 1:
            return Simulation(splits[0], cmb, settings, hits=self.hits)
        means = [
            replace(maps[0], fields={name: np.mean([split[name] for split in maps], axis=0) for name in "QU"})
            for maps in zip(*splits, strict=True)
        ]
        return Simulation(means, cmb, settings, splits, self.hits)


def simulator(
    instrument: str | Path | Instrument,
    foregrounds: str | Sequence[str] = "galaxy",
    nside: int = DEFAULT_NSIDE,
    dust: SkyMap | str | Path | None = None,
    *,
    hits: Hits | None = None,
    patch: float | None = None,
    splits: int = 1,
    common_fwhm_arcmin: float | None = None,
) -> Simulator:
    """The arguments are those of `simulate`."""
    instrument = load_instrument(instrument)
    if nside not in SKY_LMAX:
        raise InputError(f"Nside is {nside}; give one of {', '.join(map(str, SKY_LMAX))}")
    if not 1 <= splits <= LARGEST_SPLIT_COUNT:
        raise InputError(f"{splits} splits were asked for; give from 2 to {LARGEST_SPLIT_COUNT}")
    if hits is not None and patch is not None:
        raise InputError("both hits and a patch were given; drop one of them")
    hit_map = patch_hits(patch) if patch is not None else None if hits is None else as_hits(hits)
    variances = relative_variances(instrument.bands, hit_map)
    names = foregrounds.split(",") if isinstance(foregrounds, str) else foregrounds
    presets, lmax = tuple(name.strip().lower() for name in names), SKY_LMAX[nside]
    dust_eb = None if dust is None else dust_template(dust, lmax)
    galaxy = None if presets == ("galaxy",) else instrument.through_passbands(_pysm(presets, instrument, lmax, dust_eb))
    return Simulator(instrument, presets, nside, splits, common_fwhm_arcmin, hit_map, variances, dust_eb, galaxy)


def simulate(
    instrument: str | Path | Instrument,
    r: float = 0.0,
    a_lens: float = 1.0,
    foregrounds: str | Sequence[str] = "galaxy",
    seed: int = 0,
    index: int = 0,
    nside: int = DEFAULT_NSIDE,
    dust: SkyMap | str | Path | None = None,
    *,
    hits: Hits | None = None,
    patch: float | None = None,
    splits: int = 1,
    common_fwhm_arcmin: float | None = None,
) -> Simulation:
    """The `index`-th sky of this seed. `foregrounds` is "galaxy", a new random one for every sky, or PySM presets.

    `dust` is a Q/U map to use as the thermal dust, under the laws of the Galaxy or of the dust preset, or else under
    one uniform law. `hits` makes the depth uneven and leaves NaN where it is 0; `patch` does so for a built-in field
    on that share of the sky. `common_fwhm_arcmin` smooths every map, noise and all, to one beam.
    """
    cmb_power(r, a_lens, 2)
    options: dict[str, Any] = {"hits": hits, "patch": patch, "splits": splits, "common_fwhm_arcmin": common_fwhm_arcmin}
    return simulator(instrument, foregrounds, nside, dust, **options)(r, a_lens, seed, index)


def simulate_files(
    folder: Path,
    instrument: str | Path | Instrument,
    count: int,
    overwrite: bool,
    workers: Workers,
    r: float = 0.0,
    a_lens: float = 1.0,
    seed: int = 0,
    **options: Any,
) -> None:
    """Write one sky into `folder`, or those that are missing of its sky_0000, sky_0001 and so on.

    `options` go to `simulator`.
    """
    instrument = load_instrument(instrument)
    cmb_power(r, a_lens, 2)
    check_count(count)
    if count == 1:
        check_writable([folder / TRUTH_FILE, *(folder / f"{band.label}.fits" for band in instrument.bands)], overwrite)
    make = simulator(instrument, **options)
    write, sets = partial(_write_sky, make, r, a_lens, seed, overwrite), 1 + make.splits * (make.splits > 1)
    tasks = {f"sky_{index:04d}": index for index in range(count)}
    missing = sum(not (folder / name).exists() for name in tasks)
    check_space(folder, missing * 48 * make.nside**2 * (3 + 2 * sets * len(instrument.bands)))
    if count == 1:
        write(0, folder)
    else:
        settings = {"instrument": instrument, "r": r, "a_lens": a_lens, "seed": seed, **options}
        places = ["", *(f"split_{number}/" for number in range(1, sets))]
        files = [TRUTH_FILE, HITS_FILE, *(f"{place}{band.label}.fits" for place in places for band in instrument.bands)]
        Batch(folder, "simulate", settings, tuple(map(str, files))).complete(write, tasks, overwrite, workers)


def _pysm(presets: tuple[str, ...], instrument: Instrument, lmax: int, dust_eb: Array | None) -> Array:
    ghz = tuple(instrument.sampled_ghz)
    if dust_eb is None:
        return pysm_galaxy(presets, ghz, lmax)
    of_dust = tuple(preset for preset in presets if re.fullmatch(r"d\d+", preset))
    others = tuple(preset for preset in presets if preset not in of_dust)
    dust = pysm_dust_laws(of_dust, ghz, dust_eb) if of_dust else uniform_dust(dust_eb, instrument.sampled_ghz)
    return dust + pysm_galaxy(others, ghz, lmax) if others else dust


def _write_sky(make: Simulator, r: float, a_lens: float, seed: int, overwrite: bool, index: int, folder: Path) -> None:
    make(r, a_lens, seed, index).write(folder, overwrite)
