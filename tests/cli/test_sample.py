import pandas as pd

import jaxmig as jm
from jaxmig.cli import main


def test_sample_writes_draws_that_load(tmp_path, capsys):
    chain = [[0.9, 0.1], [0.1, 0.9]]
    walk = jm.Walk(mu_r=[1, 5], sigma_r=[0.5, 1.5], sigma_theta=[1.5, 0.5], transition=chain)
    table = jm.simulate(walk).to_frame()
    table.assign(track="célula " + table["track"].astype(str)).to_csv(
        tmp_path / "t.csv", index=False
    )
    command = ["sample", str(tmp_path / "t.csv"), "--draws", "40", "--warmup", "100"]
    assert main([*command, "--out", str(tmp_path)]) == 0
    assert "raise draws" in capsys.readouterr().out
    draws, written = jm.load(tmp_path / "posterior.nc"), pd.read_csv(tmp_path / "posterior.csv")
    assert draws.log_likelihood["track"].values[0] == "célula 1"
    fast = written.query("parameter == 'mu_r' and state == 2").iloc[0]
    assert fast["lower"] < 5 < fast["upper"] < 5.3
    assert main([*command, "--out", str(tmp_path)]) == 2


def test_sample_takes_a_saved_fit_with_its_cell_speeds(tmp_path, capsys):
    chain = [[0.9, 0.1], [0.1, 0.9]]
    walk = jm.Walk(mu_r=[1, 5], sigma_r=[0.5, 1.5], sigma_theta=[1.5, 0.5], transition=chain)
    table = jm.simulate(walk).to_frame()
    table[["x", "y"]] = table[["x", "y"]].mul(1 + table["track"] / 25, axis=0)
    jm.fit(jm.Tracks(table, length_unit="µm")).save(tmp_path / "fit.json")
    command = ["sample", str(tmp_path / "fit.json"), "--draws", "40", "--warmup", "100"]
    assert main([*command, "--states", "3"]) == 2
    assert main([*command, "--out", str(tmp_path)]) == 0
    printed = capsys.readouterr().out
    assert "cell_sd" in printed
    assert "another fit" not in printed
    assert "µm" in pd.read_csv(tmp_path / "posterior.csv")["units"].tolist()
