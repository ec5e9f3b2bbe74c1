import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from polarsky.sphere.harmonics import gauss_grid, random_alm, synthesize, unit_vectors
from polarsky.sphere.tiles import Tile, mosaic

GRID = gauss_grid(96)
centres = st.tuples(st.sampled_from([0, np.pi]) | st.floats(0, np.pi), st.floats(0, 2 * np.pi))


@given(centres)
def test_a_cut_holds_the_sky_in_its_directions(centre):
    tile, axis = Tile(*centre, 0.02, (20, 31)), np.array([3.0, -5, 4])
    colatitude, east = tile.angles()
    expected = np.sin(unit_vectors(colatitude, tile.longitude + east) @ axis)
    assert tile.cut(np.sin(GRID.directions @ axis), GRID) == pytest.approx(expected, abs=0.03)
    assert tile.position(colatitude, east) == pytest.approx(np.indices(tile.shape), abs=1e-6)


@pytest.mark.parametrize("colatitude", [0.45, 1.3, 2.7])
def test_e_modes_stay_e_modes_in_a_tiles_frame(colatitude, rng):
    grid, band = gauss_grid(400), np.exp(-(((np.arange(131) - 100) / 10) ** 2))
    tile = Tile(colatitude, 1.0, 0.008, (64, 64))
    q, u = tile.cut_polarization(synthesize(random_alm(np.outer([1, 0], band), rng), grid, spin=2), grid)
    waves = np.fft.fftfreq(64)[:, None] + 1j * np.fft.fftfreq(64)
    flat = np.fft.ifft2(np.fft.fft2((q + 1j * u) * np.outer(*[np.hanning(64)] * 2)) * np.exp(-2j * np.angle(waves)))
    assert flat.imag.var() < 0.03 * flat.real.var()


@given(st.integers(0, 1000), st.floats(0.2, 0.5))
def test_a_mosaic_keeps_the_power_of_independent_panels_everywhere(seed, side):
    power = np.zeros(GRID.shape)
    for panel in mosaic(side, 0.03, np.random.default_rng(seed)):
        tile = panel.tile(0.02, margin=2)
        where, piece = panel.project(np.pad(np.ones(np.subtract(tile.shape, 2)), 1, "edge"), tile, GRID)
        power[where] += piece**2
    assert np.allclose(power, 1)


def test_a_panel_puts_back_what_was_cut(rng):
    sky = np.sin(GRID.directions @ [3.0, -5, 4])
    for panel in mosaic(0.5, 0.03, rng):
        tile = panel.tile(0.02, margin=4)
        where, piece = panel.project(tile.cut(sky, GRID), tile, GRID)
        assert piece == pytest.approx(sky[where] * panel.project(np.ones(tile.shape), tile, GRID)[1], abs=0.03)
