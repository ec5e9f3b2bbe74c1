"""Compare the BB spectrum on a 10% patch with NaMaster's purified one. NaMaster installs from conda-forge.

python benchmarks/namaster.py

polarsky cleans six bands of CMB and faint noise, and NaMaster is given the same CMB without noise.
"""

from dataclasses import replace

import healpy as hp
import numpy as np
import pymaster

import polarsky
from polarsky.sky.cmb import cmb_power
from polarsky.sky.depths import patch_hits, relative_variances
from polarsky.sky.observing import observe
from polarsky.sky.presets import PRESETS
from polarsky.sphere.harmonics import healpix_grid, random_alm, scale, synthesize

NSIDE, LMAX, SKIES = 256, 300, 8


def main():
    bands = tuple(replace(band, depth_uk_arcmin=band.depth_uk_arcmin / 30) for band in PRESETS["so-sat"].bands)
    instrument, hits, rng = polarsky.Instrument("deep", bands), patch_hits(0.1), np.random.default_rng(2027)
    mask, power = pymaster.mask_apodization(1.0 * (hits["HITS"] > 0), 10, "C2"), cmb_power(0.01, 1, 575)
    beam, workspace, ratios = hp.gauss_beam(np.radians(0.5), 3 * NSIDE - 1), None, []
    for _ in range(SKIES):
        cmb = random_alm(power, rng)
        (maps,) = observe(np.tile(cmb, (6, 1, 1)), instrument, NSIDE, rng, relative_variances(bands, hits))
        ours = polarsky.clean(maps, instrument, method="nilc", hits=hits, lmax=LMAX).spectrum
        edges = np.array([2, 13, *ours.edges, 360, 450, 3 * NSIDE])
        field = pymaster.NmtField(
            mask, synthesize(scale(cmb, beam), healpix_grid(NSIDE), 2), beam=beam, purify_b=True, n_iter=1
        )
        workspace = workspace or pymaster.NmtWorkspace.from_fields(
            field, field, pymaster.NmtBin.from_edges(edges[:-1], edges[1:])
        )
        theirs = workspace.decouple_cell(pymaster.compute_coupled_cell(field, field))[3, 2:-3]
        ratios.append([(ours.measured - ours.noise) / theirs, ours.cmb / theirs])
    print("| l | The map's power less noise, over NaMaster's | Less the stated residual too |\n|---|---|---|")
    for low, high, *columns in zip(ours.edges[:-1], ours.edges[1:], *np.transpose(ratios, (1, 2, 0)), strict=True):
        cells = (f"{ratio.mean():.3f} ± {ratio.std(ddof=1) / SKIES**0.5:.3f}" for ratio in columns)
        print(f"| {low}-{high - 1} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
