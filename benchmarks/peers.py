"""Each job beside its peer, in one run. Run it on an idle machine.

    python benchmarks/peers.py [--mcnilc] [--dust]

The peers are no dependencies, and a row is left out when its peer is missing:

    pip install cmbroom==0.2.1 pysm3 camb cobaya
"""

import argparse
import contextlib
import io
import subprocess
import sys
import tempfile
import time
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import healpy as hp
import numpy as np

import polarsky
from polarsky.cleaning.channels import Recombination
from polarsky.cleaning.cleaners import solve_ilc
from polarsky.dust.forse.patches import SIDE, ZOOM, sky_tiles
from polarsky.inference.posterior import LensingPrior, map_posterior
from polarsky.sky.cmb import cmb_power
from polarsky.sky.presets import PRESETS
from polarsky.sphere.harmonics import gaussian_beam, random_alm, resize, scale
from polarsky.workflows.band_headers import list_maps
from polarsky.workflows.band_maps import band_harmonics
from polarsky.workflows.band_reading import Reading

INSTRUMENT, MODELS, LMAX, FWHM = PRESETS["litebird-8"], "d1,s1", 128, 70.5


def seconds(call, repeats=3):
    """The median, after a first call that pays for imports and caches."""
    times = []
    for _ in range(repeats + bool(repeats)):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return np.median(times[1:])


def once(call):
    start = time.perf_counter()
    with contextlib.redirect_stdout(io.StringIO()):
        call()
    return time.perf_counter() - start


def command_seconds(*arguments):
    return once(lambda: subprocess.run([sys.executable, "-m", "polarsky", *arguments], check=True, capture_output=True))


def row(job, ours, peer, theirs):
    print(f"| {job} | {ours:.3g} | {peer} | {theirs:.3g} | {theirs / ours:.3g} |", flush=True)


def broom_config(runs, **more):
    import broom

    depths = [band.depth_uk_arcmin for band in INSTRUMENT.bands]
    bands = {"frequency": INSTRUMENT.frequencies_ghz.tolist(), "fwhm": [FWHM] * 8, "depth_P": depths, "depth_I": depths}
    maps = {"nside": 64, "lmax": LMAX, "fwhm_out": FWHM, "data_type": "alms", "field_in": "B", "field_out": "B"}
    sky = {"instrument": bands, "experiment": "peers", "foreground_models": MODELS.split(",")}
    flags = {"bring_to_common_resolution": False, "save_compsep_products": False, "return_compsep_products": True}
    return broom.Configs(config=maps | sky | flags | {"compsep": runs} | more)


def needlets(*merging):
    return [{"needlet_windows": "mexican"}, {"width": 1.3}, {"merging_needlets": list(merging)}]


def for_broom(b_modes):
    return scale(resize(b_modes, LMAX), gaussian_beam(FWHM, LMAX)).astype(complex)


def broom_nilc(b_modes, mask_file):
    import broom

    run = {"method": "ilc", "domain": "needlet", "needlet_config": needlets(0, 10, 14, 17, 40), "ilc_bias": 0.05}
    config = broom_config([run], mask_covariance=str(mask_file))
    return broom.component_separation(config, SimpleNamespace(total=for_broom(b_modes)))


def broom_mcnilc(b_modes, second, folder):
    """Its clusters come from a second observation: the ratio of the foregrounds at 337 and 100 GHz."""
    import broom
    from broom import clusters

    pair, rng = [6, 2], np.random.default_rng(0)
    nuisance = {
        "cmb": np.tile(cmb_power(0, 1, LMAX)[1], (8, 1)),
        "noise": INSTRUMENT.noise_power(LMAX),
    }
    drawn = {name: for_broom(random_alm(power, rng)) for name, power in nuisance.items()}
    drawn["cmb"][:] = drawn["cmb"][0]
    observation = SimpleNamespace(total=for_broom(second), **drawn)
    tracers = broom.component_separation(broom_config(clusters.get_tracers_compsep(pair, LMAX)), observation).total
    run = {"method": "mcilc", "domain": "needlet", "needlet_config": needlets(0, 14, 17, 19, 40), "mc_type": "cea_real"}
    run |= {"adapt_nside": False, "reduce_mcilc_bias": True, "channels_tracers": pair, "path_tracers": f"{folder}/"}
    config = broom_config([run])
    tags = np.array(config.instrument.channels_tags)[pair]
    clusters._save_real_tracers(clusters._combine_tracers(np.array(tracers)), f"{folder}/", tags, FWHM, LMAX)
    return broom.component_separation(config, SimpleNamespace(total=for_broom(b_modes)))


def our_nilc(bands, mask):
    channels = Recombination.fit(bands.alms[0], INSTRUMENT, bands.noise, bands.survey)(bands.alms[0])
    return solve_ilc(channels, None, mask).cleaned_b


def pysm_loop():
    """Returns the work of one more sky: the Sky is built once, as a user's loop would have it."""
    import pysm3

    sky, (ee, bb) = pysm3.Sky(nside=128, preset_strings=MODELS.split(","), output_unit="uK_CMB"), cmb_power(0, 1, 191)
    rng = np.random.default_rng(0)

    def one_more():
        cmb = hp.synfast([0 * ee, ee, bb, 0 * ee], 128, lmax=191, new=True)
        for band in INSTRUMENT.bands:
            maps = cmb + sky.get_emission(band.frequency_ghz * pysm3.units.GHz).value
            maps = hp.smoothing(maps, np.radians(band.fwhm_arcmin / 60), lmax=191, iter=0)
            maps += band.depth_uk_arcmin / hp.nside2resol(128, arcmin=True) * rng.standard_normal(maps.shape)

    return one_more


def cobaya_with_camb(spectrum, steps=40):
    """Seconds for each evaluation of the band powers' likelihood, with r and A_lens going through CAMB."""
    from cobaya.model import get_model

    precision, lmax = np.linalg.inv(spectrum.cmb_covariance(0, 1)), spectrum.windows.shape[1] - 1

    def likelihood(_self):
        misfit = spectrum.cmb - spectrum.windows @ _self.provider.get_Cl(units="muK2")["bb"][: lmax + 1]
        return -misfit @ precision @ misfit / 2

    fixed = {"H0": 67.36, "ombh2": 0.02237, "omch2": 0.12, "tau": 0.0544, "As": 2.1e-9, "ns": 0.9649}
    model = get_model(
        {
            "likelihood": {"bb": {"external": likelihood, "requires": {"Cl": {"bb": 1000}}}},
            "theory": {"camb": {"extra_args": {"WantTensors": True, "nt": 0}}},
            "params": fixed | {"r": {"prior": {"min": 0, "max": 1}}, "Alens": {"prior": {"min": 0, "max": 2}}},
            "debug": 40,
        }
    )
    points = iter(np.linspace((0, 0.9), (0.01, 1.1), steps + 1))
    return seconds(lambda: model.logposterior(next(points)), steps)


def forse_generator():
    """Seconds for each patch. It is the paper's network at its full width, and takes as long with any weights."""
    import torch

    from polarsky.dust.forse.networks import Generator, network_input

    generator, patch = Generator(width=64).eval(), network_input(torch.randn(1, SIDE, SIDE), None)
    with torch.no_grad():
        return seconds(lambda: generator(patch), 20)


def dust_rows():
    at_12 = 2 * len(sky_tiles())
    for fwhm, patches in ((12, at_12), (3, at_12 * (1 + (2 * ZOOM - 1) ** 2))):
        with tempfile.TemporaryDirectory() as scratch:
            ours = command_seconds("dust", "galaxy", "--fwhm", str(fwhm), "-o", Path(scratch) / "dust.fits")
        peer = f"ForSE+'s generator alone: {patches:,} patches, at its rate over 20"
        row(f"`dust` at {fwhm}′, with its file", ours, peer, patches * forse_generator())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mcnilc", action="store_true", help="also time MC-NILC, which takes minutes")
    parser.add_argument("--dust", action="store_true", help="also grow full skies at 12' and 3', which takes minutes")
    options = parser.parse_args()
    sky, second = (polarsky.simulate(INSTRUMENT, foregrounds=MODELS, seed=seed) for seed in (71, 72))
    result = polarsky.clean(sky.maps, INSTRUMENT)
    bands, others = (band_harmonics(list_maps([maps], INSTRUMENT, Reading())) for maps in (sky.maps, second.maps))
    print("| Job | Seconds | Peer | Seconds | Times faster |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        sky.write(folder)
        hp.write_map(mask_file := folder / "truth" / "mask.fits", result.galactic_mask, dtype=float)
        if find_spec("broom"):
            ours = seconds(lambda: our_nilc(bands, result.galactic_mask), 9)
            row("`nilc`, from alms", ours, "BROOM NILC", seconds(lambda: broom_nilc(bands.alms[0, :, 1], mask_file)))
        if find_spec("broom") and options.mcnilc:
            from_files = command_seconds("clean", *folder.glob("*.fits"), "--instrument", "litebird-8", "-o", folder)
            # The peer takes long enough for the machine's speed to drift, so ours is timed on both sides of it.
            before = seconds(one_more := lambda: polarsky.clean(sky.maps, INSTRUMENT).r, 9)
            theirs = once(lambda: broom_mcnilc(bands.alms[0, :, 1], others.alms[0, :, 1], folder))
            in_memory = (before + seconds(one_more, 9)) / 2
            row("`clean`, files to report", from_files, "BROOM MC-NILC, separation alone", theirs)
            row("One more sky in memory, maps to r", in_memory, "the same", theirs)
    ours = seconds(lambda: polarsky.simulate(INSTRUMENT, foregrounds=MODELS), 9)
    row("One more simulated sky, 8 bands", ours, "A loop of PySM and healpy", seconds(pysm_loop()))
    if find_spec("cobaya") and find_spec("camb"):
        ours = seconds(lambda: map_posterior(result.likelihood, LensingPrior()).r)
        row(
            "The r posterior",
            ours,
            "Cobaya with CAMB, 1,000 steps at its rate over 40",
            1000 * cobaya_with_camb(result.spectrum),
        )
    if options.dust:
        dust_rows()


if __name__ == "__main__":
    main()
