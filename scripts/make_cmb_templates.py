"""Write the CMB spectra that polarsky ships. Needs the `camb` extra.

python scripts/make_cmb_templates.py src/polarsky/data/cmb_templates.csv
"""

import sys

import camb
import numpy as np

LMAX = 767
PLANCK_2018 = {"H0": 67.36, "ombh2": 0.02237, "omch2": 0.1200, "tau": 0.0544, "As": 2.1e-9, "ns": 0.9649}


def main(path: str) -> None:
    parameters = camb.set_params(**PLANCK_2018, r=1, nt=0, WantTensors=True, lmax=2500, lens_potential_accuracy=1)
    spectra = camb.get_results(parameters).get_cmb_power_spectra(lmax=LMAX, CMB_unit="muK", raw_cl=True)
    columns = [np.arange(LMAX + 1), *spectra["lensed_scalar"].T[1:3], *spectra["tensor"].T[1:3]]
    header = (
        f"C_l in uK^2 from CAMB {camb.__version__}: {PLANCK_2018}, r = 1 at 0.05/Mpc, n_t = 0\n"
        "l,lensed_ee,lensed_bb,tensor_ee,tensor_bb"
    )
    np.savetxt(path, np.transpose(columns), fmt="%.6g", delimiter=",", header=header)


if __name__ == "__main__":
    main(sys.argv[1])
