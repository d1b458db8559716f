import numpy as np
import pandas as pd
import pytest
import reference
from scipy import integrate, stats
from walks import PAPER, STICKY

import jaxmig as jm
from jaxmig.selection.uniformity import kuiper

OVERLAPPING = {"mu_r": [0.5, 2], "sigma_r": [0.8, 1.5], "sigma_theta": [1.6, 0.6]}


def rounded(tracks, spacing):
    table = tracks.to_frame()
    return jm.Tracks(table.assign(**(table[["x", "y"]] / spacing).round() * spacing))


@pytest.mark.parametrize("heading", ["displacement", "polarity"])
def test_residuals_match_integrals_of_the_enumerated_likelihood(as_fit, heading):
    walk = jm.Walk(**OVERLAPPING, transition=STICKY, heading=heading)
    past, length, turn = np.array([0, 0.4 + 0.3j, -0.9 + 0.2j]), 1.3, -2.1

    def points(length, turn):
        step = length * np.exp(1j * (np.angle(past[2] - past[1]) + turn))
        return np.append(past, past[2] + step)[:, None].view(float)

    def density(length, turn):
        return sum(p for *_, p in reference.paths(walk, range(4), points(length, turn), 1e-9))

    turns = np.linspace(-np.pi, np.pi, 12, endpoint=False)
    before = sum(p for *_, p in reference.paths(walk, range(3), points(1, 0)[:3], 1e-9))

    def of_length(length):
        return 2 * np.pi * np.mean([density(length, turn) for turn in turns])

    shorter = integrate.fixed_quad(np.vectorize(of_length), 0, length, n=4)[0] / before
    lower = integrate.fixed_quad(np.vectorize(lambda a: density(length, a)), -np.pi, turn)[0]
    table = pd.DataFrame(points(length, turn), columns=["x", "y"]).assign(track=1, frame=range(4))
    fit = as_fit(walk, jm.Tracks(table), resolution=1e-3, outlier_rate=0)
    last = jm.residuals(fit).table.iloc[-1]
    assert last[["length", "turn"]].tolist() == pytest.approx(
        [shorter, lower / of_length(length)], abs=1e-4
    )


def test_residuals_are_uniform_under_the_fit_and_flag_one_state_fitted_to_two(selection):
    right, wrong = (jm.residuals(selection.fits[n]) for n in (2, 1))
    assert right.table[["track", "frame"]].equals(selection.fit.predict()[["track", "frame"]])
    for name in ("length", "turn"):
        assert stats.kstest(right.table[name].dropna(), "uniform").pvalue > 0.01
    assert (right.misfit, right.warnings) == (False, [])
    assert wrong.checks["misfit"].tolist() == [True, True, True, False]
    assert "more states" in repr(wrong)


def test_censored_steps_gaps_and_mislinks_leave_residuals_uniform(as_fit):
    walk, rng = (
        jm.Walk(mean_r=[1, 4], sd_r=[1, 2], kappa=[0.5, 3], transition=STICKY, law="gamma"),
        np.random.default_rng(0),
    )
    tracks = jm.simulate(walk, 100, 150)
    steps = tracks.step_arrays()
    step = np.where(steps.length < 0.6, 0, steps.dx + 1j * steps.dy).reshape(100, 150)
    path = np.pad(step, ((0, 0), (1, 0))).cumsum(1).ravel()
    path[1000:] += 1e6
    table = tracks.to_frame().assign(x=path.real, y=path.imag)
    censored = jm.Tracks(table[rng.random(len(table)) > 0.05])
    for rate in (0, 1e-3):
        checked = jm.residuals(as_fit(walk, censored, resolution=0.6, outlier_rate=rate))
        assert checked.table["length"].between(0, 1).all()
        assert (checked.checks["p_value"] > 0.002).all()


def test_a_lattice_is_no_misfit_and_hides_none(truth):
    tracks = rounded(jm.simulate(truth), 1)
    right, wrong = (jm.residuals(jm.fit(tracks, n, **PAPER)) for n in (2, 1))
    assert right.table["length"].is_unique
    assert (right.misfit, wrong.misfit) == (False, True)


def test_memory_that_the_model_lacks_is_flagged(selection, truth, as_fit):
    tracks = selection.fit.tracks
    mixture = as_fit(jm.Walk(**truth.values, weight=truth.weight), tracks)
    assert jm.residuals(mixture).checks.query("misfit").index.tolist() == ["length_memory"]
    table = tracks.to_frame()
    table[["x", "y"]] += np.random.default_rng(0).normal(0, 0.8, (len(table), 2))
    noisy = jm.residuals(jm.fit(jm.Tracks(table), **PAPER)).checks.loc["turn_memory"]
    assert noisy["misfit"]
    assert noisy["statistic"] < 0


@pytest.mark.parametrize("shape", [(1, 20_000), (2000, 10)])
def test_large_data_are_sampled_and_keep_their_labels(truth, as_fit, shape):
    table = jm.simulate(truth, *shape).to_frame()
    tracks = jm.Tracks(table.assign(track="cell " + table["track"].astype(str)))
    checked = jm.residuals(as_fit(truth, tracks), max_frames=2000)
    both = checked.table.merge(tracks.steps(), on=["track", "frame"])
    assert 1700 < len(both) == len(checked.table) <= 2000
    assert both["length_x"].corr(both["length_y"]) > 0.3
    assert not checked.misfit
    assert "drawn at random from 20,000" in repr(checked)


def test_kuiper_p_values_are_uniform():
    samples = np.random.default_rng(0).random((2000, 50))
    p_values = np.array([kuiper(values)[1] for values in samples])
    np.testing.assert_allclose([(p_values < a).mean() for a in (0.05, 0.3)], [0.05, 0.3], rtol=0.25)


def test_anything_but_a_fit_is_refused(truth):
    for check in jm.residuals, jm.envelopes, jm.occupancy:
        with pytest.raises(jm.InputError, match="not Walk"):
            check(truth)
