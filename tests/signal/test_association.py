import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal, stats
from walks import as_fit

import jaxmig as jm


def cells(seed, effect=0.0, n_cells=10, n_frames=100, n_states=2):
    """Cells with their own baselines, AR(1) noise of SD 1, and states that last about 20 frames."""
    rng = np.random.default_rng(seed)
    shape = (n_cells, n_frames)
    noise = signal.lfilter([0.6], [1, -0.8], rng.normal(size=(n_cells, 50 + n_frames)))[:, 50:]
    switches = (rng.random(shape) < 0.05).cumsum(axis=1)
    state = (switches + rng.integers(n_states, size=(n_cells, 1))) % n_states
    value = rng.normal(0, 2, (n_cells, 1)) + noise + effect * state
    track, frame = np.indices(shape)
    columns = {"track": track, "frame": frame + 1, "state": state + 1, "foci": value}
    return pd.DataFrame({name: column.ravel() for name, column in columns.items()})


def test_the_authors_counts(data):
    path = data / "paper" / "rac1_foci.csv"
    result = jm.state_association(path)
    assert result.table.set_index("state")["mean"].round(2).to_dict() == {"fast": 0.5, "slow": 1.54}
    assert result.p_value > 0.05
    assert jm.state_association(path, test="relabel").p_value < 0.001


@pytest.mark.parametrize(
    ("effect", "runs", "low", "high"), [(0, 400, 0.02, 0.075), (1, 40, 0.8, 1)]
)
def test_size_and_power(effect, runs, low, high):
    p = [jm.state_association(cells(s, effect), resamples=199, seed=s).p_value for s in range(runs)]
    assert low <= np.mean(np.array(p) <= 0.05) <= high


@given(st.integers(0, 1000), st.integers(2, 4))
def test_effects_match_least_squares(seed, n_states):
    table = cells(seed, 1, n_states=n_states).sample(frac=0.7, random_state=seed)
    effects = jm.state_association(table, resamples=99).effects
    states = pd.get_dummies(table["state"], dtype=float, drop_first=True)
    baselines = pd.get_dummies(table["track"], dtype=float)
    design = np.c_[states, baselines, baselines.mul(table["frame"], axis=0)]
    within = np.linalg.lstsq(design, table["foci"])[0]
    np.testing.assert_allclose(effects["within"], within[: n_states - 1])

    shares = np.c_[states.groupby(table["track"]).mean(), np.ones(10)]
    means = table.groupby("track")["foci"].mean().to_numpy()
    between = np.linalg.lstsq(shares, means)[0]
    np.testing.assert_allclose(effects["between"], between[:-1])
    # The HC3 variance is the summed squared change from leaving out each cell.
    without = [np.linalg.lstsq(np.delete(shares, i, 0), np.delete(means, i))[0] for i in range(10)]
    t = between / np.linalg.norm(without - between, axis=0)
    np.testing.assert_allclose(effects["between_p"], 2 * stats.t.sf(abs(t[:-1]), 10 - n_states))


def test_the_shift_test_matches_enumeration():
    states = [np.array([1, 1, 2, 2, 3]), np.array([1, 2, 2, 3, 3, 3, 1])]
    values = np.array([0, 1, 2, 1, 3, 5, 7, 6, 6, 8, 5, 5])
    track = np.repeat([0, 1], [5, 7])
    frame = np.array([0, 1, 2, 4, 5, 0, 1, 2, 3, 4, 8, 9])
    cell = np.c_[track == 0, track == 1].astype(float)

    def unexplained(*columns):
        design = np.column_stack([*columns, cell, cell * frame[:, None]])
        return np.sum((values - design @ np.linalg.lstsq(design, values)[0]) ** 2)

    gains = []
    for shifts in itertools.product(range(5), range(7)):
        moved = np.concatenate([np.roll(s, k) for s, k in zip(states, shifts, strict=True)])
        two, three = moved == 2, moved == 3
        without = [unexplained(), unexplained(three), unexplained(two)]
        gains.append(np.array(without) - unexplained(two, three))
    exact = np.mean(gains >= gains[0] - 1e-9, axis=0)
    table = {"track": track, "frame": frame, "state": np.concatenate(states), "foci": values}
    result = jm.state_association(pd.DataFrame(table))
    assert result.statistic == pytest.approx(gains[0][0])
    np.testing.assert_allclose([result.p_value, *result.effects["within_p"]], exact, atol=0.007)


def test_bleaching_changes_no_effect_within_cells():
    table = cells(0, 0.3)
    bleached = table.assign(foci=table["foci"] - 0.01 * table["track"] * table["frame"])
    first, second = (jm.state_association(t, resamples=999) for t in (table, bleached))
    assert first.p_value == second.p_value
    assert first.effects["within"].item() == pytest.approx(second.effects["within"].item())


def test_a_state_that_no_cell_enters_has_no_effect_within_cells():
    table = cells(0, 1)
    table["state"] = np.where(table["track"] == 0, 2, 2 * table["state"] - 1)
    effects = jm.state_association(table).effects
    others = jm.state_association(table[table["track"] > 0]).effects
    assert np.isnan(effects["within"][0])
    assert effects["within"][1] == pytest.approx(others["within"].item())


def test_the_relabelling_test_matches_enumeration():
    values, fast = np.array([0, 0, 1, 1, 1, 2, 4, 0]), np.arange(8) >= 5
    labels = np.array(list(itertools.product([False, True], repeat=8)))[1:-1]
    chance = np.where(labels, 3 / 8, 5 / 8).prod(axis=1)
    gaps = np.array([abs(values[row].mean() - values[~row].mean()) for row in labels])
    exact = chance[gaps >= 1.4 - 1e-9].sum() / chance.sum()
    table = pd.DataFrame({"track": 1, "frame": range(8), "state": fast + 1, "foci": values})
    assert jm.state_association(table, test="relabel").p_value == pytest.approx(exact, abs=0.007)


@given(st.integers(0, 1000), st.floats(1e-9, 1e9))
def test_row_order_and_units_change_nothing(seed, scale):
    table = cells(seed)
    changed = table.assign(foci=(table["foci"] + 1000) * scale).sample(frac=1, random_state=seed)
    first, second = (jm.state_association(t, resamples=199) for t in (table, changed))
    assert first.p_value == second.p_value
    np.testing.assert_allclose(second.effects["within"], first.effects["within"] * scale, 1e-6)


def test_a_difference_between_cells_is_not_one_within():
    table = cells(0, n_cells=20)
    table["state"] = table["track"] % 2 + 1
    table["foci"] += 10 * table["state"]
    result = jm.state_association(table)
    (effect,) = result.effects.itertuples()
    assert np.isnan(effect.within)
    assert effect.between == pytest.approx(10, abs=3)
    assert effect.between_p < 0.001
    assert result.p_value == 1
    assert "No cell changes state" in repr(result)


@pytest.mark.parametrize("test", ["shift", "relabel"])
def test_a_constant_signal_shows_nothing(test):
    result = jm.state_association(cells(0).assign(foci=0.1), test=test, resamples=199)
    assert result.p_value == 1
    assert result.effects.iloc[0, 2:].tolist() == [0, 1, 0, 1]


def test_one_cell_has_no_effect_between_cells():
    result = jm.state_association(cells(0, 3, n_cells=1))
    assert result.effects["within"].item() > 1
    assert "between cells: cannot be estimated" in repr(result)


@given(st.lists(st.integers(2, 30), min_size=1, max_size=8))
def test_equal_weight_keeps_the_largest_rectangle(lengths):
    rows = [(cell, 5 + t, t % 2, t) for cell, n in enumerate(lengths) for t in range(n)]
    table = pd.DataFrame(rows[::-1], columns=["track", "frame", "state", "foci"])
    kept = jm.state_association(table, equal_weight=True, resamples=99).data
    assert len(kept) == max(n * sum(length >= n for length in lengths) for n in range(31))
    (n,) = set(kept.groupby("track").size())
    assert set(kept["frame"]) == set(range(5, 5 + n))


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"state": 2}, {}, "every row used is in state 2"),
        ({"state": range(1000)}, {}, "at most 10"),
        ({"foci": np.nan}, {}, "no row has"),
        ({"foci": np.inf}, {}, "infinite"),
        ({"foci": "many"}, {}, "foci"),
        ({"frame": 0.5}, {}, "whole numbers"),
        ({}, {"value": "area"}, "area"),
        ({}, {"test": "t"}, "shift"),
        ({}, {"resamples": 10**9}, "resamples"),
        ({}, {"frame_offset": 1}, "none was given"),
    ],
)
def test_bad_input(change, options, message):
    with pytest.raises(jm.InputError, match=message):
        jm.state_association(cells(0).assign(**change), **options)


def test_states_after_a_pause_meet_the_signal_of_the_files_own_frames(truth):
    table = jm.simulate(truth, 12, 40).to_frame()
    table["time"] = 10 * table["frame"] + 50 * (table["frame"] > 15)
    tracks = jm.read_tracks(table.drop(columns="state"))
    assert tracks.to_frame()["frame"].max() > 40
    signal = table[["track", "frame"]].assign(level=table["state"])
    states = as_fit(truth, tracks).predict()
    found = jm.state_association(states, "level", signal=signal)
    assert found.table["mean"].tolist() == pytest.approx([1, 2], abs=0.02)
