"""Each job on the CPU and on another PyTorch device: the seconds, and how far the results differ.

python benchmarks/devices.py [--device cuda] [--large]
"""

import argparse
import time
from functools import partial

import numpy as np

import polarsky


def timed(job):
    start = time.perf_counter()
    return job(), time.perf_counter() - start


def cleaned(maps, method, device):
    result = polarsky.clean(maps, "litebird-8", method=method, device=device)
    return [*result.b_map.fields.values(), np.array(list(vars(result.r).values()))]


def full_sky(fwhm, method, device):
    return list(polarsky.grow_dust("galaxy", fwhm, 1, method=method, device=device).fields.values())


def patch(device):
    return list(polarsky.grow_dust_patch("galaxy", 3, 30, 50, 10, 1, device=device).fields.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--large", action="store_true", help="also grow a full sky at 3'")
    options, maps = parser.parse_args(), polarsky.simulate("litebird-8", r=0.01, seed=1).maps
    jobs = {f"`clean`, `{method}`": partial(cleaned, maps, method) for method in ("bayes", "purepath")}
    jobs["Dust, a 10° patch at 3′"] = patch
    devices = "cpu", options.device
    for job in jobs.values():  # The first calls pay for imports and for starting the device.
        for device in devices:
            job(device)
    jobs |= {f"Dust at 12′, `{method}`": partial(full_sky, 12, method) for method in ("filaments", "forse")}
    if options.large:
        jobs["Dust at 3′, `filaments`"] = partial(full_sky, 3, "filaments")

    print(f"| Job | Seconds on cpu | On {options.device} | Difference |\n|---|---|---|---|")
    for label, job in jobs.items():
        (here, cpu_seconds), (there, seconds) = (timed(partial(job, device)) for device in devices)
        difference = max(np.sqrt(np.mean((a - b) ** 2) / np.mean(a**2)) for a, b in zip(here, there, strict=True))
        print(f"| {label} | {cpu_seconds:.2f} | {seconds:.2f} | {difference:.0e} |", flush=True)


if __name__ == "__main__":
    main()
