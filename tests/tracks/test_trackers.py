"""The layouts and formats of many trackers, each written from the same known tracks."""

import bz2
import gzip
import io
import lzma
import zipfile

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
import xlwt
import zarr
from exports import assert_steps, by_frame, shuffled_labels, walks

from jaxmig import InputError, Tracks, read_tracks

ONE, OTHER = walks(), walks(3, 9, seed=1)
PREVIOUS = pd.Series(ONE.index + 100).groupby(ONE["track"]).shift(fill_value=-1)
# Each header's columns. A word stands for that column of ONE, or for one of EXTRA.
EXTRA = {"label": shuffled_labels(ONE), "spot": ONE.index + 100, "previous": PREVIOUS, "zero": 0}
EXTRA |= {"z": ONE["x"] / 7, "minutes": ONE["frame"] * 2, "double": ONE["x"] * 2, "um": "um"}
LAYOUTS = {
    "frame,labelimageId,trackId,parentTrackId,Center_of_the_object_0,Center_of_the_object_1": (
        "frame label track zero x y",
        "px",
    ),
    "frame,labelimageId,trackId,Center_of_the_object_0,Object_Center_0,Object_Center_1": (
        "frame label track double x y",
        "px",
    ),
    "Frame,Tracking ID,Lineage ID,Position X (µm),Position Y (µm),Pixel Position X (pixels)": (
        "frame track zero x y double",
        "µm",
    ),
    "Label,ID,Spot frame,Spot position,Spot position,Spot position,Spot track ID\n"
    ",,,X,Y,Z,\n,,,(µm),(µm),(µm),": ("spot spot frame x y z track", "µm"),
    "Label,ID,Spot intensity,Spot intensity,Spot intensity,Spot intensity,Spot frame,"
    "Spot position,Spot position,Spot position,Spot track ID\n"
    ",,Mean ch1,Std ch1,Min ch1,Max ch1,,X,Y,Z,\n,,(n),(n),(n),(n),,(um),(um),(um),": (
        "spot spot z z z z frame x y z track",
        "µm",
    ),
    "index,axis-0,axis-1,axis-2,track_id": ("spot frame y x track", "px"),
    "index,axis-0,axis-1,axis-2,axis-3,track_id": ("spot frame z y x track", "px"),
    "Position X,Position Y,Unit,Category,Birth [s],Death [s],TrackID,ID": (
        "x y um um minutes double track spot",
        "µm",
    ),
    " ,Track n°,Timepoint (min),X,Y,Z": ("spot track minutes x y z", "px"),
    "ID,POSITION_X,POSITION_Y,FRAME,PARENT_ID": ("spot x y frame previous", "px"),
    "id,t,label,y,x,parent": ("spot frame label y x previous", "px"),
    "X.1,Track.n.,Slice.n.,X,Y": ("spot track frame x y", "px"),
    "X,TID,PID,x..µm.,y..µm.,t..min.": ("spot track frame x y minutes", "µm"),
    "TID,PID,xpixel,ypixel,tsec": ("track frame x y minutes", "px"),
    "df.particle,df.frame,df.x,df.y,velocity.x,velocity.y": ("track frame x y z z", "px"),
    "cell_id,frame,cell_x,cell_y": ("track frame x y", "px"),
    "frame,x,y": ("frame x y", "px"),
    "time (s),x,y,area": ("minutes x y label", "px"),
}


@pytest.mark.parametrize("header", LAYOUTS, ids=range(len(LAYOUTS)))
def test_long_tables(write, header):
    columns, unit = LAYOUTS[header]
    body = ONE.assign(**EXTRA)[columns.split()].to_csv(index=False, header=False)
    tracks = read_tracks(write(f"{header}\n{body}"))
    assert (tracks.n_tracks, tracks.length_unit) == (4, unit)
    np.testing.assert_array_equal(tracks.to_frame()[["x", "y"]], ONE[["x", "y"]])
    assert_steps(tracks, ONE)


def test_a_parent_named_in_a_first_row_is_the_whole_tracks():
    parent = ((ONE["track"] > 2) & (ONE["frame"] == 0)).astype(int)
    tracks = read_tracks(ONE.assign(parentTrackId=parent))
    assert tracks.per_track("parent").dropna().to_dict() == {3: 1, 4: 1}


def test_mastodon_links(write):
    rows = "0,0,0,1,0\n1,1,1,1,0\n2,2,5,1,0\n3,2,-5,1,0\n4,3,7,1,0\n5,3,-8,1,0\n"
    head = "ID,Spot frame,Spot position,Spot position,Spot track ID\n,,X,Y,\n"
    spots = write(head + rows, "Table-Spot.csv")
    head = "ID,Link target IDs,Link target IDs\n,Source spot id,Target spot id\n"
    links = write(head + "0,0,1\n1,1,2\n2,1,3\n3,2,4\n4,3,5\n", "Table-Link.csv")
    for tracks in read_tracks(spots, edges=links), read_tracks([links, spots]):
        assert sorted(tracks.steps()["length"]) == [1, 2, 3]
    with pytest.raises(InputError, match="link table"):
        read_tracks(links)


SPARSE = ONE.drop(index=[0, 1, 17, 46, 47])
WIDE = SPARSE.pivot(index="frame", columns="track").swaplevel(axis=1).sort_index(axis=1)


@pytest.mark.parametrize(
    "header",
    [
        "frame," + ",".join(f"x{i},y{i}" for i in range(4)),
        "frame," + ",".join(f"Cell {i} X (µm),Cell {i} Y (µm)" for i in range(4)),
        "frame," + ",".join(f"track_{i}_x,track_{i}_y" for i in range(4)),
        "frame," + ",".join(f"{i}_x,{i}_y" for i in "ABCD"),
        "frame" + ",x,y" * 4,
        "frame" + ",x (µm),y (µm)" * 4,
        "," + ",".join(f"Cell {i}," for i in range(4)) + "\nframe" + ",x,y" * 4,
    ],
    ids=range(7),
)
def test_wide_tables(write, header):
    tracks = read_tracks(write(f"{header}\n{WIDE.to_csv(header=False)}"))
    assert_steps(tracks, SPARSE)
    assert (tracks.n_tracks, tracks.notes) == (4, {})
    assert tracks.length_unit == ("µm" if "µm" in header else "px")


def test_boxes_are_not_cells():
    boxes = by_frame(ONE).rename(columns={"x": "x1", "y": "y1"}).eval("x2 = x1 + 9\ny2 = y1 + 9")
    for table in boxes, boxes.drop(columns="track"):
        with pytest.raises(InputError, match="no column for"):
            read_tracks(table)
    corner = ONE.rename(columns={"track": "who", "x": "x1", "y": "y1"})
    assert_steps(read_tracks(corner, {"track": "who", "x": "x1", "y": "y1"}), ONE)


def test_mtrack2_in_blocks_with_its_summary(write):
    lines = ["Frame\tX1\tY1\tFlag1\tX2\tY2\tFlag2\tX3\tY3\tFlag3"]
    for block in [1, 2, 3], [4]:
        lines.append(f"Tracks {block[0]} to {block[-1]}")
        for frame, row in WIDE.iterrows():
            points = [row[track] for track in block]
            cells = ["\t \t \t " if p.hasnans else f"\t{p['x']}\t{p['y']}\t*" for p in points]
            lines.append(f"{frame + 1}{''.join(cells)}")
    lines += ["", "Track \tLength\tDistance traveled\tNr of Frames", "1\t20.5\t3.5\t10"]
    tracks = read_tracks(write("\n".join(lines)))
    assert_steps(tracks, SPARSE)
    assert tracks.ids.tolist() == [1, 2, 3, 4]


def test_a_sheet_for_each_condition(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "day1.xlsx") as book:
        pd.DataFrame({"speed": [1, 2], "sd": [3, 4]}).to_excel(book, sheet_name="summary")
        ONE.to_excel(book, sheet_name="control", index=False)
        OTHER.to_excel(book, sheet_name="drug", index=False)
    tracks = read_tracks(path)
    assert_steps(tracks, ONE, OTHER)
    assert tracks.labels("condition").tolist() == ["control"] * 4 + ["drug"] * 3
    assert tracks.notes == {"sheets left out because they name no positions": 1}
    assert_steps(read_tracks(path, sheet="drug"), OTHER)
    assert set(read_tracks([path]).labels("condition")) == {"control", "drug"}


def test_imaris_in_an_old_workbook(tmp_path):
    book = xlwt.Workbook()
    clock = ONE["frame"] * 30 + 900 * (ONE["frame"] > 5)
    shared = {"Category": "Spot", "Time": ONE["frame"] + 1, "TrackID": ONE["track"] + 10**9}
    sheets = {
        "Position": {"Position X": ONE["x"], "Position Y": ONE["y"], "Unit": "um"},
        "Time": {"Value": clock, "Unit": "s"},
        "Track Position": {"Track Position X": ONE["x"], "Track Position Y": ONE["y"]},
    }
    for name, columns in sheets.items():
        sheet, table = book.add_sheet(name), pd.DataFrame(columns | shared)
        for i, row in enumerate([[name], list(table), *table.astype(object).to_numpy()]):
            for j, cell in enumerate(row):
                sheet.write(i, j, cell)
    book.save(path := tmp_path / "imaris.xls")
    tracks = read_tracks(path)
    assert_steps(tracks, ONE[ONE["frame"] <= 5], ONE[ONE["frame"] > 5])
    assert (tracks.length_unit, tracks.frame_interval, tracks.time_unit) == ("µm", 30, "s")
    path.write_bytes(path.read_bytes()[:3000])
    with pytest.raises(InputError, match="damaged, cut short"):
        read_tracks(path)


def detections(tag, virtual=()):
    text = ""
    for name, track in ONE.groupby("track"):
        points = "".join(
            f'<detection t="{t}" x="{x}" y="{y}" z="0" type="{1 + (i in virtual)}"/>'
            for i, _, t, x, y in track.itertuples()
        )
        text += f'<{tag} id="{name * 11}">{points}</{tag}>'
    return text


def test_icy_and_isbi(write):
    icy = read_tracks(write(f"<root><trackgroup>{detections('track', [5])}</trackgroup></root>"))
    assert_steps(icy, ONE.drop(index=5))
    assert icy.ids.tolist() == [11, 22, 33, 44]
    isbi = f"<root><TrackContestISBI2012>{detections('particle')}</TrackContestISBI2012></root>"
    assert_steps(read_tracks(write(isbi)), ONE)
    with pytest.raises(InputError, match="no tracked points"):
        read_tracks(write("<root><other/></root>"))


def test_btrack(tmp_path):
    seen = by_frame(ONE.drop(index=5).assign(row=lambda table: table.index))
    rows = pd.Series(seen.index, seen["row"]).reindex(ONE.index, fill_value=-1)
    # The first object is too small, so it was filtered out before tracking.
    coords = np.vstack([np.zeros(5), seen.assign(z=0, kind=0)[["frame", "x", "y", "z", "kind"]]])
    with h5py.File(path := tmp_path / "cells.h5", "w") as file:
        for kind in "obj_type_1", "obj_type_2":
            file[f"objects/{kind}/coords"] = coords
            file[f"objects/{kind}/properties/area"] = [5] + [200] * len(seen)
    with pytest.raises(InputError, match="no tracks"):
        read_tracks(path)
    for n, kind in enumerate(["obj_type_1", "obj_type_2"], 1):
        with h5py.File(path, "a") as file:
            group = file.create_group(f"tracks/{kind}")
            group.attrs["f_expr"] = "area>100"
            group["tracks"], group["map"] = rows, [[12 * i, 12 * i + 12] for i in range(4)]
            group["LBEPR"] = [[i, 0, 11, min(i, 3), 1, 0] for i in (1, 2, 3, 4)]
        tracks = read_tracks(path)
        assert_steps(tracks, *[ONE.drop(index=5)] * n)
        assert tracks.per_track("parent").notna().sum() == n
        assert set(tracks.to_frame()["area"]) == {200}


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize("scaled", [False, True])
def test_geff(tmp_path, version, scaled):
    root = zarr.open_group(tmp_path / "data.zarr", mode="w", zarr_format=version)
    graph = root.create_group("tracks.geff")
    time, space = {"unit": "minute"}, {"unit": "micrometer"}
    props = {"when": ONE["frame"] * 5, "a": ONE["y"], "b": ONE["x"], "label": EXTRA["label"]}
    if scaled:
        time = {"unit": "frame", "scale": 5, "scaled_unit": "minute"}
        space = {"unit": "pixel", "scale": 0.5, "scaled_unit": "micrometer"}
        props |= {"when": ONE["frame"], "a": ONE["y"] * 2, "b": ONE["x"] * 2}
    axes = [{"name": "when", "type": "time"} | time]
    graph.attrs["geff"] = {"axes": axes + [{"name": n, "type": "space"} | space for n in "ab"]}
    graph["nodes/ids"] = ONE.index.to_numpy(np.uint64) + 100
    graph["edges/ids"] = np.stack([PREVIOUS, ONE.index + 100], axis=1)[PREVIOUS > 0]
    for name, values in props.items():
        graph[f"nodes/props/{name}/values"] = values.to_numpy()
    for tracks in (
        read_tracks(tmp_path / "data.zarr"),
        read_tracks([tmp_path / "data.zarr/tracks.geff"]),
    ):
        np.testing.assert_allclose(tracks.to_frame()[["frame", "x", "y"]], ONE[["frame", "x", "y"]])
        assert (tracks.length_unit, tracks.frame_interval, tracks.time_unit) == ("µm", 5, "min")
        assert_steps(tracks, ONE)


def zipped(data, names=("day/tracks.csv", "__MACOSX/day/._tracks.csv")):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name in names:
            archive.writestr(name, data)
    return stream.getvalue()


@pytest.mark.parametrize("pack", [gzip.compress, lzma.compress, bz2.compress, zipped])
def test_compressed_files(write, pack, monkeypatch):
    text = ONE.to_csv(index=False).encode()
    for content in text, ONE.to_parquet(), f"<root>{detections('track')}</root>".encode():
        assert_steps(read_tracks(write(pack(content))), ONE)
    assert read_tracks([write(pack(text), "a.csv.gz")]).ids[0] == "a/1"
    with pytest.raises(InputError, match="cut short"):
        read_tracks(write(pack(text)[:-40]))
    monkeypatch.setattr("jaxmig.files.source.MAX_BYTES", 10_000)
    with pytest.raises(InputError, match="over the limit"):
        read_tracks(write(pack(text * 100)))


def test_an_archive_of_several_files(write):
    with pytest.raises(InputError, match="holds 2 files; unpack"):
        read_tracks(write(zipped(b"1", ["a.csv", "b.csv"])))


@pytest.mark.parametrize(
    "ids", [pa.float64(), pa.string_view(), pa.dictionary(pa.int8(), pa.string())]
)
def test_arrow_types_and_lists(tmp_path, ids):
    both = pd.concat([ONE.assign(well="A1"), OTHER.assign(well="B1")], ignore_index=True)
    both["track"] = both["track"].astype(float if ids == pa.float64() else str)
    content = pa.Table.from_pandas(both).replace_schema_metadata()
    content = content.cast(
        pa.schema(
            {
                "track": ids,
                "frame": pa.int32(),
                "x": pa.float64(),
                "y": pa.float64(),
                "well": pa.string_view(),
            }
        )
    )
    for name, cell in {"position": [1.5, 2.5], "outline": {"n": 3}}.items():
        content = content.append_column(name, pa.array([cell] * len(both)))
    table = content.to_pandas(types_mapper=pd.ArrowDtype)
    pyarrow.parquet.write_table(content, tmp_path / "arrow.parquet")
    table.to_parquet(tmp_path / "pandas.parquet")
    for source in table, *tmp_path.iterdir():
        tracks = read_tracks(source)
        assert_steps(tracks, ONE, OTHER)
        assert list(tracks.to_frame()["position"][0]) == [1.5, 2.5]
        assert Tracks.from_saved(tracks.to_saved()).labels("well").nunique() == 2
    assert_steps(Tracks(table[: len(ONE)]), ONE)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("1 0 9 0\n2 10 19 1\n3 10 15 1\n", "holds no positions"),
        ("LABEL,TRACK_ID,NUMBER_SPOTS,TRACK_X_LOCATION\na,0,6,1.5\nb,1,6,2.5\n", "track table"),
        ("track,speed,length,turns\n1,2.5,3,1\n2,3.5,4,1\n", "one row for each track"),
        ("track,frame,area\n1,0,20\n1,1,22\n", "holds no positions"),
        ("track,x,y\n1,0,20\n1,1,22\n", "no frames or times"),
        (by_frame(ONE).drop(columns="track").assign(area=EXTRA["z"]), "nothing was tracked"),
    ],
    ids=range(6),
)
def test_refusals_that_no_choice_of_columns_can_settle(write, content, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        read_tracks(write(content))
    assert "columns=" not in str(refusal.value)
