from pathlib import Path

import pandas as pd
import pytest
from walks import STICKY, VALIDATION

import jaxmig as jm
from jaxmig.cli import main

QUICK = ["--resamples", "20", "--chains", "4"]


@pytest.fixture
def tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    walks = {"a": VALIDATION, "b": VALIDATION | {"mu_r": [1, 6]}}
    found = {}
    for seed, (name, values) in enumerate(walks.items()):
        found[name] = jm.simulate(jm.Walk(**values, transition=STICKY), seed=seed).to_frame()
        found[name].to_csv(f"{name}.csv", index=False)
    return found


def test_a_file_for_each_condition_gives_what_the_library_gives(tables, capsys):
    assert main(["compare", "a.csv", "b.csv", "--out", "out", *QUICK]) == 0
    assert "mu_r of state 2" in capsys.readouterr().out
    conditions = {name: jm.read_tracks(f"{name}.csv") for name in tables}
    expected = jm.compare(conditions, resamples=20, chains=4).table
    pd.testing.assert_frame_equal(pd.read_csv("out/differences.csv")[list(expected)], expected)
    assert len(pd.read_csv("out/cells.csv")) == 100


def test_the_files_of_a_condition_are_its_replicates(tables, capsys):
    flags = []
    for name, table in tables.items():
        flags += ["--condition", f"={name}"]
        for day, part in table.groupby(table["track"] % 3):
            part.to_csv(f"{name}{day}.csv", index=False)
            flags.append(f"{name}{day}.csv")
    assert main(["compare", *flags, "--parameters", "speed,weight", "--out", "out", *QUICK]) == 0
    assert "the unit is the replicate (n = 3 in =a, 3 in =b)" in capsys.readouterr().out
    assert set(pd.read_csv("out/differences.csv")["condition"]) == {"'=b"}


def test_a_column_can_name_the_conditions(tables, capsys):
    pd.concat(t.assign(treatment=name) for name, t in tables.items()).to_csv("all.csv", index=False)
    assert main(["compare", "all.csv", "--by", "treatment", "--reference", "b", *QUICK]) == 0
    assert "a minus b" in capsys.readouterr().out


@pytest.mark.parametrize(
    "flags",
    ["a.csv none.csv b.csv", "--condition a a.csv --condition b b.csv none.csv"],
)
def test_an_empty_file_is_named_and_stops_nothing(tables, capsys, flags):
    Path("none.csv").touch()
    assert main(["compare", *flags.split(), "--out", "out", "--no-report", *QUICK]) == 0
    assert "hold no tracks (none.csv)" in Path("out/comparison.txt").read_text("utf-8")
    assert set(pd.read_csv("out/conditions.csv")["condition"]) == {"a", "b"}
    assert main(["compare", "a.csv", "none.csv"]) == 2
    assert "only one condition remains" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([], "give either"),
        (["a.csv"], "condition"),
        (["a.csv", "a.csv"], "twice"),
        (["--condition", "a.csv", "--condition", "b.csv"], "a name and then"),
        (["a.csv", "b.csv", "--states", "auto"], "give a number"),
    ],
)
def test_bad_options_get_one_line(tables, capsys, flags, cause):
    assert main(["compare", *flags]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert cause in line
