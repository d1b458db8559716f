import pandas as pd
import pytest
import xarray as xr

import jaxmig as jm
from jaxmig.cli import main

MODEL = """
[model]
mu_r = [1, 5]
sigma_r = [0.5, 1.5]
sigma_theta = [1.5, 0.5]
transition = [[0.9, 0.1], [0.1, 0.9]]
"""
WALK = jm.Walk(
    mu_r=[1, 5], sigma_r=[0.5, 1.5], sigma_theta=[1.5, 0.5], transition=[[0.9, 0.1], [0.1, 0.9]]
)


@pytest.fixture
def sweep(tmp_path):
    table = jm.simulate(WALK, 50).to_frame()
    table.assign(well=table["track"].map(lambda n: "=A" if n % 2 else "B")).to_csv(
        tmp_path / "tracks.csv", index=False
    )

    def run(spec):
        (tmp_path / "spec.toml").write_text(spec)
        return main(["sweep", str(tmp_path / "spec.toml"), "--out", str(tmp_path / "out")])

    return run


def test_a_grid_finds_the_truth_and_runs_again(sweep, tmp_path, capsys):
    spec = f'kind = "likelihood"\ntracks = "tracks.csv"\n{MODEL}\n[parameters]\n'
    spec += "mu_r_1 = [0.5, 1, 1.5]\nmu_r_2 = {start = 3, stop = 7, num = 5}"
    assert (sweep(spec), sweep(spec)) == (0, 0)
    assert "at mu_r_1 = 1, mu_r_2 = 5" in capsys.readouterr().out
    grid = xr.load_dataarray(tmp_path / "out/result.nc")
    assert pd.read_csv(tmp_path / "out/result.csv")["log_likelihood"].max() == pytest.approx(
        grid.max()
    )
    assert sweep(spec.replace("num = 5", "num = 6")) == 2


def test_a_table_of_sets_may_have_decimal_commas(sweep, tmp_path, capsys):
    (tmp_path / "sets.csv").write_text("mu_r_1;mu_r_2\n0,5;4,5\n1,05;5,05\n")
    assert (
        sweep(f'kind = "likelihood"\ntracks = "tracks.csv"\nparameters = "sets.csv"\n{MODEL}') == 0
    )
    assert "is row 2" in capsys.readouterr().out


def test_a_recovery(sweep, tmp_path):
    assert sweep(f'kind = "recovery"\nrepeats = 2\n{MODEL}') == 0
    assert len(pd.read_csv(tmp_path / "out/result.csv")) == 14
    assert xr.load_dataset(tmp_path / "out/result.nc").sizes["repeat"] == 2


def test_groups_from_a_spec_and_from_fit_agree(sweep, tmp_path):
    assert (
        sweep('kind = "groups"\nby = "well"\n[tracks]\nsource = "tracks.csv"\npixel_size = 2') == 0
    )
    command = ["fit", str(tmp_path / "tracks.csv"), "--by", "well", "--pixel-size", "2"]
    assert main([*command, "--out", str(tmp_path / "by")]) == 0
    spec, by = (pd.read_csv(tmp_path / name) for name in ("out/result.csv", "by/parameters.csv"))
    pd.testing.assert_frame_equal(spec, by[list(spec)])
    assert by["well"].tolist() == ["'=A", "'=A", "B", "B"]
    assert by["mu_r"].tolist() == pytest.approx([2, 10, 2, 10], rel=0.1)
    assert ((by["speed_lower"] < by["speed"]) & (by["speed"] < by["speed_upper"])).all()


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("kind = ", "is not TOML"),
        ('kind = "other"', "must be one of"),
        ('kind = "recovery"', "needs model"),
        (f'kind = "recovery"\nrepeat = 3\n{MODEL}', "no key 'repeat'"),
        (
            f'kind = "recovery"\n{MODEL}\n[parameters]\nmu_r = {{start=1,stop=2,num=10000000000}}',
            "10,000,000,000 parameter sets",
        ),
    ],
)
def test_a_bad_spec_is_named_and_writes_nothing(sweep, tmp_path, capsys, spec, message):
    assert sweep(spec) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "out").exists()
