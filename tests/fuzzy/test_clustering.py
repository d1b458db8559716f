import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import jaxmig as jm
from jaxmig.fuzzy import subtractive_clustering


def chiu(data, radius):
    """The algorithm as published, refusing one point at a time."""
    unit = (data - data.min(axis=0)) / np.ptp(data, axis=0)
    distance = cdist(unit, unit)
    potential = np.exp(-4 * distance**2 / radius**2).sum(axis=1)
    first, rows = potential.max(), []
    while (share := potential.max() / first) > 0.15:
        best = potential.argmax()
        if share > 0.5 or share + distance[best, rows].min() / radius >= 1:
            rows.append(best)
            cut = potential[best] * np.exp(-4 * distance[best] ** 2 / (1.25 * radius) ** 2)
            potential = np.maximum(potential - cut, 0)
        else:
            potential[best] = 0
    return rows


@given(st.integers(0, 1000), st.sampled_from([90, 700]), st.floats(0.25, 1.0))
def test_matches_the_published_algorithm(seed, n, radius):
    rng = np.random.default_rng(seed)
    data = rng.normal(size=(n, 3)) + 3 * rng.integers(2, size=(n, 3))
    assert subtractive_clustering(data, radius).rows.tolist() == chiu(data, radius)


def test_trip_data(data):
    trips = np.loadtxt(data / "edge/trip_train75.csv", delimiter=",", skiprows=1)
    found = subtractive_clustering(trips, radius=0.5)
    np.testing.assert_array_equal(found.centres, trips[[20, 33, 16]])
    np.testing.assert_allclose(
        found.sigmas, [1.1621, 0.4117, 0.6555, 7.6139, 2.8931, 1.4395], atol=5e-5
    )


def test_robust_scaling_ignores_a_spike():
    data = np.random.default_rng(0).uniform(size=(700, 3))
    clean = subtractive_clustering(data)
    data[5] = 1000
    np.testing.assert_allclose(subtractive_clustering(data, scaling="robust").sigmas, clean.sigmas)
    assert len(subtractive_clustering(data).rows) == 1 < len(clean.rows)


def test_identical_rows_make_one_cluster():
    assert subtractive_clustering(np.ones((90, 3))).rows.tolist() == [0]


@pytest.mark.parametrize(
    "data", [[], [1, 2], [[np.nan]], [[np.inf]], [["a"]], np.zeros((200_001, 1))]
)
def test_refuses_bad_data(data):
    with pytest.raises(jm.InputError):
        subtractive_clustering(data)
