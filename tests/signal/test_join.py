import numpy as np
import pandas as pd
import pytest

import jaxmig as jm


def tables(tracks_from=0, signal_from=0):
    """Two tracks of ten images, whose value is the state of the step that ends in the image."""
    track, image = np.repeat([1, 2], 10), np.tile(np.arange(10), 2)
    state = image % 2 + 1
    states = pd.DataFrame({"track": track, "frame": image + tracks_from, "state": state})
    signal = pd.DataFrame({"track": track, "frame": image + signal_from, "foci": state})
    return states[image > 0], signal


def join(states, signal, **options):
    return jm.state_association(states, signal=signal, resamples=99, **options)


def check(result, rows=18):
    assert result.table["mean"].tolist() == [1, 2]
    assert len(result.data) == rows


@pytest.mark.parametrize("ids", [(1.0, 2.0), ("1", " 2"), ("001", "2.0")])
def test_ids_match_across_types_and_columns_across_case(ids):
    states, signal = tables()
    signal["track"] = signal["track"].map(dict(zip((1, 2), ids, strict=True)))
    result = join(states, signal.astype({"frame": float}).rename(columns=str.upper)[::-1])
    check(result)
    assert result.cells["track"].unique().tolist() == [1, 2]


def test_ids_that_differ_only_in_zeros_are_refused():
    states, signal = (t.assign(track=t["track"].map({1: "1", 2: "01"})) for t in tables())
    with pytest.raises(jm.InputError, match="tracks 1 and 01"):
        join(states, signal)


def test_ids_match_after_a_trip_through_a_file(tmp_path):
    from jaxmig.files.spreadsheet import write_csv

    for ids in ({1: "-drug", 2: "+drug"}, {1: ("A1", 1), 2: ("A2", 1)}):
        states, signal = (t.assign(track=t["track"].map(ids.get)) for t in tables())
        write_csv(signal, tmp_path / "signal.csv")
        check(join(states, tmp_path / "signal.csv"))


@pytest.mark.parametrize(("tracks_from", "signal_from"), [(0, 1), (1, 0)])
def test_counting_from_zero_and_from_one_is_asked_about(tracks_from, signal_from):
    states, signal = tables(tracks_from, signal_from)
    offset = tracks_from - signal_from
    with pytest.raises(jm.InputError, match=f"frame offset of {offset} "):
        join(states, signal)
    check(join(states, signal, frame_offset=offset))
    assert join(states, signal, frame_offset=0).table["mean"].tolist() == [2, 1]


@pytest.mark.parametrize("first", [0, 1, 7])
def test_tables_that_agree_are_joined(first):
    states, signal = tables(first, first)
    check(join(states, signal))
    check(join(states, signal[signal["frame"] > first]))
    check(join(states[states["frame"] != first + 4], signal), rows=16)


def test_subsampled_tracks_are_asked_about():
    states, signal = tables()
    states = states[states["frame"] <= 9 // 2]
    with pytest.raises(jm.InputError, match="subsampled"):
        join(states, signal)
    check(join(states, signal, frame_offset=0), rows=8)


def test_every_row_left_out_is_counted_and_shown():
    states, signal = tables()
    states = pd.concat([states, states[:3].assign(track=8)])
    signal.loc[5, "foci"] = np.nan
    signal = pd.concat([signal.drop(7), signal[:2], signal[:4].assign(track="x")])
    result = join(states, signal)
    check(result, rows=16)
    assert result.left_out == {
        "repeated signal rows": 2,
        "states rows of tracks with no signal (8)": 3,
        "signal rows of tracks with no states (x)": 4,
        "states rows with no signal in their frame": 1,
        "signal rows with no state in their frame (a track's first has none)": 2,
        "rows with foci missing": 1,
    }
    assert "Left out: 3 states rows of tracks with no signal (8)" in repr(result)


def test_tables_that_cannot_be_joined():
    states, signal = tables()
    for other, message in (
        (signal.assign(track=signal["track"] + 5), "states have 1, 2 and the signal has 6, 7"),
        (signal.assign(frame=signal["frame"] + 50), "frames 1 to 9 and the signal has 50 to 59"),
        (pd.concat([signal, signal[3:4].assign(foci=9)]), "different rows for track 1, frame 3"),
        (signal.drop(columns="track"), "the signal table.*track"),
        (signal[:0], "no rows"),
        ([1, 2], "DataFrame or a file"),
    ):
        with pytest.raises(jm.InputError, match=message):
            join(states, other)


def test_ordered_state_names_keep_their_order():
    states, signal = tables()
    names = pd.Categorical.from_codes(states["state"] - 1, ["slow", "fast", "unused"])
    assert join(states.assign(state=names), signal).table["state"].tolist() == ["slow", "fast"]


def test_daughters_whose_ids_are_one_number_stay_apart(tmp_path):
    rows = [f"{name},{t},{t % 2},{t}" for name in ("1.1", "1.10") for t in range(6)]
    (tmp_path / "t.csv").write_text("\n".join(["track,frame,state,foci", *rows]))
    assert jm.state_association(tmp_path / "t.csv").data["track"].nunique() == 2
