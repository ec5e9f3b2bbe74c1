"""Keep I > 0 and P < I in every pixel."""

import numpy as np

from polarsky.sphere.harmonics import Array

_LEAST_SHARE, _LARGEST_FRACTION = 0.02, 0.9
# A hole in I is filled, up to this share of the coarse sky, before Q and U are cut. They are far fainter, so
# cutting them would move their large scales by far more.
_FILLED_SHARE = 0.3
_CHUNK = 1 << 20


def make_physical(fields: dict[str, Array], coarse_log_intensity: Array) -> None:
    """Clip in place. Only the ringing beside the brightest sources and the deepest voids are touched."""
    maps = [values.reshape(-1) for values in (fields["I"], fields["Q"], fields["U"], coarse_log_intensity)]
    for start in range(0, maps[0].size, _CHUNK):
        i, q, u, coarse = (values[start : start + _CHUNK] for values in maps)
        needed, smooth = np.sqrt(q * q + u * u) / _LARGEST_FRACTION, np.exp(coarse)
        np.maximum(i, np.clip(needed, _LEAST_SHARE * smooth, _FILLED_SHARE * smooth), out=i)
        excess = np.maximum(needed / i, 1)
        q /= excess
        u /= excess
