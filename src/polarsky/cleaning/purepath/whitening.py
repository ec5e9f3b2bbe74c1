"""One fixed mix of the bands, which conditions the network's input and tells a strange sky from a familiar one."""

import numpy as np

from polarsky.cleaning.purepath.regions import BEAM, LMAX
from polarsky.inference.checks import Check
from polarsky.sphere.harmonics import Array, resize, spectrum

_ROUNDS = 8
# The bump has few modes, so its power may stray further.
_SIGNATURE_EDGES, _SIGNATURE_WEIGHTS = [2, 13, 30], [0.35, 1, 1]
# A sky is strange if it is this many times further from the calibration skies than any of them is from the rest.
_MARGIN = 1.5


def fit_whitening(pixels: Array) -> Array:
    """From (band, pixel), rows that give unit variance on the faint sky. The CMB is in the first alone."""
    pixels, weights = pixels.astype(float), np.ones(pixels.shape[1])
    for _ in range(_ROUNDS):
        whitening = np.linalg.inv(np.linalg.cholesky(np.cov(pixels, aweights=weights)))
        weights = 1 / (1 + np.mean((whitening @ pixels) ** 2, axis=0) / 4)
    response = whitening.sum(axis=1)
    free = np.linalg.qr(response[:, None], mode="complete")[0][:, 1:].T @ whitening
    # The Galactic plane then fills as few of the other rows as it can.
    axes = np.linalg.eigh(np.cov(free @ pixels))[1].T[::-1]
    return np.vstack([response @ whitening / np.linalg.norm(response), axes @ free])


def signature(bands: Array, whitening: Array) -> Array:
    """The log power of each whitened map in three ranges of l, from (band, alm)."""
    power = spectrum(whitening @ resize(bands, LMAX)) * (2 * np.arange(LMAX + 1) + 1) * BEAM**2
    return (np.log(np.add.reduceat(power, _SIGNATURE_EDGES, axis=1)) * _SIGNATURE_WEIGHTS).ravel()


def check_like_training(own: Array, signatures: Array) -> Check:
    among = np.abs(signatures[:, None] - signatures).max(axis=-1)
    distance = float(np.abs(own - signatures).max(axis=-1).min() / np.sort(among, axis=1)[:, 1].max())
    finding = f"the input is {distance:.2g} times as far from the training skies as the most unusual of them"
    advice = "purepath knows only the skies and depths that it was trained on; use the default method"
    return Check("familiar_sky", distance <= _MARGIN, distance, finding, advice)
