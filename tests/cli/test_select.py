import argparse

import pandas as pd
import pytest
from walks import STICKY, VALIDATION

import jaxmig as jm
from jaxmig.cli import main
from jaxmig.cli.model import add_model_arguments, fit_from, model_options


@pytest.fixture(scope="module")
def tracks():
    return jm.simulate(jm.Walk(**VALIDATION, transition=STICKY))


def parsed(*words):
    parser = argparse.ArgumentParser()
    add_model_arguments(parser)
    return parser.parse_args(words)


def test_select_writes_its_tables_and_leaves_none_of_an_earlier_run(tracks, tmp_path, capsys):
    tracks.to_frame().to_csv(source := tmp_path / "tracks.csv", index=False)
    command, out = ["select", str(source), "--out", str(tmp_path / "out")], tmp_path / "out"
    assert main([*command, "--max-states", "2", "--folds", "3", "--no-models"]) == 0
    assert "25 cells held out in 3 folds" in capsys.readouterr().out
    assert pd.read_csv(out / "selection.csv")["chosen"].tolist() == [False, True]
    assert pd.read_csv(out / "gains.csv")["needed"].tolist() == [True] * 3
    assert len(pd.read_csv(out / "occupancy.csv")) == 25

    assert main([*command, "--states", "1"]) == 2
    assert main([*command, "--states", "1", "--no-pooling", "--overwrite"]) == 0
    models = pd.read_csv(out / "models.csv")
    assert set(models["law"] + " " + models["heading"]) == {
        "gaussian displacement",
        "gaussian polarity",
        "gamma displacement",
        "autoregressive displacement",
    }
    assert pd.read_csv(out / "checks.csv", index_col="check")["misfit"][["length", "msd"]].all()
    assert not (out / "selection.csv").exists()


def test_states_auto_prints_the_choice_and_returns_its_fit(tracks, capsys):
    assert fit_from(parsed("--states", "auto", "--max-states", "2"), tracks).model.n_states == 2
    assert "standard_error" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("words", "cause"), [(["--states", "auto"], "give a number"), (["--max-states", "3"], "auto")]
)
def test_auto_is_refused_where_a_number_is_needed(words, cause):
    with pytest.raises(jm.InputError, match=cause):
        model_options(parsed(*words))
