"""Differentiable summaries of a patch's texture, which the generator learns to match."""

from functools import lru_cache

import numpy as np
import torch
from torch import Tensor

from polarsky.dust.images import blurred, gradient, trimmed, wavevectors

# In pixels, the deviations of the 12' and 80' beams on the 7.5' pixels of the third octave.
FINE_BEAM, COARSE_BEAM = 12 / 7.5 / 2.3548, 80 / 7.5 / 2.3548
_EDGE = 14
_BAND_CENTRES = np.geomspace(0.075, 0.72, 11)
_SCALES, _ORIENTATIONS = (0.56, 0.28, 0.14), 4


def texture(log_intensity: Tensor) -> dict[str, Tensor]:
    """Groups of (batch, statistic) for square patches seen through FINE_BEAM. None depends on the amplitude."""
    size = log_intensity.shape[-1] - 2 * _EDGE
    intensity = (log_intensity - log_intensity.mean(dim=(1, 2), keepdim=True)).exp()
    ratio = intensity / blurred(intensity, float(np.sqrt(COARSE_BEAM**2 - FINE_BEAM**2))).clamp(min=1e-6)
    inner = trimmed(ratio, size)
    standard = (inner - inner.mean(dim=(1, 2), keepdim=True)) / inner.std(dim=(1, 2), keepdim=True)
    # The log's own scales, with those that are too large for the patch taken out and the edges faded.
    detail = (log_intensity - blurred(log_intensity, 6.0)) * _taper(log_intensity.shape[-1]).to(ratio.device)
    modes = torch.fft.fft2(detail)
    return {
        "power": _band_powers(modes),
        "tails": _tails(standard),
        "minkowski": _minkowski(standard),
        "coherence": _coherence(ratio, size),
        "scattering": _scattering(modes, size),
        "ridges": _ridges(modes, size),
    }


def _band_powers(modes: Tensor) -> Tensor:
    """Over the power at the input's scales."""
    powers = ((modes.real**2 + modes.imag**2).flatten(1) @ _bands(modes.shape[-1]).to(modes.device)).log()
    return powers[:, 1:] - powers[:, :1].detach()


def _tails(standard: Tensor) -> Tensor:
    pixels = standard.flatten(1)
    ranks = [0, 2, 10, 50, 250, 1200]
    highest, lowest = (side.topk(ranks[-1] + 1).values[:, ranks] for side in (pixels, -pixels))
    moments = [torch.asinh((pixels**3).mean(dim=1)), pixels.abs().mean(dim=1).log()]
    lowest_share = lowest[:, 0] / (lowest[:, 0] + highest[:, 0])
    return torch.cat([torch.asinh(highest), torch.asinh(lowest), torch.stack([*moments, lowest_share], dim=1)], dim=1)


def _minkowski(standard: Tensor) -> Tensor:
    """Area, boundary and Euler number of soft excursion sets, from counts of their pixels, edges and squares."""
    across = torch.minimum(standard[:, :, 1:], standard[:, :, :-1])
    down = torch.minimum(standard[:, 1:], standard[:, :-1])
    squares = torch.minimum(across[:, 1:], across[:, :-1])
    area, edges, faces = (
        _soft_count(values)
        for values in (standard.flatten(1), torch.cat([across.flatten(1), down.flatten(1)], 1), squares.flatten(1))
    )
    return torch.cat([area, 2 * area - edges, area - edges + faces], dim=1)


def _soft_count(values: Tensor) -> Tensor:
    """How many values are above each of 14 thresholds from -2.5 to 4, whose steps are made into ramps."""
    position = (2 * values + 5.5).clamp(0, 14)
    below = position.detach().floor().clamp(max=13)
    histogram = values.new_zeros(len(values), 15).scatter_add(1, below.long(), 1 - position + below)
    return histogram.scatter_add(1, below.long() + 1, position - below).flip(1).cumsum(1)[:, :-1]


def _coherence(ratio: Tensor, size: int) -> Tensor:
    """How far the directions of gradients agree, from short filaments to long striations."""
    results = []
    for smoothing, reaches in ((0.75, (1.6, 3.0, 7.0)), (1.8, (4.0, 9.0))):
        slopes = gradient(blurred(ratio, smoothing)) ** 2
        directions = torch.view_as_real(slopes / (slopes.abs() + 0.02 * slopes.abs().median().detach())).movedim(-1, 0)
        for reach in reaches:
            results.append(
                (trimmed(blurred(directions, reach), size) ** 2).sum(dim=0).add(1e-8).sqrt().mean(dim=(1, 2))
            )
    return torch.stack(results, dim=1)


def _scattering(modes: Tensor, size: int) -> Tensor:
    """Moments of oriented wavelets: how sparse each scale is, and how its strength follows the coarser ones."""
    wavelets = trimmed(torch.fft.ifft2(modes[:, None, None] * _wavelets(modes.shape[-1]).to(modes.device)), size)
    real, imaginary = torch.view_as_real(wavelets[..., ::2, ::2]).movedim(-1, 0).contiguous()
    energies = real**2 + imaginary**2
    norms = energies.mean(dim=(2, 3, 4), keepdim=True).sqrt()
    strengths, bands = (energies + 1e-12).sqrt() / norms, (real / norms).sum(dim=2)
    local = strengths.mean(dim=2)
    deviations = strengths - local[:, :, None]
    results = [
        local.mean(dim=(2, 3)).log(),
        (local**2).mean(dim=(2, 3)).log(),
        torch.asinh((bands**3).mean(dim=(2, 3)) / 4),
        (local[:, :-1] * local[:, 1:]).mean(dim=(2, 3)).log(),
        (local[:, :-1] * bands[:, 1:]).mean(dim=(2, 3)),
        (local[:, :1] * bands[:, 2:]).mean(dim=(2, 3)),
        (bands[:, :-1] * bands[:, 1:]).mean(dim=(2, 3)),
        (deviations[:, :-1] * deviations[:, 1:]).mean(dim=(2, 3, 4)),
        # The sky has no grid, so neither axes nor diagonals may be favoured.
        (strengths[:, :, ::2] - strengths[:, :, 1::2]).mean(dim=(2, 3, 4)),
    ]
    return torch.cat(results, dim=1)


def _ridges(modes: Tensor, size: int) -> Tensor:
    """Moments of the curvature over its local strength, so that faint sky has as much say as bright.

    A ridge has as much shear as bulge, a blob has none, and a sharp one lines up from scale to scale.
    """
    bulge, plus, cross = torch.fft.irfft2(
        modes[:, None, :, : modes.shape[-1] // 2 + 1] * _curvatures(modes.shape[-1]).to(modes.device)[:, None],
        modes.shape[-2:],
    )[..., ::2, ::2]
    strength = (blurred(bulge**2 + plus**2 + cross**2, 4.0).clamp(min=0) + 1e-12).rsqrt()
    bulge, plus, cross = (trimmed(part * strength, size // 2 - 4) for part in (bulge, plus, cross))
    shear = (plus**2 + cross**2 + 1e-6).sqrt()
    aligned = plus[:, :-1] * plus[:, 1:] + cross[:, :-1] * cross[:, 1:]
    moments = [
        bulge**3,
        bulge * shear**2,
        bulge.abs() * shear,
        shear,
        aligned,
        aligned * bulge[:, :-1],
        aligned * bulge[:, 1:],
        bulge[:, :-1] ** 2 * bulge[:, 1:],
        bulge[:, :-1] * bulge[:, 1:] ** 2,
        bulge[:, :1] ** 2 * bulge[:, 2:],
    ]
    return torch.cat([moment.mean(dim=(2, 3)) for moment in moments], dim=1)


@lru_cache
def _curvatures(size: int) -> Tensor:
    """([bulge, plus, cross], scale, *half of the modes): second derivatives of Gaussians."""
    waves = wavevectors(size, size)[:, : size // 2 + 1]
    blurs = np.array([np.exp(-0.5 * (np.pi * deviation * np.abs(waves)) ** 2) for deviation in (0.6, 1.4, 2.8)])
    return torch.tensor(np.array([np.abs(waves) ** 2, (waves**2).real, (waves**2).imag])[:, None] * blurs).float()


@lru_cache
def _taper(size: int) -> Tensor:
    inside = np.minimum(np.arange(size), np.arange(size)[::-1])
    ramp = np.sin(np.pi / 2 * np.clip((inside - 7) / 11, 0, 1)) ** 2
    return torch.tensor(np.outer(ramp, ramp)).float()


@lru_cache
def _bands(size: int) -> Tensor:
    radius = np.log(np.abs(wavevectors(size, size)).ravel() + 1e-6)
    step = np.log(_BAND_CENTRES[1] / _BAND_CENTRES[0])
    bands = np.maximum(1 - np.abs(radius[:, None] - np.log(_BAND_CENTRES)) / step, 0)
    bands[:, 0] = (radius > np.log(0.025)) & (radius < np.log(0.06))
    return torch.tensor(bands / bands.sum(axis=0)).float()


@lru_cache
def _wavelets(size: int) -> Tensor:
    waves = wavevectors(size, size)
    radial = [np.exp(-0.5 * (np.log((np.abs(waves) + 1e-6) / centre) / 0.3) ** 2) for centre in _SCALES]
    angles = np.pi * np.arange(_ORIENTATIONS) / _ORIENTATIONS
    angular = np.maximum(np.cos(np.angle(waves) - angles[:, None, None]), 0) ** 6
    return torch.tensor(np.array(radial)[:, None] * angular).float()
