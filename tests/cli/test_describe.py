import csv

import pandas as pd
import pytest

from jaxmig.cli import main


@pytest.fixture
def path(tmp_path):
    rows = [f"=cell{n},{f},{3 * f},{4 * f},@{n % 2}\n" for n in range(4) for f in range(5 + n)]
    path = tmp_path / "cells.csv"
    path.write_text("who,frame,x,y,well\n" + "".join(rows) + "=cell0,9,NA,NA,@0\n")
    return str(path)


def test_prints_and_writes_text_safe_tables(path, tmp_path, capsys):
    flags = "--columns track=who --pixel-size 2 --frame-interval 5 --by well --out"
    assert main(["describe", path, *flags.split(), str(tmp_path / "out")]) == 0
    printed = " ".join(capsys.readouterr().out.split())
    assert "speed (µm/min) 2 2" in printed
    assert "points left out because they have no position: 1" in printed
    files = list((tmp_path / "out").iterdir())
    cells = {
        cell
        for file in files
        for row in csv.reader(file.read_text("utf-8").splitlines())
        for cell in row
    }
    assert len(files) == 4
    assert {"'=cell0", "'@1"} <= cells
    assert not any(cell.startswith(("=", "@")) for cell in cells)


def test_preparation_flags(path, capsys):
    flags = "--columns track=0 --select well=@1 --subsample 2 --min-steps 3"
    assert main(["describe", path, *flags.split()]) == 0
    assert "1 track, 4 points, 3 steps" in capsys.readouterr().out


def test_an_unknown_column_is_one_line(path, capsys):
    assert main(["describe", path]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert "--columns track=" in line


@pytest.mark.parametrize(
    ("by", "column", "speeds"),
    [
        ("track", "track", {"1": 1, "2": 2, "3": 3}),
        ("dose", "dose", {"5": 1, "(blank)": 2.5}),
        ("speed", "group_speed", {"slow": 1.5, "fast": 3}),
    ],
)
def test_any_column_can_label_the_groups(tmp_path, by, column, speeds):
    labels = {1: "5,slow", 2: ",slow", 3: "NA,fast"}
    rows = [f"{n},{f},{n * f},{n},{labels[n]}\n" for n in labels for f in range(5)]
    (tmp_path / "t.csv").write_text("track,frame,x,y,dose,speed\n" + "".join(rows))
    assert main(["describe", str(tmp_path / "t.csv"), "--by", by, "--out", str(tmp_path)]) == 0
    for name in ("motility.csv", "track_statistics.csv"):
        table = pd.read_csv(tmp_path / name, dtype={column: str})
        assert table.groupby(column)["speed"].mean().to_dict() == pytest.approx(speeds)


@pytest.mark.parametrize(
    ("name", "text", "status"),
    [
        ("well.csv", "", 0),
        ("well.csv", "track,frame,x,y\n", 0),
        ("well.csv", "track,frame,x,y\n1,0,,\n1,1,,\n", 0),
        ("well.xml", "<TrackMate><Model><AllSpots/><AllTracks/></Model></TrackMate>", 0),
        ("well.csv", "track,frame,area\n1,0,3\n1,1,4\n", 2),
    ],
)
def test_only_a_file_without_tracks_is_passed_over(tmp_path, capsys, name, text, status):
    (tmp_path / "good.csv").write_text("track,frame,x,y\n1,0,1,1\n1,1,4,5\n")
    (tmp_path / name).write_text(text)
    assert main(["describe", str(tmp_path / name)]) == 2
    assert main(["describe", str(tmp_path / name), str(tmp_path / "good.csv")]) == status
    assert (f"hold no tracks ({name}): 1" in capsys.readouterr().out) == (status == 0)


def test_a_well_with_one_point_does_not_stop_timed_files(tmp_path, capsys):
    rows = {"good": "1,0,0,1,1\n1,1,5,4,5\n", "lone": "1,0,0,1,1\n"}
    for name, text in rows.items():
        (tmp_path / f"{name}.csv").write_text(f"track,frame,time (min),x,y\n{text}")
    assert main(["describe", *(str(tmp_path / f"{name}.csv") for name in rows)]) == 0
    assert "frame interval 5 min" in capsys.readouterr().out
