"""The residual and the signal kept by each cleaner, on PySM skies that no training has seen.

python benchmarks/cleaning_accuracy.py --instrument litebird-8 --skies 6
"""

import argparse
import os
from functools import partial

import numpy as np

import polarsky
from polarsky.cleaning.channels import WORKING_LMAX
from polarsky.sphere.harmonics import analyze, gaussian_beam, resize, scale, spectrum, synthesize
from polarsky.sphere.masks import MASK_GRID
from polarsky.workflows.runner import run_tasks

BANDS = ((2, 4), (2, 12), (13, 29), (30, 64), (65, 100))
METHODS = ("nilc", "linear", "bayes")
TWIN_R = 0.003


def band_sums(power):
    return np.array([power[low : high + 1] @ (2 * np.arange(low, high + 1) + 1) for low, high in BANDS])


def measure(instrument, foregrounds, seed, index):
    """For each method, sums over bands: the error, the noise floor, and a twin's change as seen and as true."""
    sky, twin = (polarsky.simulate(instrument, r, 1, foregrounds, seed, index) for r in (0, TWIN_R))
    truth, change = (resize(alm[1], WORKING_LMAX) for alm in (sky.cmb, twin.cmb - sky.cmb))
    beam, rows = gaussian_beam(70, WORKING_LMAX), []
    for method in METHODS:
        result = polarsky.clean(sky.maps, instrument, method=method)
        estimate, mask = result.cleaning.estimate, result.galactic_mask
        seen = polarsky.clean(twin.maps, instrument, result.mask, method).cleaning.estimate.b - estimate.b
        maps = synthesize(scale(np.array([estimate.b - truth, seen, change]), beam), MASK_GRID) * mask
        error, seen, true = scale(analyze(maps, MASK_GRID, WORKING_LMAX), 1 / beam)
        powers = spectrum(error) / np.mean(mask**2), estimate.unit_uk**2, spectrum(seen, true), spectrum(true)
        rows.append([band_sums(power) for power in powers])
    return rows


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--instrument", default="litebird-8")
    parser.add_argument("--foregrounds", nargs="+", default=["d1,s1", "d4,s2,a2", "d2,s3", "d1,d4,s1"])
    parser.add_argument("--skies", type=int, default=6)
    parser.add_argument("--seed", type=int, default=2027)
    options = parser.parse_args()
    labels = [f"{low}-{high}" for low, high in BANDS]
    print(f"| Sky | Method | Residual at l = {' / '.join(labels[1:])} | Kept at l = {' / '.join(labels)} |")
    print("|---|---|---|---|")
    for foregrounds in options.foregrounds:
        work = partial(measure, options.instrument, foregrounds, options.seed)
        sums = np.sum(list(run_tasks(work, range(options.skies), foregrounds, os.cpu_count())), axis=0)
        for method, (error, floor, seen, true) in zip(METHODS, sums, strict=True):
            residual, kept = (" / ".join(f"{x:.2f}" for x in row) for row in ((error / floor)[1:], seen / true))
            print(f"| {foregrounds} | `{method}` | {residual} | {kept} |", flush=True)


if __name__ == "__main__":
    main()
