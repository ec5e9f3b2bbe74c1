"""Seconds and peak memory of each job, through the command line and through Python. Run it on an idle machine.

python benchmarks/speed.py [--large]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import polarsky


def time_command(label, *arguments, status=0):
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "polarsky", *map(str, arguments)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )
    _, ended, usage = os.wait4(process.pid, 0)
    if os.waitstatus_to_exitcode(ended) != status:
        raise SystemExit(f"{label} failed")
    print(f"| {label} | {time.perf_counter() - start:.2f} | {usage.ru_maxrss / 1e6:.1f} |", flush=True)


def time_call(label, call):
    call(0)  # The first call pays for imports and caches.
    start = time.perf_counter()
    call(1)
    print(f"| {label} | {time.perf_counter() - start:.2f} | |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--large", action="store_true", help="also grow a full sky at 3'")
    large = parser.parse_args().large
    print("| Job | Seconds | GB |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        time_command("`--help`", "--help")
        time_command("An error in the arguments", "clean", "--no-such-option", status=2)
        time_command("`demo`", "demo", "-o", folder / "demo")
        for instrument, nside in (("litebird-8", 128), ("litebird", 512)):
            sky, about = folder / instrument, f"`{instrument}` at Nside {nside}"
            time_command(f"`simulate`, {about}", "simulate", "--instrument", instrument, "--nside", nside, "-o", sky)
            time_command(f"`clean`, {about}", "clean", *sky.glob("*.fits"), "--instrument", instrument, "-o", sky)
        patch, so = folder / "patch", ("--instrument", "so-sat")
        field = "--patch", 0.1, "--nside", 256
        time_command("`simulate`, `so-sat` on a patch at Nside 256", "simulate", *so, *field, "-o", patch)
        for lmax in (128, 300, 512):
            options = "--hits", patch / "truth/hits.fits", "--lmax", lmax, "-o", patch / str(lmax)
            time_command(f"`clean`, that patch to l = {lmax}", "clean", *patch.glob("*.fits"), *so, *options)
        many = "--instrument", "litebird-8", "-o"
        time_command("`simulate`, 20 skies", "simulate", "--count", 20, *many, folder / "skies")
        skies = *folder.glob("skies/sky_*"), "--no-report"
        time_command("`clean`, those 20 with no reports", "clean", *skies, *many, folder / "many")
        counts = "--skies", 6, "--r", 0
        time_command("`validate cleaner`, 6 skies with twins", "validate", "cleaner", *counts, *many, folder / "valid")
        counts = "--training-skies", 12, "--validation-skies", 4, "--calibration-skies", 8, "--epochs", 2
        time_command("`train cleaner`, 24 skies and 2 epochs", "train", "cleaner", *counts, "-o", folder / "weights")
        dust = "dust", "galaxy", "--overwrite", "-o", folder / "dust.fits", "--fwhm"
        time_command("`dust`, a 10° patch at 3′", *dust, 3, "--patch", 30, 50, 10)
        time_command("`dust` at 12′, Nside 2048", *dust, 12)
        time_command("`dust --method forse` at 12′", *dust, 12, "--method", "forse")
        if large:
            time_command("`dust` at 3′, Nside 4096", *dust, 3)

    time_call("Python: one more simulated sky, 8 bands", lambda seed: polarsky.simulate("litebird-8", seed=seed))
    skies = [polarsky.simulate("litebird-8", seed=seed).maps for seed in range(2)]
    for method in ("bayes", "linear", "nilc", "purepath"):
        time_call(
            f"Python: one more sky from maps to r, `{method}`",
            lambda index, method=method: polarsky.clean(skies[index], "litebird-8", method=method).r,
        )
    result = polarsky.clean(skies[0], "litebird-8")
    time_call("Python: `apply_cleaning`", lambda index: polarsky.apply_cleaning(result, skies[index]))
    time_call("Python: a 10° patch of dust at 3′", lambda seed: polarsky.grow_dust_patch("galaxy", 3, 30, 50, 10, seed))
    time_call("Python: dust at 30′, Nside 256", lambda seed: polarsky.grow_dust("galaxy", 30, seed, nside=256))


if __name__ == "__main__":
    main()
