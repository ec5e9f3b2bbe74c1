"""Whether each trait of the random Galaxy helps: train without the skies that have it, and clean PySM's.

    python benchmarks/ablations.py WORK OUT

WORK is the folder of a finished `polarsky train cleaner`. Every cleaner gets the same number of skies. Those that
OUT holds already are not trained again.
"""

import argparse
from pathlib import Path

import numpy as np

from polarsky.cleaning.model import save_model
from polarsky.learning.training import Schedule
from polarsky.workflows.train_cleaner import SkyCounts, train_cleaner
from polarsky.workflows.training_skies import traits_of
from polarsky.workflows.validate_cleaner import validate_cleaner

TRAITS = ("nothing", "filaments", "clouds", "decorrelation", "grains")
SKIES = ("d1,s1", "d4,s2,a2", "d2,s3", "d1,d4,s1")
COUNTS = SkyCounts(training=120, validation=8, calibration=70)


def link_skies_without(trait, work, folder):
    folder.mkdir(parents=True, exist_ok=True)
    for purpose, count in vars(COUNTS).items():
        paths = sorted(work.absolute().glob(f"{purpose}-1-*"))
        lacking = (path for path in paths if trait not in traits_of(path))
        for index in range(count):
            (link := folder / f"{purpose}-1-{index:05d}.safetensors").unlink(missing_ok=True)
            link.symlink_to(next(lacking))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--without", nargs="+", choices=TRAITS, default=TRAITS)
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--device", default="cpu")
    options = parser.parse_args()
    print("| Without | Residual at l = 2-12 / 13-29 / 30-64 | Band pulls | 95% top at r = 0 |\n|---|---|---|---|")
    for trait in options.without:
        folder, weights = options.out / trait, options.out / f"{trait}.safetensors"
        if not weights.exists():
            link_skies_without(trait, options.work, folder)
            save_model(train_cleaner(folder, 1, COUNTS, Schedule(epochs=8), options.device, options.workers), weights)
        settings = {"weights": weights, "workers": options.workers, "work": folder / "validation", "restart": True}
        found = [kind.summary for kind in validate_cleaner("litebird-8", SKIES, [0], count=6, seed=3001, **settings)]
        rows = [[*list(kind["residual"].values())[:3], kind["median_high95"]] for kind in found]
        *residuals, top = np.exp(np.log(rows).mean(axis=0))
        pulls = " / ".join(f"{kind['band_pulls']:.2f}" for kind in found)
        print(f"| {trait} | {' / '.join(f'{value:.2f}' for value in residuals)} | {pulls} | {top:.4f} |", flush=True)


if __name__ == "__main__":
    main()
