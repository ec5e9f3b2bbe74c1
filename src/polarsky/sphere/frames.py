"""Rotations between the Galactic, equatorial and ecliptic frames (J2000)."""

from functools import cache

import ducc0
import numpy as np

from polarsky.sphere.harmonics import Array, lmax_of

_ASTROPY_NAMES = {"galactic": "galactic", "equatorial": "icrs", "ecliptic": "barycentricmeanecliptic"}


@cache
def rotation(source: str, target: str) -> Array:
    """The matrix that takes a unit vector in `source` to the same direction in `target`."""
    if source == target:
        return np.eye(3)
    from astropy.coordinates import SkyCoord  # Slow to import, and most maps are Galactic.

    axes = SkyCoord([0, 90, 0], [0, 0, 90], unit="deg", frame=_ASTROPY_NAMES[source])
    return np.asarray(axes.transform_to(_ASTROPY_NAMES[target]).cartesian.xyz)


def rotate_alm(alm: Array, source: str, target: str) -> Array:
    """E and B turn as scalars do, so this serves both."""
    if source == target:
        return alm
    from scipy.spatial.transform import Rotation

    angles = Rotation.from_matrix(rotation(source, target)).as_euler("zyz")
    return ducc0.sht.rotate_alm(alm.reshape(-1, alm.shape[-1]), lmax_of(alm), *angles).reshape(alm.shape)
