"""A result's likelihood for Cobaya's samplers."""

from typing import Any, ClassVar

from cobaya.likelihood import Likelihood

from polarsky.inference.likelihoods import load_likelihood


class CobayaLikelihood(Likelihood):  # type: ignore[misc]
    """Of `r` and `Alens`, from a result's `file`. It needs no theory code, and can share both with CAMB."""

    file: str = "likelihood.safetensors"
    params: ClassVar[dict[str, Any]] = {"r": None, "Alens": None}

    def initialize(self) -> None:
        self._likelihood = load_likelihood(self.file)

    def logp(self, **values: Any) -> float:
        r, a_lens = values["r"], values["Alens"]
        return float(self._likelihood(r, a_lens)) if min(r, a_lens) >= 0 else -float("inf")
