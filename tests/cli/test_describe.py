import csv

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
