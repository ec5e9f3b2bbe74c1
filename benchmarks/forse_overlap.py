"""The overlap of each ForSE+ model, scored as the paper does: on its training patches, with fresh noise.

python benchmarks/forse_overlap.py sfd_ebv_nside1024.fits sfd_good_nside1024.fits.gz
"""

import argparse
from pathlib import Path

import numpy as np

from polarsky import DustSpectra
from polarsky.dust.coarse import read_coarse
from polarsky.dust.forse.cascade import cut_large_scales, sub_patches
from polarsky.dust.forse.model import NAMES, generate, load_forse
from polarsky.dust.forse.patches import sky_tiles
from polarsky.dust.reference import read_reference
from polarsky.sphere.minkowski import overlap, range_functionals
from polarsky.workflows.dust_sources import coarse_source
from polarsky.workflows.train_forse import target_patches


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sfd", type=Path)
    parser.add_argument("good", type=Path)
    parser.add_argument("--input", default="d1")
    parser.add_argument("--weights", type=Path)
    parser.add_argument("--device", default="cpu")
    options, rng = parser.parse_args(), np.random.default_rng(2027)
    model = load_forse(options.weights)
    reference = read_reference(options.sfd, 6.1, options.good, (120, 360))
    real = range_functionals(target_patches(reference, model.about["seed"]))
    patches = cut_large_scales(read_coarse(coarse_source(options.input, None, 0), DustSpectra()), sky_tiles())
    print("| Model | Q: area / boundary / Euler | U |\n|---|---|---|")
    for (stochastic, beam), name in NAMES.items():
        cells = []
        for field in "QU":
            large = [patch[field] for patch in patches]
            to_12, last = (model.generator(stochastic, step, field, options.device) for step in (12, beam))
            if beam == 12:
                inputs = np.array([patch.image for patch in large])
            else:
                inputs = sub_patches(large, to_12, stochastic, len(large), rng)
            made = generate(last, inputs, rng if stochastic else None)
            cells.append(" / ".join(f"{value:.2f}" for value in overlap(range_functionals(made), real)))
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
