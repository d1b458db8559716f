import io
import json
import random

import numpy as np
import pandas as pd
import pytest
from scipy.io import savemat

from jaxmig import InputError, read_tracks

PLAIN = "track,frame,x,y\n1,0,0,0\n1,1,3,4\n1,2,3,5\n2,1,7,7\n2,2,7,9\n"
# Spot 11 divides into 12 and 13.
SPOT_ROWS = [
    (10, 0, 0, 0),
    (11, 1, 1, 0),
    (12, 2, 1, 5),
    (13, 2, 1, -5),
    (14, 3, 3, 5),
    (15, 3, 4, -5),
]
LINKS = [(10, 11), (11, 12), (11, 13), (14, 12), (13, 15)]
SPOTS = (
    "LABEL,ID,TRACK_ID,POSITION_X,POSITION_Y,POSITION_T,FRAME\n"
    "Label,Spot ID,Track ID,X,Y,T,Frame\nLabel,Spot ID,Track ID,X,Y,T,Frame\n"
    ",,,(micron),(micron),(sec),\n"
) + "".join(f"ID{i},{i},7,{x},{y},{30.0 * f},{f}\n" for i, f, x, y in SPOT_ROWS)
EDGES = "SPOT_SOURCE_ID,SPOT_TARGET_ID\n" + "".join(f"{a},{b}\n" for a, b in LINKS)
MODEL = (
    '<?xml version="1.0"?>\n<TrackMate><Model spatialunits="micron" timeunits="sec">\n'
    + "".join(
        f'<Spot ID="{i}" FRAME="{f}" POSITION_X="{x}" POSITION_Y="{y}" POSITION_T="{30 * f}"/>\n'
        for i, f, x, y in [*SPOT_ROWS, (20, 0, 0, 0), (21, 1, 50, 0)]
    )
    + '<Track TRACK_ID="7">'
    + "".join(f'<Edge SPOT_SOURCE_ID="{a}" SPOT_TARGET_ID="{b}"/>\n' for a, b in LINKS)
    + '</Track><Track TRACK_ID="8"><Edge SPOT_SOURCE_ID="20" SPOT_TARGET_ID="21"/></Track>'
    '<FilteredTracks><TrackID TRACK_ID="7"/></FilteredTracks></Model></TrackMate>'
)
EXPORT = """<Tracks spaceUnits="pixel" frameInterval="2" timeUnits="min">
<particle nSpots="2"><detection t="0" x="0" y="0"/><detection t="1" x="3" y="4"/></particle>
<particle nSpots="3"><detection t="0" x="0" y="0"/><detection t="1" x="90" y="0"/></particle>
</Tracks>"""
MDF = (
    "MTrackJ 1.5.1 Data File\nAssembly 1\nCluster 1\nTrack 1\nPoint 1 0 0 1 1 1\n"
    "Point 3 3 4 1 2 1\nCluster 2\nTrack 1\nPoint 1 9 9 1 3 1\nPoint 2 9 8 1 4 1\n"
    "End of MTrackJ Data File\n"
)
IMARIS = (
    "\nPosition\n ==== \nPosition X,Position Y,Position Z,Unit,Category,Time,TrackID,ID,\n"
    "0,0,1,um,Spot,1,1000000001,1,\n3,4,2,um,Spot,2,1000000001,2,\n5,5,2,um,Spot,2,,3,\n"
)
IMARIS_TIME = "\nTime\n ==== \nTime,Unit,Category,Time,ID,\n0,h,Spot,1,1,\n0.5,h,Spot,2,2,\n"


def binary(writer):
    stream = io.BytesIO()
    writer(stream)
    return stream.getvalue()


TABLE = pd.read_csv(io.StringIO(PLAIN))
MATRIX = TABLE[["frame", "x", "y", "x", "y", "track"]].to_numpy() + np.eye(6)[0] * 1e-9
MAT = binary(lambda stream: savemat(stream, {"controldata": MATRIX}))
XLSX = binary(lambda stream: TABLE.to_excel(stream, index=False))


def lengths(tracks):
    return tracks.steps()["length"].tolist()


def units(tracks):
    return tracks.length_unit, tracks.frame_interval, tracks.time_unit


@pytest.mark.parametrize(
    "header",
    [
        "particle,frame,x,y",
        "ID,t,X,Y",
        "Track n°,Slice n°,X,Y",
        "ID of track,time index,cell col,cell row",
        "Cell ID,Frame #,x_px,y_px",
        "label,frame,centroid-1,centroid-0",
        "TrackObjects_Label_50,ImageNumber,Location_Center_X,Location_Center_Y",
    ],
)
def test_column_names(write, header):
    tracks = read_tracks(write(PLAIN.replace("track,frame,x,y", header)))
    pd.testing.assert_frame_equal(tracks.to_frame()[list(TABLE)], TABLE, check_dtype=False)
    assert units(tracks) == ("px", 1, "frame")


@pytest.mark.parametrize("content", [MAT, XLSX, TABLE.to_parquet()], ids=["mat", "xlsx", "parquet"])
def test_binary_formats(write, content):
    assert lengths(read_tracks(write(content))) == [5, 1, 2]


def test_a_dataframe_is_not_changed_and_its_index_may_hold_columns():
    table = TABLE.set_index("track").set_index("frame", append=True, drop=False)
    before = table.copy()
    assert lengths(read_tracks(table, pixel_size=2)) == [10, 2, 4]
    pd.testing.assert_frame_equal(table, before)


def test_unknown_columns_are_listed_with_the_fix(write):
    path = write(PLAIN.replace("track", "who"))
    with pytest.raises(InputError, match=r"who, frame, x, y.*--columns track="):
        read_tracks(path)
    assert read_tracks(path, {"track": "WHO"}).n_steps == 3
    with pytest.raises(InputError, match="numbers single spots"):
        read_tracks(TABLE.drop(columns="track").assign(ID=range(5)))
    with pytest.raises(InputError, match="x could be"):
        read_tracks(TABLE.rename(columns={"x": "x (px)"}).assign(**{"x (µm)": 1}))
    with pytest.raises(InputError, match="could be 'x' or"):
        read_tracks(write("track,frame,x,y,x,y\n1,0,0,0,5,5\n1,1,1,1,9,9\n"))
    bare = write(PLAIN.partition("\n")[2])
    with pytest.raises(InputError, match="no header"):
        read_tracks(bare)
    assert lengths(read_tracks(bare, {"track": 0, "frame": 1, "x": 2, "y": 3})) == [5, 1, 2]


def test_a_bounding_box_is_not_a_position():
    table = TABLE.rename(columns={"x": "centroid_x", "y": "centroid_y"}).assign(x_min=0, y_min=0)
    assert lengths(read_tracks(table)) == [5, 1, 2]


def test_ids_that_only_look_like_numbers(write):
    rows = "track,frame,x,y\n1.1,0,0,0\n1.10,1,9,9\n"
    assert read_tracks(write(rows)).ids.tolist() == ["1.1", "1.10"]
    assert read_tracks(write(PLAIN + "-1,0,0,0\n-1,1,9,9\nNone,0,0,0\n")).ids.tolist() == [1, 2]


def test_divisions(write):
    spots, edges = write(SPOTS, "a_spots.csv"), write(EDGES, "a_edges.csv")
    assert lengths(read_tracks(spots)) == [1]
    parents = pd.DataFrame(SPOT_ROWS, columns=["id", "t", "x", "y"]).assign(
        track_id=7, parent_id=[-1, 10, 11, 11, 12, 13]
    )
    model = read_tracks(write(MODEL, "a.xml"))
    for tracks in [read_tracks(spots, edges=edges), model, read_tracks(parents)]:
        assert lengths(tracks) == [1, 3, 2]
        assert tracks.per_track("parent").dropna().to_dict() == {"7_2": "7_1", "7_3": "7_1"}
    assert units(model) == units(read_tracks(spots)) == ("µm", 30, "s")
    assert model.notes["tracks left out by TrackMate's track filter"] == 1
    listed = read_tracks([edges, spots])
    assert listed.per_track("parent")["a_spots/7_2"] == "a_spots/7_1"
    with pytest.raises(InputError, match="edge table"):
        read_tracks(edges)
    with pytest.raises(InputError, match="most links"):
        read_tracks(spots, edges=write(EDGES.replace("1", "9")))


@pytest.mark.parametrize("encoding", ["latin-1", "utf-16", "utf-8-sig"])
def test_trackmate_table_saved_again_in_another_locale(write, encoding):
    clean = SPOTS.replace("micron", "µm").replace(",1,0,30", ",1.25,0,30")
    saved = "Day 3\r\n\r\n" + clean.replace(",", ";").replace(".", ",").replace("\n", "\r\n")
    tracks = read_tracks(write(saved.encode(encoding)))
    assert (lengths(tracks), units(tracks)) == ([1.25], ("µm", 30, "s"))


def test_flattened_branches_add_no_jump(write):
    tracks = read_tracks(write(EXPORT))
    assert (lengths(tracks), units(tracks)) == ([5], ("px", 2, "min"))
    assert "tracks left out because the export mixes" in repr(tracks)


def test_mtrackj_clusters_are_kept_apart(write):
    assert lengths(read_tracks(write(MDF))) == [5, 1]


def test_imaris_with_and_without_its_time_table(write):
    path = write(IMARIS, "a_Position.csv")
    assert units(read_tracks(path)) == ("µm", 1, "frame")
    times = write(IMARIS_TIME, "a_Time.csv")
    for tracks in read_tracks(path), read_tracks([times, path]):
        assert (lengths(tracks), units(tracks)) == ([5], ("µm", 0.5, "h"))
        assert "projected" in repr(tracks)
    with pytest.raises(InputError, match="no positions"):
        read_tracks(times)


@pytest.mark.parametrize("shared", [True, False])
def test_clock_time_with_jitter_and_gaps(shared):
    rng = np.random.default_rng(0)
    track, frame = np.indices((8, 400)).reshape(2, -1)
    jitter = rng.uniform(-3, 3, len(frame))
    time = 30 * frame + (jitter[frame] if shared else jitter)
    table = pd.DataFrame({"track": track, "Time (s)": time, "x": frame, "y": 0})
    tracks = read_tracks(table[(rng.random(len(table)) < 0.45) | (frame == 0)])
    _, found, true, _ = tracks.point_arrays()
    np.testing.assert_array_equal(found, true)
    assert (tracks.frame_interval, tracks.time_unit) == (pytest.approx(30, rel=0.01), "s")


def test_other_clocks():
    table = TABLE.drop(columns="frame")
    stamps = pd.Timestamp("2020") + pd.to_timedelta(10 * TABLE["frame"], "min")
    for time in stamps, stamps.astype(str), stamps.dt.strftime("%H:%M:%S"):
        tracks = read_tracks(table.assign(time=time), time_unit="min")
        assert (lengths(tracks), units(tracks)) == ([5, 1, 2], ("px", 10, "min"))
    bare = table.assign(t=24 * TABLE["frame"])
    assert units(read_tracks(bare)) == ("px", 1, "frame")
    assert units(read_tracks(bare, time_unit="s")) == ("px", 24, "s")
    uneven = np.random.default_rng(0).uniform(1, 3, 50).cumsum()
    with pytest.raises(InputError, match="not evenly spaced"):
        read_tracks(pd.DataFrame({"track": 1, "t": uneven, "x": 0, "y": 0}))


def test_calibration_is_never_applied_twice(write):
    assert units(read_tracks(TABLE, pixel_size=0.5, frame_interval=10)) == ("µm", 10, "min")
    path = write(SPOTS)
    with pytest.raises(InputError, match="already in µm"):
        read_tracks(path, pixel_size=0.5)
    assert lengths(read_tracks(path, pixel_size=0.5, length_unit="um")) == [0.5]
    assert lengths(read_tracks(path, length_unit="nm")) == [1000]
    assert units(read_tracks(path, frame_interval=5)) == ("µm", 5, "min")


def test_experiments_in_several_files(write):
    a, b, c = write(PLAIN, "1/a.csv"), write(PLAIN, "2/a.csv"), write(SPOTS, "c.csv")
    tracks = read_tracks({"control": [a, b], "drug": TABLE})
    assert lengths(tracks) == [5, 1, 2] * 3
    assert tracks.per_track("condition").tolist() == ["control"] * 4 + ["drug"] * 2
    assert tracks.per_track("replicate").nunique() == 3
    with pytest.raises(InputError, match="px in a, µm in c"):
        read_tracks([a, c])
    with pytest.raises(InputError, match="listed twice"):
        read_tracks([a, a])


def test_experiments_in_one_table():
    table = pd.concat([TABLE.assign(Well="A1"), TABLE.assign(Well="B1", x=TABLE["x"] + 50)])
    later = table.assign(frame=table["frame"] + 3 * (table["Well"] == "B1"))
    for tracks in map(read_tracks, [table, later, table.rename(columns={"Well": "file"})]):
        assert tracks.ids.tolist() == ["A1/1", "A1/2", "B1/1", "B1/2"]
        assert lengths(tracks) == [5, 1, 2] * 2
    dishes = table.rename(columns={"Well": "dish"})
    with pytest.raises(InputError, match="--columns track=dish,track=track"):
        read_tracks(dishes)
    assert read_tracks(dishes, {"track": ["dish", "track"]}).n_steps == 6
    clocks = table.assign(t=table["frame"] * np.where(table["Well"] == "A1", 5, 10))
    with pytest.raises(InputError, match="5 in A1, 10 in B1"):
        read_tracks(clocks.drop(columns="frame"))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (PLAIN.replace("3,5", "lost,5"), "line 4: x is 'lost'"),
        (PLAIN.replace("3,5", "3,inf"), "line 4: y is inf"),
        (MODEL[:400], r"line \d+: the XML is cut short"),
        (MODEL.replace('POSITION_X="3"', 'POSITION_X="a"'), "line 7: POSITION_X is 'a'"),
        ('<!DOCTYPE t [<!ENTITY a "b">]><Tracks>&a;</Tracks>', "entities"),
        (MDF[:-30], "line 10: .*cut short"),
        (MAT[:200], "cut short"),
        (MAT[:0xC1] + b"\xff" + MAT[0xC2:], "damaged"),  # a data type that does not exist
    ],
    ids=range(8),
)
def test_errors_name_file_line_and_cause(write, content, message):
    with pytest.raises(InputError, match=rf"tracks\.csv.*{message}"):
        read_tracks(write(content))


SAMPLES = {
    "plain": PLAIN,
    "clock": PLAIN.replace("frame", "t [s]"),
    "spots": SPOTS,
    "model": MODEL,
    "export": EXPORT,
    "mdf": MDF,
    "imaris": IMARIS,
    "xlsx": XLSX,
    "pasted": PLAIN + PLAIN.replace("3,", "8,"),
    "first rows": "cell,well,frame,x,y\na,A1,0,5,5\n,,1,6,7\n,,2,0,0\nb,a1,0,9,9\n,,1,8,8\n",
    "pause": "track,frame,time_s,x,y\n"
    + "".join(f"1,{i},{i + 9 * (i > 4)},{i},1\n" for i in range(9)),
    "parents": "id,parent_id,t,x,y\n1,-1,0,1,1\n2,1,1,2,2\n3,2,2,3,1\n4,2,2,3,4\n5,4,3,4,4\n",
    "cellprofiler": "ImageNumber,ObjectNumber,Location_Center_X,Location_Center_Y,"
    "TrackObjects_ParentObjectNumber_5\n1,1,1,1,0\n2,1,2,2,1\n3,1,7,7,0\n4,1,8,8,1\n",
    "wide": "t,x1,y1,x2,y2\n0,1,1,5,5\n1,2,2,6,5\n2,3,2,,\n",
    "mtrack2": "Frame\tX1\tY1\tFlag1\nTracks 1 to 1\n1\t1\t1\t \n2\t2\t3\t*\n3\t2\t4\t \n",
}
ROUNDS = 60
INSERTS = [*(bytes([byte]) for byte in b',;\t\n\r" -.0\0\xff'), b"NA", b"1e400", b"9" * 25, b"inf"]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", SAMPLES)
def test_mutations_give_tracks_or_a_one_line_error(write, name):
    rng, sample = random.Random(0), SAMPLES[name]
    for _ in range(ROUNDS):
        data = bytearray(sample.encode() if isinstance(sample, str) else sample)
        for _ in range(rng.randint(1, 3)):
            at = rng.randrange(len(data) + 1)
            data[at : at + rng.choice([0, 0, 1, 1, 2, 9, 999])] = rng.choice([b"", *INSERTS])
        try:
            outcome = read_tracks(write(bytes(data)))
        except InputError as error:
            outcome = str(error)
        if isinstance(outcome, str):
            assert "tracks.csv" in outcome
            assert "\n" not in outcome
        else:
            assert np.isfinite(lengths(outcome)).all()


def test_real_exports_match_their_independent_readings(data):
    folder = data / "tracks"
    # Links at divisions, and all links of tracks with mixed branches, are not steps.
    not_steps = {
        "trackmate_filtered.xml": 4,
        "trackmate_lineage_3d.xml": 8,
        "trackmate_tracks_export.xml": 41 + 49,
    }
    for reading in json.loads((folder / "readings.json").read_bytes()):
        name = reading["file"]
        columns = {"track": 1, "frame": 2, "x": 3, "y": 4} if "no_header" in name else None
        if not reading["points"]:
            with pytest.raises(InputError, match=r"no positions|no track column"):
                read_tracks(folder / name)
            continue
        tracks = read_tracks(folder / name, columns)
        if reading["steps"] is None:
            assert tracks.n_points == reading["points"] - 2 * reading["duplicate_track_frame_rows"]
        else:
            assert tracks.n_steps == reading["steps"] - not_steps.get(name, 0), name
        if reading["path_length"] and name not in not_steps:
            assert sum(lengths(tracks)) == pytest.approx(reading["path_length"], abs=1e-5), name


@pytest.mark.parametrize("name", ["mef_control", "HeLa_control_um"])
def test_published_matrices_equal_their_tables(data, name):
    mat, csv = (read_tracks(data / "paper" / f"{name}.{kind}") for kind in ("mat", "csv"))
    pd.testing.assert_frame_equal(mat.to_frame(), csv.to_frame(), check_exact=True)


def test_inches_are_converted_and_never_scaled_as_pixels(write):
    path = write("track,frame,x (inch),y (inch)\n1,0,0,0\n1,1,0.001,0\n")
    assert lengths(read_tracks(path, length_unit="um")) == pytest.approx([25.4])
    with pytest.raises(InputError, match="already in inch"):
        read_tracks(path, pixel_size=0.5)


def test_drift_is_removed_in_each_movie_that_the_user_names():
    dish, cell, frame = np.indices((2, 6, 5)).reshape(3, -1)
    table = pd.DataFrame({"Dish": dish, "Cell": cell, "frame": frame, "y": cell})
    tracks = read_tracks(table.assign(x=frame * (2 * dish - 1)), {"track": ["Dish", "Cell"]})
    assert not np.any(lengths(tracks.remove_drift()))


def test_excel_clock_times_that_pass_a_day(tmp_path):
    import openpyxl

    book = openpyxl.Workbook()
    book.active.append(["track", "time", "x", "y"])
    for i in range(12):
        book.active.append([1, i / 4, i, i * i])
        book.active.cell(i + 2, 2).number_format = "h:mm:ss"
    book.save(tmp_path / "t.xlsx")
    tracks = read_tracks(tmp_path / "t.xlsx")
    assert (tracks.n_steps, tracks.frame_interval, tracks.time_unit) == (11, 6 * 3600, "s")


@pytest.mark.parametrize("names", [("1", "01"), ("0", "00"), ("1.1", "1.10")])
@pytest.mark.parametrize(
    "row",
    ["{name},{i},{i},0", "7,{i},{i},0,{name}", "{name}, {i}, {i}, 0", "7, {i}, {i}, 0, {name}"],
)
def test_names_that_are_one_number_stay_apart(tmp_path, names, row):
    header = "track,frame,x,y" + ",well" * row.startswith("7")
    rows = [row.format(name=names[i // 3], i=i) for i in range(6)]
    (tmp_path / "t.csv").write_text("\n".join([header, *rows]))
    tracks = read_tracks(tmp_path / "t.csv")
    assert (tracks.n_tracks, tracks.n_steps) == (2, 4)


def test_parents_are_spelt_as_their_tracks(tmp_path):
    family = {"1.1": "0", "1.10": "1.1", "1.2": "1.10"}
    rows = [f"{name},{i},{i},0,{parent}" for name, parent in family.items() for i in range(2)]
    (tmp_path / "t.csv").write_text("\n".join(["track,frame,x,y,parent", *rows]))
    parents = read_tracks(tmp_path / "t.csv").per_track("parent")
    assert parents.dropna().to_dict() == {"1.10": "1.1", "1.2": "1.10"}
