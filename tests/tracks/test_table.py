import json
import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxmig import InputError, Tracks


def make(rows, **settings):
    return Tracks(pd.DataFrame(rows, columns=["track", "frame", "x", "y"]), **settings)


def test_steps_turns_zero_steps_and_gaps():
    path = {0: (0, 0), 1: (1, 0), 2: (1, 2), 3: (1, 2), 4: (4, 6), 6: (0, 0), 7: (1, 0)}
    steps = make([("a", frame, *xy) for frame, xy in path.items()]).steps()
    nan = np.nan
    assert steps["frame"].tolist() == [1, 2, 3, 4, 7]
    np.testing.assert_allclose(steps["length"], [1, 2, 0, 5, 1])
    np.testing.assert_allclose(steps["turn"], [nan, np.pi / 2, nan, nan, nan])
    np.testing.assert_allclose(steps["parallel"], [nan, 0, 0, nan, nan])
    np.testing.assert_allclose(steps["perpendicular"], [nan, 2, 0, nan, nan])


@given(
    st.dictionaries(
        st.tuples(st.sampled_from([2, 10, "a", "B"]), st.sampled_from([-1, 0, 1, 2, 4, 10**12])),
        st.tuples(st.integers(-3, 3), st.integers(-3, 3)),
        min_size=1,
    )
)
def test_steps_match_a_lookup_in_any_row_order(points):
    rows = [(*key, *xy) for key, xy in points.items()]
    tracks = make(rows)
    expected = {
        (track, frame): math.dist(xy, points[track, frame - 1])
        for (track, frame), xy in points.items()
        if (track, frame - 1) in points
    }
    found = tracks.steps().set_index(["track", "frame"])["length"].to_dict()
    assert found == pytest.approx(expected)
    pd.testing.assert_frame_equal(make(rows[::-1]).to_frame(), tracks.to_frame())


def test_what_is_left_out_is_counted():
    rows = [(1, 0, 0, 0), (1, 0, 0, 0), (1, 1, 1, 0), (1, 2, 2, 0), (1, 2, 9, 9), (1, 3, 3, 0)]
    tracks = make([*rows, (1, 4, np.nan, 0), (None, 1, 0, 0)])
    assert tracks.steps()["frame"].tolist() == [1]
    assert sum(tracks.notes.values()) == 8 - tracks.n_points == 5
    assert "several spots in that frame: 2" in repr(tracks)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([], "no rows"),
        ([(1, 0, np.inf, 0)], "infinite"),
        ([(1, 0.5, 0, 0)], "whole numbers"),
        ([(1, 0, np.nan, 0)], "no usable points"),
    ],
)
def test_bad_tables(rows, message):
    with pytest.raises(InputError, match=message):
        make(rows)


@pytest.mark.parametrize(
    "ids",
    [
        [1, 2**60],
        ["1", "é"],
        [0.5, 1.0],
        [1, "1"],
        [("a", 1), ("a", 2)],
        pd.date_range("2020", periods=2),
    ],
)
def test_saving_keeps_ids_and_floats(ids):
    table = pd.DataFrame({"track": ids, "frame": 3, "x": 0.1 + 0.2, "y": [1e-300, np.nan]})
    table = pd.concat([table, table.assign(frame=4, y=1 / 3)]).assign(parent=[None, None, None, 7])
    tracks = Tracks(table, length_unit="micron", time_unit="sec", frame_interval=0.3)
    text = json.dumps(tracks.to_saved(), default=lambda array: array.tolist(), allow_nan=False)
    loaded = Tracks.from_saved(json.loads(text))
    assert repr(loaded) == repr(tracks)
    assert list(map(repr, loaded.ids)) == list(map(repr, tracks.ids))
    assert loaded.per_track("parent").dropna().tolist() == [7]
    np.testing.assert_array_equal(loaded.point_arrays(), tracks.point_arrays())
    assert loaded.select(ids[1]).n_points == 1


def test_select_filter_and_subsample():
    rows = [(track, frame, frame, 0) for track in (1, 2, 3) for frame in range(1, 3 * track)]
    table = make(rows).to_frame()
    tracks = Tracks(table.assign(well=np.where(table["track"] < 3, "A", "B"), t=table["frame"]))
    assert tracks.per_track("Well").to_dict() == {1: "A", 2: "A", 3: "B"}
    assert tracks.select([2, 3], well="A").ids.tolist() == [2]
    assert tracks.select(frame=range(3)).n_steps == 3
    assert tracks.filter_length(4).ids.tolist() == [2, 3]
    coarse = tracks.subsample(2)
    assert (coarse.frame_interval, coarse.steps()["length"].tolist()) == (2, [2] * 5)
    with pytest.raises(InputError, match="changes within track 1"):
        tracks.per_track("t")
    with pytest.raises(InputError, match="no well is 'C'"):
        tracks.select(well="C")


def test_drift_is_removed_from_each_movie():
    rng = np.random.default_rng(0)
    own = rng.normal(0, 0.1, (2, 40, 30, 2)).cumsum(axis=2)
    moved = own + rng.normal(0, 5, (2, 1, 30, 2)).cumsum(axis=2)
    well, cell, frame = np.indices(own.shape[:3]).reshape(3, -1)
    x, y = moved.reshape(-1, 2).T
    table = pd.DataFrame({"track": 40 * well + cell, "frame": frame, "x": x, "y": y, "well": well})
    steps = Tracks(table).remove_drift().step_arrays()
    # The median of 40 steps has an SD of 1.25 × 0.1 / √40 = 0.02.
    np.testing.assert_allclose(steps.dx, np.diff(own[..., 0]).ravel(), atol=0.08)
    with pytest.raises(InputError, match="needs 5 cells"):
        Tracks(table).select([0, 1]).remove_drift()


def test_units_are_compared_by_meaning():
    rows = [("<b>", 0, 0, 0)]
    tracks = make(rows, length_unit="um")
    tracks.check_same_units(make(rows, length_unit="Microns"))
    with pytest.raises(InputError, match="µm in these tracks, px in the others"):
        tracks.check_same_units(make(rows))
    with pytest.raises(InputError, match="frame intervals differ"):
        tracks.check_same_units(make(rows, length_unit="µm", frame_interval=2))
    assert "<b>" not in tracks._repr_html_()
