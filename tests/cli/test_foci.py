import numpy as np
import pandas as pd
import pytest
import tifffile

from jaxmig.cli import main


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    """Two stacks with a focus in images 5 to 8 and a blank image 2, and their states."""
    monkeypatch.chdir(tmp_path)
    stack = np.zeros((8, 120, 120), np.uint16)
    stack[:, 20:100, 20:100] = 100
    stack[4:, 20:36, 40:56] = 300
    stack[1] = 0
    for name in ("a.tif", "b.tif"):
        tifffile.imwrite(name, stack)
    rows = [(track, frame, 1 + (frame > 4)) for track in (3, 4) for frame in range(2, 9)]
    pd.DataFrame(rows, columns=["track", "frame", "state"]).to_csv("states.csv", index=False)


def test_counts_are_the_signal_table_of_associate(capsys):
    assert main(["foci", "a.tif", "b.tif", "--track", "3", "4", "--out", "foci"]) == 0
    assert "a.tif: 4 foci in frames 0 to 7" in capsys.readouterr().out
    assert len(pd.read_csv("foci/foci.csv")) == 8

    associate = ["associate", "states.csv", "foci/counts.csv", "--out", "result"]
    assert main(associate) == 2
    assert "frame offset of 1" in capsys.readouterr().err
    assert main([*associate, "--frame-offset", "1"]) == 0
    assert "Left out: 2 rows with foci missing" in capsys.readouterr().out
    assert pd.read_csv("result/means.csv")["mean"].tolist() == [0, 1]
    assert pd.read_csv("result/effects.csv")["within"].item() == pytest.approx(1)
    assert main([*associate, "--frame-offset", "1"]) == 2
    assert "--overwrite" in capsys.readouterr().err


def test_the_track_defaults_to_the_file_name():
    assert main(["foci", "a.tif", "--first-frame", "1", "--out", "foci"]) == 0
    assert pd.read_csv("foci/counts.csv").iloc[0, :3].tolist() == ["a", 1, 0]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a.tif", "b.tif", "--track", "3"], "one --track for each stack"),
        (["a.tif", "a.tif"], "same track id"),
        (["a.tif", "absent.tif"], "absent.tif is not a file"),
        (["states.csv"], "cannot read states.csv as a TIFF"),
    ],
)
def test_bad_arguments(capsys, arguments, message):
    assert main(["foci", *arguments]) == 2
    assert message in capsys.readouterr().err
