"""Simulate an instrument's view of the CMB and the Galaxy."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from polarsky.errors import InputError
from polarsky.files import check_writable, staged
from polarsky.seeds import stream
from polarsky.sky.cmb import cmb_power
from polarsky.sky.dust_template import dust_template, uniform_dust
from polarsky.sky.galaxy import random_galaxy
from polarsky.sky.instrument import Instrument, load_instrument
from polarsky.sky.observing import observe
from polarsky.sky.pysm import pysm_galaxy
from polarsky.sphere.fits import write_map
from polarsky.sphere.harmonics import Array, healpix_grid, lmax_of, random_alm, synthesize
from polarsky.sphere.maps import SkyMap
from polarsky.workflows.runner import run_tasks

NSIDES, DEFAULT_NSIDE = (64, 128, 256, 512), 128
LARGEST_COUNT = 10_000
TRUTH_FILE = Path("truth", "cmb.fits")


@dataclass(frozen=True)
class Simulation:
    maps: list[SkyMap]
    """One for each band."""
    cmb: Array
    """The true E and B, as (2, alm) in uK_CMB."""
    settings: dict[str, float | int | str]

    def write(self, folder: str | Path, overwrite: bool = False) -> None:
        """One file for each band. The truth has a folder of its own, so that *.fits is what `clean` takes."""
        names = {f"{band.name}.fits" for band in self.maps}
        for other in sorted(path for path in Path(folder).glob("band_*GHz.fits") if path.name not in names):
            raise InputError(
                f"{other}: belongs to another sky, and would be mixed with this one; choose another output"
            )
        cards = {key.upper(): (value, "") for key, value in self.settings.items()}
        grid = healpix_grid(self.maps[0].nside)
        fields = dict(zip("BQU", [synthesize(self.cmb[1], grid), *synthesize(self.cmb, grid, spin=2)], strict=True))
        with staged(Path(folder), overwrite) as scratch:
            for band in self.maps:
                write_map(scratch / f"{band.name}.fits", band, cards)
            (scratch / TRUTH_FILE.parent).mkdir()
            cards["LMAX"] = lmax_of(self.cmb), "no beam and no pixel window"
            write_map(scratch / TRUTH_FILE, SkyMap(fields, "uK_CMB", "galactic", fwhm_arcmin=0), cards)


@dataclass(frozen=True)
class _Template:
    """A dust map that is already transformed, so that many skies need read it only once."""

    eb: Array


def simulate(
    instrument: str | Path | Instrument,
    r: float = 0.0,
    a_lens: float = 1.0,
    foregrounds: str | Sequence[str] = "galaxy",
    seed: int = 0,
    index: int = 0,
    nside: int = DEFAULT_NSIDE,
    dust: SkyMap | str | Path | _Template | None = None,
) -> Simulation:
    """The `index`-th sky of this seed. `foregrounds` is "galaxy", a new random one for every sky, or PySM presets.

    `dust` is a Q/U map to use as the thermal dust. The Galaxy scales it by laws
    that vary over the sky; beside PySM's presets it has one uniform law.
    """
    instrument = load_instrument(instrument)
    lmax = _lmax(nside)
    cmb = random_alm(cmb_power(r, a_lens, lmax), stream(seed, "cmb", index))
    names = foregrounds.split(",") if isinstance(foregrounds, str) else foregrounds
    presets = tuple(name.strip().lower() for name in names)
    if dust is not None and (theirs := [preset for preset in presets if re.fullmatch(r"d\d+", preset)]):
        raise InputError(f"both a dust map and PySM's dust {theirs[0]} were given; drop one of them")
    dust_eb = dust if dust is None or isinstance(dust, _Template) else _Template(dust_template(dust, lmax))
    if presets == ("galaxy",):
        galaxy = random_galaxy(
            instrument.frequencies_ghz, lmax, stream(seed, "galaxy", index), dust_eb.eb if dust_eb else None
        )
    else:
        galaxy = pysm_galaxy(presets, tuple(instrument.frequencies_ghz), lmax)
        if dust_eb is not None:
            galaxy = galaxy + uniform_dust(dust_eb.eb, instrument.frequencies_ghz)
    maps = observe(cmb + galaxy.astype(np.complex128), instrument, nside, stream(seed, "noise", index))
    return Simulation(maps, cmb, {"r": r, "a_lens": a_lens, "models": ",".join(presets), "seed": seed, "index": index})


def simulate_files(
    folder: Path, instrument: str | Path | Instrument, count: int, overwrite: bool, workers: int, **settings: Any
) -> None:
    """Write one sky into `folder`, or several into its sky_0000, sky_0001 and so on. `settings` go to `simulate`."""
    if count > LARGEST_COUNT:
        raise InputError(f"{count} skies were asked for; give {LARGEST_COUNT} or fewer, and more seeds")
    instrument = load_instrument(instrument)
    folders = [folder] if count == 1 else [folder / f"sky_{index:04d}" for index in range(count)]
    names = [TRUTH_FILE, *(Path(f"{band.label}.fits") for band in instrument.bands)]
    check_writable((sky / name for sky in folders for name in names), overwrite)
    if settings.get("dust") is not None:
        settings["dust"] = _Template(dust_template(settings["dust"], _lmax(settings.get("nside", DEFAULT_NSIDE))))
    write = partial(_write_sky, instrument, settings, overwrite)
    list(run_tasks(write, list(enumerate(folders)), "simulating", workers))


def _lmax(nside: int) -> int:
    if nside not in NSIDES:
        raise InputError(f"Nside is {nside}; give one of {', '.join(map(str, NSIDES))}")
    return 3 * max(nside, 128) // 2 - 1


def _write_sky(instrument: Instrument, settings: dict[str, Any], overwrite: bool, task: tuple[int, Path]) -> None:
    simulate(instrument, index=task[0], **settings).write(task[1], overwrite)
