from dataclasses import replace

import numpy as np
import pytest

from polarsky import apply_cleaning, clean
from polarsky.sky.observing import observe
from polarsky.sky.presets import PRESETS


def combined(first, second, factor):
    return [
        replace(a, fields={name: a[name] + factor * b[name] for name in "QU"})
        for a, b in zip(first, second, strict=True)
    ]


@pytest.fixture
def noise(sky, rng):
    return observe(np.zeros((8, *sky.cmb.shape)), PRESETS["litebird-8"], 128, rng)[0]


@pytest.mark.parametrize("method", ["nilc", "bayes"])
def test_the_data_give_the_result_again(sky, results, method):
    again, result = apply_cleaning(results[method], sky.maps), results[method]
    assert np.allclose(again["B"], result.b_map["B"], atol=1e-5)
    assert np.allclose(again["U"], result.qu_map["U"], atol=1e-5)


def test_the_results_own_way_of_reading_maps_is_kept(sky):
    maps = [replace(band, unit=None) for band in sky.maps]
    result = clean(maps, "litebird-8", method="nilc", unit="uK_CMB", pixel_window=False)
    assert np.allclose(apply_cleaning(result, maps)["B"], result.b_map["B"], atol=1e-5)


def test_splits_average_to_the_result_and_differ_by_their_noise(sky, results, noise):
    result, inside = results["bayes"], results["bayes"].mask["MASK"] > 0.5
    first, second = (apply_cleaning(result, combined(sky.maps, noise, sign))["B"][inside] for sign in (1, -1))
    alone = apply_cleaning(result, noise)["B"][inside]
    assert np.std((first + second) / 2 - result.b_map["B"][inside]) < 0.03 * alone.std()
    assert np.std((first - second) / 2 - alone) < 0.03 * alone.std()


def test_samples_of_the_map_scatter_as_its_errors_say(results):
    b_map, inside = results["bayes"].b_map, results["bayes"].mask["MASK"] > 0.5
    pulls = ((results["bayes"].sample_b_maps(20) - b_map["B"]) / b_map["SIGMA_TOTAL"])[:, inside]
    assert pulls.std() == pytest.approx(1, abs=0.05)
    assert pulls.mean(axis=0).std() == pytest.approx(20**-0.5, rel=0.15)
