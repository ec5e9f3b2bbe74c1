import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from polarsky.sphere.harmonics import gauss_grid, healpix_grid, random_alm, spectrum, synthesize
from polarsky.sphere.minkowski import functionals, functionals_on_sphere, gaussian_functionals, overlap

THRESHOLDS = np.linspace(-3, 3, 13)


def assert_close(found, expected, share):
    assert np.all(np.abs(found - expected) <= share * np.abs(expected).max(axis=1, keepdims=True))


def test_a_disc_and_a_ring():
    radius = np.hypot(*np.meshgrid(np.linspace(-5, 5, 101), np.linspace(-5, 5, 201)))
    disc, ring = (
        100 * functionals(image, [0], 0.1, 0.05)[:, 0] for image in (3.01 - radius, 1.01 - np.abs(radius - 3))
    )
    assert disc == pytest.approx([np.pi * 3.01**2, 2 * np.pi * 3.01, 1], rel=1e-3)
    assert ring == pytest.approx([12 * np.pi * 1.01, 12 * np.pi, 0], rel=1e-3)


@pytest.mark.parametrize(("threshold", "islands"), [(0.4, 1), (0.6, 2)])
def test_the_middle_of_a_saddle_decides_whether_it_joins(threshold, islands):
    assert 9 * functionals(np.pad(np.eye(2), 1), [threshold])[2, 0] == pytest.approx(islands)


def test_a_flat_gaussian_field_follows_the_analytic_curves(rng):
    image = gaussian_filter(rng.standard_normal((1200, 1200)), 3.0, mode="wrap")
    assert_close(functionals(image / image.std(), THRESHOLDS), gaussian_functionals(THRESHOLDS, 1 / 3.0), 0.04)


def test_a_masked_gaussian_sky_follows_the_analytic_curves(rng):
    ell, grid = np.arange(201), gauss_grid(800)
    alm = random_alm(1.0 * (ell > 100), rng)
    variances = spectrum(alm) * (2 * ell + 1) / (4 * np.pi)
    mask = np.clip(4 * np.abs(np.cos(grid.colatitude)) - 1, 0, 1)
    found = functionals_on_sphere(synthesize(alm, grid) / variances.sum() ** 0.5, grid, 200, THRESHOLDS, mask)
    assert_close(found, gaussian_functionals(THRESHOLDS, np.average(ell * (ell + 1), weights=variances) ** 0.5), 0.05)


def test_two_tilted_caps_on_the_sphere():
    grid, thresholds = healpix_grid(256), np.linspace(0.2, 0.8, 7)
    height = np.sqrt(thresholds)
    found = 4 * np.pi * functionals_on_sphere((grid.directions @ [0.48, 0.6, 0.64]) ** 2, grid, 2, thresholds)
    expected = np.array([4 * np.pi * (1 - height), 4 * np.pi * np.sqrt(1 - thresholds), np.full(7, 2)])
    assert found == pytest.approx(expected, rel=0.01)
    with pytest.raises(ValueError, match="even steps"):
        functionals_on_sphere(grid.colatitude, grid, 2, height)


def test_overlap_is_shared_over_joint_area():
    band = np.array([-1.0, 1])[:, None, None] * np.ones((3, 5))
    assert overlap(band, band + np.array([0, 1, 3])[:, None]) == pytest.approx([1, 1 / 3, 0])


def test_a_set_and_its_complement_agree_in_any_order_of_thresholds(rng):
    """White noise has every kind of square, and this image spans several strips."""
    image, thresholds = rng.standard_normal((400, 300)), rng.permutation(THRESHOLDS)
    weights = rng.integers(3, size=(399, 299))
    area, length, euler = functionals(image, thresholds, 0.5, 2.0, weights)
    assert functionals(-image.T, -thresholds, 2.0, 0.5, weights.T) == pytest.approx(
        np.array([1 - area, length, -euler])
    )
    assert np.all(np.diff(area[np.argsort(thresholds)]) < 0)
