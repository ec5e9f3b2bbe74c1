"""Time the three Minkowski functionals of one HEALPix map beside pynkowski. Run it on an idle machine.

pynkowski is under the GPL and is only a cross-check, so install it apart. It needs healpy and tqdm:

    pip install --target peer --no-deps --no-build-isolation pynkowski
    PYTHONPATH=peer python benchmarks/minkowski.py
"""

import argparse
import time

import numpy as np

from polarsky.sphere.harmonics import healpix_grid, random_alm, spectrum, synthesize
from polarsky.sphere.minkowski import functionals_on_sphere, gaussian_functionals

THRESHOLDS = np.linspace(-4, 4, 25)


def with_polarsky(sky, nside, lmax):
    return functionals_on_sphere(sky, healpix_grid(nside), lmax, THRESHOLDS)


def with_pynkowski(sky, nside, lmax):
    import pynkowski

    field = pynkowski.Healpix(sky, normalise=False)
    field.get_first_der(lmax)
    field.get_second_der(lmax)
    curves = [functional(field, THRESHOLDS, verbose=False) for functional in (pynkowski.V0, pynkowski.V1, pynkowski.V2)]
    # Its V1 is a quarter of the boundary's length.
    return np.array(curves) * [[1], [4], [1]]


def gaussian_sky(nside, lmax):
    """A band-passed map of unit variance, and its expected curves."""
    ell = np.arange(lmax + 1)
    alm = random_alm((ell > 0.3 * lmax) / (ell + 1.0) ** 2.4, np.random.default_rng(nside))
    variances = spectrum(alm) * (2 * ell + 1) / (4 * np.pi)
    gradient = np.average(ell * (ell + 1), weights=variances) ** 0.5
    return synthesize(alm, healpix_grid(nside)) / variances.sum() ** 0.5, gaussian_functionals(THRESHOLDS, gradient)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--nside", type=int, nargs="+", default=[256, 512, 1024], help="each map has lmax = Nside")
    nsides = parser.parse_args().nside
    methods = (with_polarsky, with_pynkowski)
    try:
        for method in methods:  # The first call pays for imports.
            method(gaussian_sky(16, 16)[0], 16, 16)
    except ModuleNotFoundError as error:
        raise SystemExit(f"{error}\n\n{__doc__}") from error
    print("| Nside | polarsky, s | pynkowski, s | Ratio | Largest error: polarsky | pynkowski |")
    print("|---|---|---|---|---|---|")
    for nside in nsides:
        (sky, expected), seconds, errors = gaussian_sky(nside, nside), [], []
        for method in methods:
            start = time.perf_counter()
            found = method(sky, nside, nside)
            seconds.append(time.perf_counter() - start)
            errors.append(np.max(np.abs(found - expected) / np.abs(expected).max(axis=1, keepdims=True)))
        ours, theirs = seconds
        print(f"| {nside} | {ours:.2f} | {theirs:.2f} | {theirs / ours:.1f} | {errors[0]:.1%} | {errors[1]:.1%} |")


if __name__ == "__main__":
    main()
