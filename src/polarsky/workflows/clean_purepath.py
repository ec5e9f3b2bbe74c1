"""`clean` by PUREPath-B: the network's map, the corrected spectrum and the two-regime likelihood."""

from dataclasses import replace

import numpy as np

from polarsky.cleaning.purepath.model import PurePathModel
from polarsky.cleaning.purepath.regions import RESOLUTION
from polarsky.cleaning.purepath.whitening import check_like_training, signature
from polarsky.errors import InputError
from polarsky.inference.corrected_spectrum import correct_spectrum
from polarsky.inference.posterior import LensingPrior, map_posterior
from polarsky.inference.two_regime_likelihood import TwoRegimeLikelihood
from polarsky.seeds import stream
from polarsky.sky.instrument import Instrument
from polarsky.sphere.harmonics import Array
from polarsky.sphere.masks import MASK_GRID
from polarsky.workflows.band_maps import BandHarmonics
from polarsky.workflows.band_reading import Reading
from polarsky.workflows.purepath_skies import INSTRUMENT
from polarsky.workflows.result import CleanResult


def paper_bands(instrument: Instrument) -> list[int]:
    """Which of the instrument's bands the network reads."""
    offered = instrument.frequencies_ghz.tolist()
    if missing := [f"{ghz:g}" for ghz in INSTRUMENT.frequencies_ghz if ghz not in offered]:
        raise InputError(
            f"instrument {instrument.name} lacks {', '.join(missing)} GHz; "
            f"purepath reads the bands of {INSTRUMENT.name} and no others, so use another method"
        )
    return [offered.index(ghz) for ghz in INSTRUMENT.frequencies_ghz]


def clean_with_purepath(
    bands: BandHarmonics, prior: LensingPrior, model: PurePathModel, seed: int, device: str
) -> CleanResult:
    if bands.survey.has_gaps:
        raise InputError("the maps have gaps, and purepath takes only the full sky; use another method")
    result = clean_b_modes(bands.alms[0, paper_bands(bands.instrument), 1], model, stream(seed, "clean"), prior, device)
    return replace(result, reading=bands.reading)


def clean_b_modes(
    b_modes: Array, model: PurePathModel, rng: np.random.Generator, prior: LensingPrior, device: str = "cpu"
) -> CleanResult:
    """From the Galactic (band, alm) of the paper's bands, in uK_CMB with no beam."""
    from polarsky.cleaning.purepath.prediction import predict  # PyTorch takes a second or two to import.

    prediction = predict(model, b_modes, rng, device)
    spectrum = correct_spectrum(prediction.power, prediction.power_error(rng), model.correction)
    likelihood = TwoRegimeLikelihood(spectrum.edges[:-1], spectrum.cmb, spectrum.network_error)
    familiar = check_like_training(signature(b_modes, model.network["whitening"]), model.signatures)
    return CleanResult(
        prediction,
        RESOLUTION,
        np.ones(MASK_GRID.size),
        Reading(frame="galactic"),
        spectrum,
        likelihood,
        map_posterior(likelihood, prior),
        [familiar],
    )
