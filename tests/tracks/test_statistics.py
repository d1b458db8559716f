import itertools
from collections import defaultdict

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxmig as jm


def walks(n_tracks, n_steps, spread, keep=1.0, flow=0.0, seed=0):
    """Unit steps with normal turns, whose mean cosine is exp(−spread² / 2)."""
    rng = np.random.default_rng(seed)
    heading = rng.normal(0, spread, (n_tracks, n_steps)).cumsum(axis=1)
    z = (np.exp(1j * (heading + rng.uniform(0, 2 * np.pi, (n_tracks, 1)))) + flow).cumsum(axis=1)
    track, frame = np.indices(z.shape).reshape(2, -1)
    table = pd.DataFrame({"track": track, "frame": frame, "x": z.real.ravel(), "y": z.imag.ravel()})
    return jm.Tracks(table[rng.random(len(table)) < keep])


@given(
    st.dictionaries(
        st.tuples(st.integers(0, 2), st.integers(0, 20) | st.just(10**12)),
        st.tuples(st.floats(-9, 9), st.floats(-9, 9)),
        min_size=1,
    ),
    st.integers(1, 25),
)
def test_msd_matches_enumeration_of_pairs(points, max_lag):
    squares = defaultdict(list)
    for (a, p), (b, q) in itertools.permutations(points.items(), 2):
        if a[0] == b[0] and 0 < b[1] - a[1] <= max_lag:
            squares[a[0], b[1] - a[1]].append((p[0] - q[0]) ** 2 + (p[1] - q[1]) ** 2)
    rows = [(*key, *xy) for key, xy in points.items()]
    tracks = jm.Tracks(pd.DataFrame(rows, columns=["track", "frame", "x", "y"]))
    curve = jm.msd(tracks, max_lag, per_track=True).set_index(["track", "lag"])
    assert curve["pairs"].to_dict() == {key: len(each) for key, each in squares.items()}
    means = {key: np.mean(each) for key, each in squares.items()}
    assert curve["msd"].to_dict() == pytest.approx(means, abs=1e-9)


def test_msd_matches_trackpy():
    trackpy = pytest.importorskip("trackpy")
    tracks = walks(6, 50, 0.7)
    theirs = trackpy.imsd(tracks.to_frame().rename(columns={"track": "particle"}), 1, 1, 30)
    ours = jm.msd(tracks, 30, per_track=True).pivot(index="lag", columns="track", values="msd")
    np.testing.assert_allclose(ours, theirs, rtol=1e-9)


def test_curves_follow_the_known_ones_through_gaps():
    tracks, c, n = walks(600, 200, 0.7, keep=0.7), np.exp(-(0.7**2) / 2), np.arange(1, 21)
    known = n * (1 + c) / (1 - c) - 2 * c * (1 - c**n) / (1 - c) ** 2
    np.testing.assert_allclose(jm.msd(tracks, 20)["msd"], known, rtol=0.03)
    found = jm.direction_autocorrelation(tracks, 20)["autocorrelation"]
    np.testing.assert_allclose(found, c**n, atol=0.025)
    pooled = jm.motility(tracks).loc["all"]
    assert pooled["speed"] == pytest.approx(1)
    assert pooled["persistence"] == pytest.approx(c, abs=0.005)


def test_furth_recovers_a_walk_in_continuous_time():
    # Ten small turns a frame stand in for continuous turning: P = 2 / spread², D = v² P / 2.
    pooled = jm.motility(walks(300, 1500, 0.05**0.5, keep=0.7).subsample(10)).loc["all"]
    assert pooled["diffusion"] == pytest.approx(20, rel=0.05)
    assert pooled["persistence_time"] == pytest.approx(40, rel=0.06)


def test_furth_recovers_exact_curves_and_admits_what_it_cannot_know():
    lag = np.arange(1, 21)
    time = 10.0 * lag
    curves = {
        "persistent": 4 * 0.3 * (time - 25 * (1 - np.exp(-time / 25))),
        "diffusive": 4 * 2 * time,
        "ballistic": time**2,
        "still": 0 * time,
    }
    table = pd.concat(
        pd.DataFrame({"track": name, "lag": lag, "time": time, "msd": msd, "pairs": 50})
        for name, msd in curves.items()
    )
    found = jm.fit_furth(table)[["diffusion", "persistence_time"]]
    np.testing.assert_allclose(found, [[0.3, 25], [2, 0], [np.nan] * 2, [np.nan] * 2], rtol=1e-3)


@pytest.mark.filterwarnings("error")
def test_statistics_of_small_tracks():
    rows = [(1, 0, 0, 0), (1, 1, 3, 0), (1, 2, 3, 4), (1, 9, 99, 99), (2, 0, 1, 1)]
    tracks = jm.Tracks(pd.DataFrame(rows, columns=["track", "frame", "x", "y"]), frame_interval=2)
    each = jm.track_statistics(tracks)[["speed", "persistence", "straightness"]]
    np.testing.assert_allclose(each, [[1.75, 0, 5 / 7], [np.nan] * 3], atol=1e-12)
    alone = tracks.select(2)
    assert jm.motility(alone).iloc[0].dropna().to_dict() == {"tracks": 1, "steps": 0}
    assert jm.track_statistics(alone)["steps"].tolist() == [0]
    assert jm.direction_autocorrelation(alone).empty


def test_rayleigh_keeps_its_level_on_persistent_walks_and_finds_a_flow():
    p = [jm.rayleigh_test(walks(20, 30, 0.3, seed=seed))["p_value"].item() for seed in range(200)]
    assert 3 <= np.sum(np.less(p, 0.05)) <= 19  # 99% of Binomial(200, 0.05)
    flowing = jm.rayleigh_test(walks(60, 100, 1.0, flow=0.3j)).iloc[0]
    assert flowing["p_value"] < 1e-6
    assert flowing["direction"] == pytest.approx(np.pi / 2, abs=0.3)
