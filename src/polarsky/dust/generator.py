"""The network that grows one octave of log intensity from the coarser ones. The same weights serve every octave.

An octave has a part that the coarser ones predict, which sharpens their clumps and ridges, and a random part.
"""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor, nn

from polarsky.dust.images import blurred, edge_mismatch, filtered, gradient, trimmed, wavevectors
from polarsky.dust.octaves import PIXEL_FILL, known_window, octave_window

# The edge of an image is spoilt to about this many pixels.
MARGIN = 14
# Training sees octaves 0 to 4. Others are taken to be like the nearest of those.
_OCTAVES = 5
_HARMONICS, _WIDTH, _KNOTS = 5, 16, 8
_CONTEXT, _PREDICTOR_WIDTH = 9, 12
# No octave moves the log by more than this, or a bright source would run away from one to the next.
_LARGEST_STEP = 1.0
_TEMPERING, _GAINS = 0.19, (0.98, 1.07, 1.14, 1.03)
_LAST_OBSERVED_OCTAVE = 3
# Heights are in the log, above a blur of this many pixels.
_LIFT, _LIFTED_HEIGHTS, _PEAK_SURROUNDINGS = 0.45, (0.35, 0.9), 5.0


class OctaveGenerator(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        inputs = _CONTEXT + _HARMONICS + 3
        self.layers = nn.ModuleList(
            nn.Conv2d(channels, _WIDTH, size, padding=size // 2 * dilation, dilation=dilation)
            for channels, size, dilation in ((inputs, 1, 1), (_WIDTH, 3, 1), (_WIDTH, 3, 2), (_WIDTH, 3, 1))
        )
        self.predictor = nn.Sequential(
            nn.Conv2d(_CONTEXT, _PREDICTOR_WIDTH, 3, padding=1),
            nn.SiLU(),
            nn.Conv2d(_PREDICTOR_WIDTH, _PREDICTOR_WIDTH, 3, padding=2, dilation=2),
            nn.SiLU(),
            nn.Conv2d(_PREDICTOR_WIDTH, 1, 1),
        )
        self.octave_trust = nn.Parameter(torch.ones(_OCTAVES))
        self.read_out = nn.Conv2d(_WIDTH, 3, 1)
        self.read_out.weight.data *= 0.1
        nn.init.zeros_(self.read_out.bias)  # type: ignore[arg-type]
        self.octave_biases = nn.Parameter(torch.zeros(_OCTAVES, len(self.layers), _WIDTH))
        self.octave_spectra = nn.Parameter(torch.zeros(_OCTAVES, _KNOTS))
        self.angular_profile = nn.Parameter(1 / (1 + 1.5 * torch.arange(_HARMONICS + 1)))

    def forward(self, known: Tensor, noise: Tensor, octave: float, open_ended: bool = False) -> tuple[Tensor, Tensor]:
        """The predicted and the random part of the next octave of `known`, which is log intensity over the sky's
        median on that octave's pixels.

        `noise` is white, with shape (batch, 2, rows, columns). An open-ended octave runs on to the
        pixel scale, and so stands in for all the finer ones.
        """
        with torch.no_grad():
            context, amplitude, alignment = _read(known)
            expected = self._predict(context)
            steered = _steer(noise[:, 0], _heading(alignment, noise[:, 1]))
        nearness = known.new_tensor([np.interp(octave, range(_OCTAVES), row) for row in np.eye(_OCTAVES)])
        maps = torch.stack([*context, expected, *steered, noise[:, 1]], dim=-1).permute(0, 3, 1, 2)
        for depth, (layer, bias) in enumerate(
            zip(self.layers, torch.tensordot(nearness, self.octave_biases, 1), strict=True)
        ):
            change = nn.functional.silu(layer(maps) + bias[:, None, None])
            maps = 3 * change if depth == 0 else maps + change
        shape, streaks, log_gain = self.read_out(maps).unbind(dim=1)
        streaks = (1 + streaks) * torch.tensordot(self.angular_profile, torch.stack(steered), 1)
        raw = amplitude * (2 * shape + streaks) * torch.exp(1.5 * torch.tanh(log_gain / 1.5))
        raw = raw if self.training else _tempered(raw, octave)
        raw = _LARGEST_STEP * torch.tanh(raw / _LARGEST_STEP)
        knots, window = (array.to(known.device) for array in _band(*known.shape[-2:], open_ended))
        random = filtered(raw, window * torch.exp(knots @ (nearness @ self.octave_spectra)))
        predicted = (nearness @ self.octave_trust) * _in_octave(amplitude * expected)
        if not self.training and _beyond_data(octave):
            random = random + _beyond_data(octave) * _lifted_peaks(known, predicted + random)
        # Structure in the log adds light. Taking that off keeps the flux that the coarser octaves fixed.
        detail = predicted + random
        return predicted - blurred(torch.expm1(detail) - detail, 4.0).clamp(min=0).log1p(), random

    def prediction_error(self, known: Tensor, sharper: Tensor) -> Tensor:
        """Against a real sky that is known one octave further, over the local amplitude. It may be a central part."""
        context, amplitude, _ = _read(known)
        predicted, size = _in_octave(amplitude * self._predict(context)), sharper.shape[-1]
        return (trimmed(known + predicted, size) - sharper) / trimmed(amplitude, size)

    def _predict(self, context: list[Tensor]) -> Tensor:
        return self.predictor(torch.stack(context, dim=-1).permute(0, 3, 1, 2))[:, 0]


def _beyond_data(octave: float) -> float:
    """From 0 for an octave that the training map shows, to 1 for one that only scale invariance speaks for."""
    return float(np.clip(octave - _LAST_OBSERVED_OCTAVE, 0, 1))


def _tempered(raw: Tensor, octave: float) -> Tensor:
    """Even out the local power a little, and give back what that takes.

    Training imitates point sources with patchy power, which on a whole sky leaves the calm parts too calm.
    """
    near, far = (blurred(raw**2, deviation).clamp(min=1e-8) for deviation in (3.0, 14.0))
    strength = _TEMPERING * (1 - _beyond_data(octave))
    return raw * (far / near).clamp(max=3) ** strength * float(np.interp(octave, range(len(_GAINS)), _GAINS))


def _lifted_peaks(known: Tensor, detail: Tensor) -> Tensor:
    """Beyond the data the contrast is lower, and so the peaks stand out less than scale invariance asks."""
    periodic = known - edge_mismatch(known)
    height = periodic + detail - blurred(periodic, _PEAK_SURROUNDINGS)
    return _in_octave(_LIFT * (height.clamp(*_LIFTED_HEIGHTS) - _LIFTED_HEIGHTS[0]))


def _in_octave(images: Tensor) -> Tensor:
    window = _band(*images.shape[-2:], False)[1].to(images.device)
    return filtered(_LARGEST_STEP * torch.tanh(images / _LARGEST_STEP), window)


def _read(known: Tensor) -> tuple[list[Tensor], Tensor, Tensor]:
    """Maps that describe the known sky; the amplitude of its finest scales; and the doubled angle of its gradients."""
    periodic = known - edge_mismatch(known)
    fine = periodic - blurred(periodic, 2.0)
    coarse = periodic - fine - blurred(periodic, 4.0)
    wide = blurred(fine**2, 5.0).clamp(min=0) + 1e-10
    amplitude = (0.5 * blurred(fine**2, 2.5).clamp(min=0) + 0.5 * wide).sqrt()
    slopes = (gradient(0.3 * known + 0.7 * fine) / amplitude) ** 2
    across, down, total = blurred(torch.stack([slopes.real, slopes.imag, slopes.abs()]), 3.5)
    alignment = torch.complex(across, down) / (total.abs() + 1e-6)
    context = [
        fine / amplitude,
        (fine - blurred(fine, 1.5)) / amplitude * 2,
        torch.asinh(coarse / amplitude) / 2,
        slopes.abs().sqrt().log1p(),
        2 * alignment.abs() - 1,
        (amplitude.log() + 3.5).clamp(-3, 3),
        (amplitude**2 / wide).log(),
        torch.asinh(blurred(fine**3, 5.0) / (wide * wide.sqrt() + 1e-9)),
        known.clamp(-4, 6) / 2,
    ]
    return context, amplitude, alignment


def _heading(alignment: Tensor, noise: Tensor) -> Tensor:
    """Filaments follow the isophotes only loosely. The scatter also picks a direction where they give none."""
    scatter = blurred(torch.stack([noise, noise.flip(-1, -2)]), 8.0) * 5
    heading = alignment + torch.complex(scatter[0], scatter[1])
    return heading / (heading.abs() ** 2 + 0.01).sqrt()


def _steer(noise: Tensor, heading: Tensor) -> list[Tensor]:
    """Angular harmonics of the noise about the heading. Their sum is noise smeared along the isophotes."""
    modes, turn = torch.fft.fft2(noise), torch.ones_like(heading)
    harmonics = []
    for window in _harmonic_windows(*noise.shape[-2:]).to(noise.device):
        harmonics.append((torch.fft.ifft2(modes * window) * turn).real)
        turn = turn * heading.conj()
    return harmonics


@lru_cache(maxsize=8)
def _harmonic_windows(rows: int, columns: int) -> Tensor:
    waves = wavevectors(rows, columns)
    radial = octave_window(np.abs(waves), PIXEL_FILL * 1.1) / (np.abs(waves) + 0.1)
    orders = 2 * np.arange(_HARMONICS + 1)[:, None, None]
    return torch.tensor(radial / np.sqrt(np.mean(radial**2)) * np.exp(1j * orders * np.angle(waves))).to(
        torch.complex64
    )


@lru_cache(maxsize=8)
def _band(rows: int, columns: int, open_ended: bool) -> tuple[Tensor, Tensor]:
    """Each mode's share in the knots of the learnt spectrum, and the octave's window."""
    radius = np.abs(wavevectors(rows, columns))
    knots = np.stack([np.interp(radius, np.linspace(0.22, 0.8, _KNOTS), row) for row in np.eye(_KNOTS)], axis=-1)
    window = np.sqrt(1 - known_window(radius, PIXEL_FILL / 2) ** 2) if open_ended else octave_window(radius, PIXEL_FILL)
    return torch.tensor(knots).float(), torch.tensor(window).float()
