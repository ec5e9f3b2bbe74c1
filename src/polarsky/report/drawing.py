"""What the figures share."""

import numpy as np

from polarsky.inference.posterior import Posterior, density_level
from polarsky.sphere.harmonics import Array
from polarsky.sphere.maps import SkyMap

BLUE, ORANGE, GREY = "#1f5fa8", "#d9731a", "#6b6b6b"


def credible_levels(posterior: Posterior) -> list[float]:
    """The densities at the edges of the 95% and 68% regions."""
    widths = np.gradient(posterior.r_grid)[:, None]
    return [density_level(posterior.density, mass, widths) for mass in (0.95, 0.6827)]


def mollweide(sky_map: SkyMap, width: int = 720) -> tuple[Array, Array]:
    """The pixel behind each point of the image, and which points are on the sky. Longitude grows to the left."""
    x, y = np.meshgrid(np.linspace(-1, 1, width), np.linspace(-1, 1, width // 2 + 2)[1:-1])
    angle = np.arcsin(y)
    z, longitude = (2 * angle + np.sin(2 * angle)) / np.pi, -np.pi * x / np.cos(angle)
    radius = np.sqrt(1 - z**2)
    directions = np.stack([radius * np.cos(longitude), radius * np.sin(longitude), z], axis=-1)
    return sky_map.pixels_at(directions), np.hypot(x, y) <= 1
