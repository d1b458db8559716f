import numpy as np
import pandas as pd
import pytest
from walks import STICKY, VALIDATION

import jaxmig as jm
from jaxmig.cli import main


@pytest.fixture
def source(tmp_path):
    table = jm.simulate(jm.Walk(**VALIDATION, transition=STICKY)).to_frame()
    table.assign(track="=cell" + table["track"].astype(str)).to_csv(
        tmp_path / "tracks.csv", index=False
    )
    return str(tmp_path / "tracks.csv")


def test_fit_prints_and_writes_what_the_library_gives(source, tmp_path, capsys):
    out = tmp_path / "out"
    assert (
        main(["fit", source, "--pixel-size", "0.5", "--frame-interval", "10", "--out", str(out)])
        == 0
    )
    assert "µm/min" in capsys.readouterr().out
    expected = jm.fit(jm.read_tracks(source, pixel_size=0.5, frame_interval=10))
    written = pd.read_csv(out / "parameters.csv", index_col="state")
    pd.testing.assert_frame_equal(written[expected.summary().columns], expected.summary())
    speed = expected.intervals().query("parameter == 'speed'")
    np.testing.assert_allclose(written[["speed_lower", "speed_upper"]], speed[["lower", "upper"]])
    assert set(written["interval_unit"]) == {"cell"}
    states = pd.read_csv(out / "states.csv")
    assert states["state"].equals(expected.predict()["state"])
    assert states["track"].str.startswith("'=").all()
    assert jm.load(out / "fit.json").log_likelihood == expected.log_likelihood


@pytest.mark.parametrize("method", ["profile", "bootstrap"])
def test_other_intervals_can_be_asked_for(source, tmp_path, capsys, method):
    assert (
        main(["fit", source, "--intervals", method, "--level", "0.8", "--out", str(tmp_path)]) == 0
    )
    assert f"80% {method} intervals" in capsys.readouterr().out
    written = pd.read_csv(tmp_path / "parameters.csv")
    assert (
        written["dwell_time"]
        .between(written["dwell_time_lower"], written["dwell_time_upper"])
        .all()
    )


def test_intervals_can_be_left_out(source, tmp_path):
    assert main(["fit", source, "--intervals", "none", "--out", str(tmp_path)]) == 0
    assert "speed_lower" not in pd.read_csv(tmp_path / "parameters.csv")


def test_earlier_results_are_replaced_only_when_asked(source, tmp_path, capsys):
    (tmp_path / "states.csv").write_text("mine")
    assert main(["fit", source, "--out", str(tmp_path)]) == 2
    assert "--overwrite" in capsys.readouterr().err
    assert (tmp_path / "states.csv").read_text() == "mine"
    assert (
        main(["fit", source, "--histogram", "--window", "3", "--out", str(tmp_path), "--overwrite"])
        == 0
    )
    assert isinstance(jm.load(tmp_path / "fit.json"), jm.HistogramFit)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--bins", "20"], "needs --histogram"),
        (["--histogram", "--law", "gamma"], "--law"),
        (["--states", "0"], "states"),
        (["--histogram", "--states", "auto"], "auto does not go with --histogram"),
        (["--histogram", "--intervals", "sandwich"], "bootstrap or profile"),
        (["--intervals", "none", "--level", "0.9"], "--level"),
        (["--level", "95"], "between 0 and 1"),
        (["--unit", "replicate"], "or a column"),
    ],
)
def test_bad_options_get_one_line(source, capsys, flags, cause):
    assert main(["fit", source, *flags]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line


def test_demo_writes_tracks_that_give_its_fit_again(tmp_path, capsys):
    assert main(["demo", "--out", str(tmp_path)]) == 0
    assert "true state" in capsys.readouterr().out
    again = jm.fit(jm.read_tracks(tmp_path / "tracks.csv")).summary()
    pd.testing.assert_frame_equal(again, jm.load(tmp_path / "fit.json").summary(), rtol=1e-4)


def test_groups_may_be_blank_and_show_their_warnings(source, tmp_path, capsys):
    table = pd.read_csv(source)
    drifting = table.assign(track=table["track"] + "d", x=table["x"] + 3 * table["frame"])
    wells = table.assign(well="A"), drifting.assign(well=None)
    pd.concat(wells).to_csv(source, index=False)
    assert main(["fit", source, "--by", "well", "--out", str(tmp_path)]) == 0
    groups = pd.read_csv(tmp_path / "groups.csv", index_col="well")
    assert groups["n_tracks"].to_dict() == {"A": 25, "(blank)": 25}
    (line,) = [line for line in capsys.readouterr().out.splitlines() if "a direction" in line]
    assert line.startswith("(blank): ")


def test_empty_and_tiny_files_get_a_status_each(source, tmp_path):
    for name, n_rows in (("empty", 0), ("tiny", 3)):
        pd.read_csv(source).head(n_rows).to_csv(tmp_path / f"{name}.csv", index=False)
    files = [str(tmp_path / f"{name}.csv") for name in ("empty", "tiny", "tracks")]
    assert main(["fit", *files, "--by", "replicate", "--out", str(tmp_path)]) == 0
    status = pd.read_csv(tmp_path / "groups.csv", index_col="replicate")["status"]
    assert (status["tracks"], status["empty"]) == ("ok", "the file holds no tracks")
    assert "too few steps" in status["tiny"]
