import numpy as np
import pandas as pd
import pytest
from scipy import stats
from walks import PAPER, STICKY, VALIDATION

import jaxmig as jm

QUICK = {"resamples": 40, "chains": 8} | PAPER


def walk_with(**values):
    return jm.Walk(**VALIDATION | values, transition=STICKY)


def rows(result):
    return result.table.set_index(["parameter", "state"])


@pytest.fixture(scope="module")
def conditions(experiment):
    return {"<b>": experiment(0), "faster": experiment(1, walk=walk_with(mu_r=[1, 5.5]))}


@pytest.fixture(scope="module")
def result(conditions):
    return jm.compare(conditions, **QUICK)


def test_a_tenth_more_speed_is_found_where_it_is(result):
    table = rows(result)
    assert table.loc[("mu_r", 2), "lower"] < 0.5 < table.loc[("mu_r", 2), "upper"]
    assert set(table.index[table["p_value"] < 0.05]) == {("mu_r", 2), ("speed", 2)}
    np.testing.assert_allclose(table["p_value"], 1 - (1 - table["p_unadjusted"]) ** 13, atol=1e-12)
    assert (result.unit, result.n_units) == ("cell", {"<b>": 25, "faster": 25})
    assert "<b>" in repr(result)
    assert "<b>" not in result._repr_html_()


@pytest.mark.parametrize("level", [0.001, 0.3, 0.95])
def test_an_interval_holds_zero_exactly_when_its_test_accepts(conditions, level):
    table = jm.compare(conditions, level=level, **QUICK).table
    assert ((table["lower"] <= 0) & (table["upper"] >= 0)).equals(table["p_value"] > 1 - level)
    assert table["difference"].between(table["lower"], table["upper"]).all()


def test_each_cell_has_its_own_values(conditions, result):
    tracks = conditions["faster"]
    true = tracks.steps().merge(tracks.to_frame()).groupby(["track", "state"])["length"]
    cells = result.cells.query("condition == 'faster'").set_index(["track", "state"])
    np.testing.assert_allclose(cells["speed"], true.mean(), rtol=0.03)
    np.testing.assert_allclose(cells["weight"], true.size() / 70, atol=0.03)


def test_equal_conditions_of_unequal_cells_seldom_differ(experiment):
    pairs = ({"a": experiment(2 * i, 0.3), "b": experiment(2 * i + 1, 0.3)} for i in range(8))
    assert sum(jm.compare(pair, **QUICK).p_value < 0.05 for pair in pairs) <= 2


def test_enough_replicates_are_the_unit_and_give_welchs_test_of_them(experiment):
    days, conditions, means = np.arange(25) % 5, {}, []
    for seed, factors in enumerate([[0.9, 1, 1.1, 0.95, 1.05], [1, 1.2, 1.05, 1.1, 1.15]]):
        table = experiment(seed, replicate=days).to_frame()
        table[["x", "y"]] *= np.array(factors)[table[["replicate"]]]
        conditions[seed] = jm.Tracks(table)
        fast = conditions[seed].steps().merge(table).query("state == 2")
        means.append(np.log(fast.groupby("replicate")["length"].mean()))
    found = jm.compare(conditions, parameters="speed", chains=8, resamples=200)
    assert (found.unit, found.n_tests, list(found.cells)[1]) == ("replicate", 2, "replicate")
    expected = stats.ttest_ind(*means, equal_var=False).pvalue
    assert 0.5 < rows(found).loc[("speed", 2), "p_unadjusted"] / expected < 2
    assert jm.compare(conditions, unit="cell", **QUICK).p_value < expected / 10


def test_two_replicates_fall_back_on_cells_and_say_so(experiment):
    found = jm.compare({i: experiment(i, replicate=np.arange(25) % 2) for i in (0, 1)}, **QUICK)
    assert found.unit == "cell"
    assert "three replicates" in repr(found)


def test_states_are_matched_by_likeness_when_they_overtake_each_other(experiment):
    shape = {"sigma_r": [0.3, 1], "sigma_theta": [2, 0.3]}
    a, b = (experiment(i, walk=walk_with(mu_r=[mu, 4], **shape)) for i, mu in enumerate([3, 4.5]))
    table = rows(jm.compare({"a": a, "b": b}, **QUICK))
    np.testing.assert_allclose(table.loc["mu_r", "difference"], [1.5, 0], atol=0.15)
    assert (table.loc["sigma_theta", "p_value"] > 0.05).all()


def test_conditions_that_share_no_state_keep_their_own(experiment):
    slow, fast = (walk_with(mu_r=[k, 2 * k], sigma_r=[0.2 * k, 0.3 * k]) for k in (1, 10))
    found = jm.compare({"a": experiment(0, walk=slow), "b": experiment(1, walk=fast)}, **QUICK)
    np.testing.assert_allclose(rows(found).loc["mu_r", "difference"], [9, 18], rtol=0.03)
    assert "matched by likeness" in repr(found)


def test_an_end_to_switching_is_a_longer_dwell_time(experiment):
    fixed = experiment(1, walk=jm.Walk(**VALIDATION, switching="never"))
    found = jm.compare({"a": experiment(0), "b": fixed}, parameters="dwell_time", **QUICK)
    assert (found.table["lower"] > 0).all()
    assert (found.table["upper"] == np.inf).all()


def test_one_table_a_reference_and_all_pairs(experiment, conditions, result):
    table = pd.concat(t.to_frame().assign(condition=name) for name, t in conditions.items())
    turned = jm.compare(jm.read_tracks(table), reference="faster", **QUICK)
    np.testing.assert_allclose(turned.table["difference"], -result.table["difference"], atol=1e-3)
    three = conditions | {"c": experiment(2)}
    found = jm.compare(three, all_pairs=True, parameters="weight", **QUICK)
    assert (found.n_tests, len(found.table.groupby(["condition", "reference"]))) == (3, 3)


@pytest.mark.parametrize(
    ("other", "options", "cause"),
    [
        (lambda t: jm.read_tracks(t.to_frame(), pixel_size=2), {}, "length units differ"),
        (lambda t: t.subsample(2), {}, "frame intervals differ"),
        (lambda t: t.select([1, 2]), {}, "b: a comparison needs at least three cells"),
        (lambda t: t.to_frame(), {}, "b: expected Tracks"),
        (lambda t: t, {"unit": "replicate"}, "a: unit must be"),
        (lambda t: t, {"reference": "c"}, "reference"),
        (lambda t: t, {"parameters": "alpha"}, "parameters"),
    ],
)
def test_what_cannot_be_compared_is_refused(alike, other, options, cause):
    with pytest.raises(jm.InputError, match=cause):
        jm.compare({"a": alike.tracks, "b": other(alike.tracks)}, **options)


def test_conditions_must_be_several_and_named(alike):
    for conditions in {"a": alike.tracks}, [alike.tracks] * 2, alike.tracks:
        with pytest.raises(jm.InputError, match="condition"):
            jm.compare(conditions)
