"""How well the default cleaner recovers r, and how often its intervals and pixel errors cover.

python benchmarks/r_recovery.py --foregrounds d1,s1 --r 0 0.01 --skies 20
"""

import argparse
import os
from functools import partial

import numpy as np

import polarsky
from polarsky.cleaning.channels import OUTPUT_LMAX
from polarsky.sphere.harmonics import gaussian_beam, healpix_grid, resize, scale, synthesize
from polarsky.workflows.runner import run_tasks


def measure(options, foregrounds, r, index):
    sky = polarsky.simulate(options.instrument, r, 1, foregrounds, options.seed, index)
    result = polarsky.clean(sky.maps, options.instrument, method=options.method)
    b_map, found = result.b_map, result.r
    truth = scale(resize(sky.cmb[1], OUTPUT_LMAX), gaussian_beam(b_map.fwhm_arcmin, OUTPUT_LMAX))
    pulls = ((b_map["B"] - synthesize(truth, healpix_grid(b_map.nside))) / b_map["SIGMA_TOTAL"])[
        result.mask["MASK"] > 0.5
    ]
    covered = found.low68 <= r <= found.high68, found.low95 <= r <= found.high95
    return found.best, found.high95, *covered, result.trusted, pulls.std()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--instrument", default="litebird-8")
    parser.add_argument("--method", default="bayes")
    parser.add_argument("--foregrounds", nargs="+", default=["d1,s1"])
    parser.add_argument("--r", nargs="+", type=float, default=[0, 0.01])
    parser.add_argument("--skies", type=int, default=20)
    parser.add_argument("--seed", type=int, default=2028)
    options = parser.parse_args()
    print("| Sky | True r | Best r: mean, scatter | Median 95% top | In 68% | In 95% | Trusted | Pixel pulls |")
    print("|---|---|---|---|---|---|---|---|")
    for foregrounds in options.foregrounds:
        for number, r in enumerate(options.r):
            indices = range(number * options.skies, (number + 1) * options.skies)
            rows = list(run_tasks(partial(measure, options, foregrounds, r), indices, foregrounds, os.cpu_count()))
            best, top, *tallies, pulls = np.transpose(rows)
            counts = " | ".join(f"{tally.sum():.0f}/{options.skies}" for tally in tallies)
            figures = (
                f"{best.mean():.4f}, {best.std(ddof=1):.4f} | {np.median(top):.4f} | {counts} | {pulls.mean():.2f}"
            )
            print(f"| {foregrounds} | {r:g} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
