"""PUREPath-B's likelihood for Cobaya's samplers."""

from typing import Any, ClassVar

import numpy as np
from astropy.table import Table
from cobaya.likelihood import Likelihood

from polarsky.errors import InputError
from polarsky.inference.two_regime_likelihood import TwoRegimeLikelihood


class PurePathLikelihood(Likelihood):  # type: ignore[misc]
    """Of `r` and `Alens`, from the spectrum.ecsv that `clean --method purepath` wrote. It needs no theory code."""

    spectrum_file: str = ""
    params: ClassVar[dict[str, Any]] = {"r": None, "Alens": None}

    def initialize(self) -> None:
        table = Table.read(self.spectrum_file, format="ascii.ecsv")
        if "network_error" not in table.colnames:
            raise InputError(f"{self.spectrum_file}: has no network_error; give one from clean --method purepath")
        self._likelihood = TwoRegimeLikelihood(*(np.array(table[name]) for name in ("ell_min", "bb", "network_error")))

    def logp(self, **values: Any) -> float:
        return float(self._likelihood(values["r"], values["Alens"]))
