"""Files that once gave wrong steps without a word."""

import json
import re
import shlex

import numpy as np
import pandas as pd
import pytest
from exports import assert_steps, by_frame, shuffled_labels, true_lengths, walks

from jaxmig import InputError, Tracks, read_tracks
from jaxmig.cli import main

ONE, OTHER = walks(), walks(3, 9, seed=1)


def count(tracks, words):
    return sum(n for text, n in tracks.notes.items() if words in text)


def follow_advice(source):
    """Read `source` with the columns that its refusal names."""
    with pytest.raises(InputError) as refusal:
        read_tracks(source)
    return read_tracks(source, json.loads(re.search(r"columns=(\{.*\})", str(refusal.value))[1]))


@pytest.mark.parametrize("flags", [(False, True), (0, 1), ("false", "true"), ("FALSCH", "WAHR")])
def test_predicted_points_are_left_out(write, flags):
    predicted = ONE.index.isin([3, 4, 17])
    tracks = read_tracks(write(ONE.assign(dummy=np.array(flags)[predicted.astype(int)])))
    assert_steps(tracks, ONE[~predicted])
    assert count(tracks, "predicted") == 3


def test_a_dummy_variable_is_not_a_flag():
    assert_steps(read_tracks(ONE.assign(dummy=ONE["track"] % 2)), ONE)


@pytest.mark.parametrize("mark", [0, -1, -999])
@pytest.mark.parametrize("rows", [[5], [0, 1, 2], [9, 10, 11, 30], [12], range(12, 30)])
def test_lost_cells(mark, rows):
    table = ONE.copy()
    table.loc[rows, ["x", "y"]] = mark
    tracks = read_tracks(table)
    assert_steps(tracks, ONE.drop(index=rows))
    assert count(tracks, "lost cell") == len(rows)


def test_tracks_may_start_at_the_origin_and_return_to_it():
    table = ONE.assign(**(ONE[["x", "y"]] - ONE.groupby("track")[["x", "y"]].transform("first")))
    table.loc[[1, 14], ["x", "y"]] = 0
    assert_steps(read_tracks(table), table)


@pytest.mark.parametrize("mark", ["-1", "ø", "None", -1, -1.0])
@pytest.mark.parametrize("kind", [object, "category"])
@pytest.mark.parametrize("name", ["{}", "cell {}"])
def test_marks_for_no_track(write, mark, kind, name):
    table = pd.concat(
        [ONE.assign(track=ONE["track"].map(name.format)), OTHER[:9].assign(track=mark)]
    )
    for source in table.astype({"track": kind}), write(table):
        assert_steps(read_tracks(source), ONE)


def test_hidden_tracks(write):
    tracks = read_tracks(write(ONE.assign(TRACK_VISIBLE=(ONE["track"] != 2).astype(int))))
    assert_steps(tracks, ONE[ONE["track"] != 2])
    assert count(tracks, "track filter") == 1


@pytest.mark.parametrize("name", ["Tracking ID", "Nuclei - Track ID", "cell_track_id"])
def test_a_tracking_id_wins_over_a_label(name):
    table = ONE.rename(columns={"track": name}).assign(Label=shuffled_labels(ONE))
    assert_steps(read_tracks(table), ONE)


def test_a_label_that_jumps_points_to_the_column_that_does_not():
    table = ONE.rename(columns={"track": "who"}).assign(Label=shuffled_labels(ONE))
    assert_steps(follow_advice(table), ONE)


@pytest.mark.parametrize("cells", [3, 30, 400])
@pytest.mark.parametrize("name", ["label", "track"])
def test_labels_that_were_never_linked(cells, name):
    table = walks(cells)
    table = table.drop(columns="track").assign(**{name: shuffled_labels(table)})
    with pytest.raises(InputError, match="nothing was tracked") as refusal:
        read_tracks(table)
    assert "columns=" not in str(refusal.value)


@pytest.mark.parametrize("cells", [20, 60, 400])
def test_labels_in_reading_order_were_never_linked(cells):
    table = walks(cells, 30)
    label = table.groupby("frame")["y"].rank(method="first").astype(int)
    with pytest.raises(InputError, match="nothing was tracked"):
        read_tracks(table.drop(columns="track").assign(label=label))


def test_random_positions_and_no_movement():
    table = walks(10, 20)
    x, y = np.random.default_rng(0).uniform(0, 500, (2, len(table)))
    with pytest.raises(InputError, match="jump across the field"):
        read_tracks(table.assign(x=x, y=y))
    with pytest.raises(InputError, match="no cell ever moves"):
        read_tracks(table.assign(x=table["track"] * 10, y=3))


def test_true_tracks_are_never_refused_or_changed():
    rng = np.random.default_rng(0)
    for _ in range(150):
        cells, frames = rng.choice([1, 2, 3, 8, 60]), rng.choice([2, 3, 6, 20, 80])
        speed = rng.choice([1, 8], (cells, frames, 1), p=[0.7, 0.3]) * rng.lognormal(
            0, 0.5, (cells, 1, 1)
        )
        moves = rng.normal(size=(cells, frames, 2)) * speed
        starts = rng.uniform(0, rng.choice([30, 300, 3000]), (cells, 1, 2))
        path = moves.cumsum(axis=1)
        path = path - path[:, :1] if rng.random() < 0.3 else path + starts
        x, y = path.reshape(-1, 2).round(rng.choice([1, 3])).T
        table = walks(cells, frames).assign(x=x, y=y)
        assert_steps(
            read_tracks(table.rename(columns={"track": rng.choice(["track", "ID"])})), table
        )


@pytest.mark.parametrize("seed", range(4))
def test_a_few_fast_cells_in_a_crowd_are_tracks(seed):
    rng = np.random.default_rng(seed)
    speed = rng.choice([1, 15], (100, 40, 1), p=[0.8, 0.2])
    x, y = (rng.normal(size=(100, 40, 2)) * speed).cumsum(axis=1).reshape(-1, 2).T
    table = walks(100, 40).assign(x=x, y=y)
    assert_steps(read_tracks(table.rename(columns={"track": "ID"})), table)


def test_what_is_only_odd_is_counted():
    assert read_tracks(ONE).notes == {}
    table = pd.concat([ONE, ONE[:12].assign(track=9)], ignore_index=True)
    table.loc[15:18, ["x", "y"]] = np.nan
    table.loc[30:35, "x"] += 400
    tracks = read_tracks(table := table.interpolate().round(4))
    assert_steps(tracks, table)
    assert [count(tracks, words) for words in ("jump", "interpolated", "repeat")] == [1, 4, 1]
    assert count(read_tracks([ONE, ONE]), "repeat") == 4


@pytest.mark.parametrize("names", [("Nuclei - Centroid X", "Nuclei - Centroid Y"), ("x", "y")])
def test_row_and_column_of_a_plate(names):
    wells = [
        ONE.assign(Row=2, Column=3),
        OTHER.assign(Row=2, Column=4),
        ONE.assign(Row=3, Column=3),
    ]
    table = pd.concat(wells).sample(frac=1, random_state=0)
    assert_steps(read_tracks(table.rename(columns=dict(zip("xy", names, strict=True)))), *wells)
    with pytest.raises(InputError, match="no column for x, y"):
        read_tracks(table.rename(columns={"x": "a", "y": "b"}))
    with pytest.raises(InputError, match="holds no positions"):
        read_tracks(table.drop(columns=["x", "y"]))
    assert_steps(read_tracks(ONE.rename(columns={"x": "Column", "y": "Row"})), ONE)


@pytest.mark.parametrize("order", [by_frame, lambda table: table])
@pytest.mark.parametrize("header", [False, True])
@pytest.mark.parametrize(
    "movies", [(ONE, OTHER), (OTHER, ONE, walks(seed=2)), (ONE[:12], OTHER[:9])]
)
def test_pasted_tables(write, order, header, movies):
    texts = [
        order(each).to_csv(index=False, header=header or not i) for i, each in enumerate(movies)
    ]
    tracks = read_tracks(write("".join(texts)))
    assert_steps(tracks, *movies)
    assert tracks.per_track("movie").nunique() == len(movies)


def test_pasted_trackmate_tables_keep_their_lines(write):
    head = "TRACK_ID,FRAME,POSITION_X,POSITION_Y,POSITION_T\nTrack,Frame,X,Y,T\n,,(um),(um),(sec)\n"
    movies = [
        each.assign(t=each["frame"] * 30).groupby("track").sample(frac=1, random_state=0)
        for each in (ONE, OTHER)
    ]
    text = "".join(head + each.to_csv(index=False, header=False) for each in movies)
    assert_steps(read_tracks(write(text)), ONE, OTHER)
    with pytest.raises(InputError, match="line 82: POSITION_X is inf"):
        read_tracks(write(text + "3,9,inf,0,270\n"))


def test_pasted_tables_that_share_no_frame():
    later = OTHER[:9].assign(frame=OTHER["frame"] + 12)
    assert_steps(read_tracks(pd.concat([ONE, later])), ONE, later)
    in_two_sittings = pd.concat([ONE[ONE["frame"] < 6], ONE[ONE["frame"] >= 6]])
    assert_steps(read_tracks(in_two_sittings), ONE)


def test_movies_that_share_ids_in_no_order_are_refused():
    with pytest.raises(InputError, match="several movies"):
        read_tracks(pd.concat([ONE, OTHER]).sample(frac=1, random_state=0))


def test_movies_whose_frames_count_on():
    later = OTHER.assign(frame=OTHER["frame"] + 12)
    assert_steps(read_tracks(pd.concat([ONE, later])), ONE, later)
    bumped = ONE.assign(x=ONE["x"] + 300 * (ONE["frame"] > 5))
    assert_steps(read_tracks(bumped), bumped)


def cellprofiler(movies):
    """One table whose image numbers count on, and in which objects are numbered at random."""
    tables, images = [], 1
    for movie in movies:
        number = shuffled_labels(movie)
        parent = number.groupby(movie["track"]).shift(fill_value=0)
        columns = {
            "ImageNumber": movie["frame"] + images,
            "ObjectNumber": number,
            "Location_Center_X": movie["x"],
            "Location_Center_Y": movie["y"],
            "TrackObjects_Label_30": movie["track"],
            "TrackObjects_ParentImageNumber_30": (movie["frame"] + images - 1) * (parent > 0),
            "TrackObjects_ParentObjectNumber_30": parent,
        }
        tables.append(pd.DataFrame(columns).sort_values(["ImageNumber", "ObjectNumber"]))
        images += movie["frame"].max() + 1
    return pd.concat(tables, ignore_index=True)


@pytest.mark.parametrize("prefix", ["", "Nuclei_"])
@pytest.mark.parametrize(
    "without", ["nothing", "Label", "ParentImage", "Label|ParentImage", "Parent"]
)
def test_cellprofiler_movies(prefix, without):
    table = cellprofiler([ONE, OTHER])
    table = table.drop(columns=table.filter(regex=without).columns)
    table.columns = [*table.columns[:2], *(prefix + table.columns[2:])]
    tracks = read_tracks(table)
    assert_steps(tracks, ONE, OTHER)
    assert tracks.n_tracks == 7
    assert_steps(read_tracks(pd.concat([cellprofiler([ONE]), cellprofiler([OTHER])])), ONE, OTHER)


def test_cellprofiler_divisions():
    rows = [
        (1, 1, 0, 0, 0),
        (2, 1, 1, 1, 1),
        (3, 1, 5, 2, 1),
        (3, 2, -5, 2, 1),
        (4, 1, -8, 3, 2),
        (4, 2, 7, 3, 1),
    ]
    names = "ImageNumber ObjectNumber Location_Center_X TrackObjects_ParentImageNumber_9 "
    names += "TrackObjects_ParentObjectNumber_9"
    table = pd.DataFrame(rows, columns=names.split()).assign(
        Location_Center_Y=4, TrackObjects_Label_9=1
    )
    tracks = read_tracks(table)
    assert sorted(tracks.steps()["length"]) == [1, 2, 3]
    assert tracks.per_track("parent").dropna().tolist() == ["1_1", "1_1"]


def test_the_advice_for_ids_that_repeat_works(write, capsys):
    movies = [
        walks(seed=seed).assign(condition="ab"[seed % 2], **{"my dish": seed // 2})
        for seed in range(4)
    ]
    path = write(pd.concat(movies))
    assert_steps(follow_advice(path), *movies)
    with pytest.raises(InputError) as refusal:
        read_tracks(path)
    main(["describe", str(path), *shlex.split(str(refusal.value).rpartition(" or ")[2])])
    assert "16 tracks" in capsys.readouterr().out


def timed(table, minutes):
    """`table` with times, from the minutes that each link takes."""
    clock = np.append(0, np.cumsum(np.broadcast_to(minutes, table["frame"].max())))
    return table.assign(time_min=clock[table["frame"]])


@pytest.mark.parametrize("counted", [True, False])
@pytest.mark.parametrize("options", [{}, {"frame_interval": 5}])
def test_intervals_that_differ_or_change(counted, options):
    def read(table):
        read_tracks(table if counted else table.drop(columns="frame"), **options)

    for other in 6, 10, 15:
        slow = timed(OTHER, other).assign(track=OTHER["track"] + 10, condition="B")
        table = pd.concat([timed(ONE, 5).assign(condition="A"), slow])
        with pytest.raises(InputError, match=f"differ: 5 min in A, {other} min in B"):
            read(table)
        with pytest.raises(InputError, match=r"frame intervals differ: .* in track"):
            read(table.drop(columns="condition"))
    moment = "frame 7" if counted else r"\d+ min"
    for first, second in (5, 15), (10, 5), (4, 6):
        with pytest.raises(InputError, match=f"changes from {first} to {second} min at {moment}"):
            read(timed(ONE, [first] * 7 + [second] * 4))


@pytest.mark.parametrize("counted", [True, False])
@pytest.mark.parametrize("pause", [8, 10, 600])
def test_a_pause_is_not_a_step(counted, pause):
    table = timed(ONE, [5] * 6 + [pause] + [5] * 4)
    tracks = read_tracks(table if counted else table.drop(columns="frame"))
    assert_steps(tracks, ONE[ONE["frame"] <= 6], ONE[ONE["frame"] > 6])
    assert (tracks.n_tracks, tracks.frame_interval, count(tracks, "do not take one")) == (4, 5, 4)
    if counted:
        assert tracks.to_frame()["source_frame"].tolist() == ONE["frame"].tolist()


def test_a_pause_in_one_movie_leaves_the_others_whole():
    whole = timed(OTHER, 5).assign(track=OTHER["track"] + 10)
    tracks = read_tracks(pd.concat([timed(ONE, [5] * 3 + [60] + [5] * 7), whole]))
    assert_steps(tracks, ONE[ONE["frame"] <= 3], ONE[ONE["frame"] > 3], OTHER)


def test_jittered_and_rounded_times_lose_no_step():
    table = walks(5, 200)
    jitter = np.random.default_rng(0).uniform(-0.1, 0.1, len(table))
    for time in 1.5 * (table["frame"] + jitter), (1.5 * table["frame"]).round():
        tracks = read_tracks(table.assign(time_min=time))
        assert_steps(tracks, table)
        assert tracks.frame_interval == pytest.approx(1.5, rel=0.01)


def test_wrong_times_can_be_set_aside():
    table = timed(ONE, [5] * 7 + [15] * 4)
    tracks = read_tracks(table, {"time": None}, frame_interval=2)
    assert_steps(tracks, ONE)
    assert tracks.frame_interval == 2


def test_dates():
    table = ONE.drop(columns="frame")
    stamps = pd.Timestamp("2020-03-12 20:00") + pd.to_timedelta(ONE["frame"], "h")
    for order in "%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p", "%d.%m.%Y %H:%M":
        tracks = read_tracks(table.assign(time=stamps.dt.strftime(order)))
        assert (tracks.n_steps, tracks.frame_interval) == (44, 3600)
    earlier = (stamps - pd.Timedelta(days=9)).dt.strftime("%d/%m/%Y %H:%M")
    with pytest.raises(InputError, match=r"unknown order.*year first"):
        read_tracks(table.assign(time=earlier))


@pytest.mark.parametrize("name", ["{}", "cell {}"])
def test_ids_and_labels_in_first_rows_only(write, name):
    table = pd.concat([ONE.assign(condition="a"), OTHER.assign(condition="b")], ignore_index=True)
    first = table["frame"] == 0
    table["condition"] = table["condition"].where(first & (table["track"] == 1))
    tracks = read_tracks(write(table.assign(track=table["track"].map(name.format).where(first))))
    assert_steps(tracks, ONE, OTHER)
    assert tracks.labels("condition").tolist() == [*"aaaabbb"]


def test_spots_without_a_track_get_none():
    for table in ONE, by_frame(ONE):
        tracks = read_tracks(table.assign(track=table["track"].where(table["track"] < 3)))
        assert_steps(tracks, ONE[ONE["track"] < 3])


@pytest.mark.parametrize("rows", [[5], range(12)])
@pytest.mark.parametrize("restart", [0, 10])
def test_a_label_in_another_case(rows, restart):
    drug = OTHER.assign(condition="Drug", track=OTHER["track"] + restart)
    table = pd.concat([ONE.assign(condition="Control"), drug], ignore_index=True)
    table.loc[rows, "condition"] = "control"
    tracks = read_tracks(table)
    assert_steps(tracks, ONE, OTHER)
    assert set(tracks.labels("condition")) == {"Control", "Drug"}


def test_case_matters_where_it_tells_cells_apart():
    tracks = read_tracks(pd.concat([ONE.assign(condition="Aa"), OTHER.assign(condition="aa")]))
    assert_steps(tracks, ONE, OTHER)
    table = ONE.assign(track=np.repeat(["a", "A", "b", "c"], 12))
    table.loc[30, "track"] = "B"
    assert_steps(read_tracks(table), ONE)


def test_a_frame_interval_in_the_files_own_unit(write, capsys):
    minute, two = (write(ONE.assign(time_s=ONE["frame"] * n), f"{n}.csv") for n in (60, 120))
    with pytest.raises(InputError, match="60 means minutes, but the file states 60 s"):
        read_tracks(minute, frame_interval=60)
    assert read_tracks(minute, frame_interval=60, time_unit="s").frame_interval == 60
    assert read_tracks(minute, frame_interval=1).notes == {}
    assert count(read_tracks(minute, frame_interval=5), "60 s in the file") == len(ONE)
    with pytest.raises(InputError, match="60 s in 60, 120 s in 120"):
        read_tracks([minute, two], frame_interval=1)
    assert main(["compare", str(minute), str(two), "--frame-interval", "1"]) != 0
    assert "60 s in 60, 120 s in 120" in capsys.readouterr().err
    main(["describe", str(minute), str(two), "--frame-interval", "1", "--columns", "time=none"])
    assert "8 tracks" in capsys.readouterr().out
    assert read_tracks([minute, timed(OTHER, 1)]).frame_interval == 60


def test_a_trackmate_table_without_units_is_not_scaled_on_a_guess(write):
    table = ONE.set_axis(["TRACK_ID", "FRAME", "POSITION_X", "POSITION_Y"], axis=1)
    path = write(table.assign(POSITION_T=table["FRAME"] * 60))
    with pytest.raises(InputError, match="scale them twice"):
        read_tracks(path, pixel_size=0.5)
    assert_steps(read_tracks(path, length_unit="µm"), ONE)
    assert_steps(read_tracks(path, pixel_size=2, length_unit="µm"), ONE * [1, 1, 2, 2])


def test_repeated_flags_add_up(write, tmp_path, capsys):
    with pd.ExcelWriter(book := tmp_path / "book.xlsx") as sheets:
        for name, table in {"a": ONE, "b": OTHER, "c": walks(2, seed=2)}.items():
            table.to_excel(sheets, sheet_name=name, index=False)
    for flags in "--sheet a --sheet c", "--select condition=a --select Condition=c":
        main(["describe", str(book), *flags.split()])
        assert "6 tracks" in capsys.readouterr().out


NAMES = (
    "Label ID Object Row Column Slice Area Velocity_X Velocity_Y Stage_Position_X Parent_Track_ID "
    "x_min y_min X1 Y1 Site Well Group Series Position Z Channel Time Lineage_ID Mean Dummy Cell"
)


def test_renaming_reordering_or_adding_columns_never_gives_other_steps():
    rng, read = np.random.default_rng(0), 0
    for seed in range(250):
        truth = walks(seed=seed)
        table = truth if seed % 2 else by_frame(truth)
        fillers = [
            rng.uniform(0, 500, len(table)),
            rng.integers(0, 4, len(table)),
            rng.choice(["a", "b"], len(table)),
            np.arange(len(table)),
            shuffled_labels(table, seed),
            3,
        ]
        added = rng.choice(NAMES.split(), rng.integers(4), replace=False)
        table = table.assign(**{name: fillers[rng.integers(len(fillers))] for name in added})
        old = rng.choice(["track", "frame", "x", "y"])
        new = rng.choice([old, old.upper(), f"cell {old}", f"{old} (a.u.)", "other"])
        table = table.rename(columns={old: new})
        try:
            tracks = read_tracks(table[rng.permutation(table.columns)])
        except InputError:
            continue
        read += 1
        assert np.array_equal(
            np.sort(tracks.steps()["length"]).round(6), true_lengths(truth).round(6)
        ), (seed, list(table))
    assert read > 150


def test_the_constructor_takes_positions_as_they_are():
    assert Tracks(ONE.assign(x=1, y=1)).n_steps == 44


def test_shared_troubles(data):
    folder = data / "troubles"
    causes = {
        "untracked_labels.csv": "nothing was tracked",
        "res_track.txt": "holds no positions",
        "tm_tracks_table.csv": "track table",
        "us_dates.csv": "unknown order",
        "two_intervals.csv": "5 min in A, 15 min in B",
        "interval_change.csv": "from 5 to 15 min at frame 6",
    }
    for name, right in json.loads((folder / "expected.json").read_bytes()).items():
        if "refuse" in right:
            with pytest.raises(InputError, match=causes[name]):
                read_tracks(folder / name)
            continue
        tracks = read_tracks(folder / name)
        interval = f"{tracks.frame_interval:g} {tracks.time_unit}"
        found = {
            "steps": tracks.n_steps,
            "path_length": pytest.approx(tracks.steps()["length"].sum(), abs=1e-3),
            "length_unit": tracks.length_unit,
            "frame_interval": None if tracks.time_unit == "frame" else interval,
        }
        assert right == {key: found.get(key, right[key]) for key in right}, name
    for path in (data / "studies").rglob("*.csv"):
        assert read_tracks(path).n_steps
