import numpy as np
import pytest
from walks import PAPER

import jaxmig as jm


def scores_by_refitting(tracks, scores, n_states):
    """What a user would get from `fit` on the other folds and `score` on each."""
    cells, total = scores.index.to_frame(), 0
    resolution = jm.fit(tracks, 1, **PAPER).observation.resolution
    for _, held in cells.groupby(cells["fold"].to_numpy()):
        others = tracks.select(tracks.ids.difference(held["track"]))
        fit = jm.fit(others, n_states, resolution=resolution, **PAPER)
        total += fit.score(tracks.select(held["track"])).sum()
    return total


def test_two_states_are_chosen_and_the_table_adds_up(selection):
    table, fit = selection.table, selection.fit
    assert (selection.n_states, fit.model.n_states, selection.warnings) == (2, 2, [])
    assert table["parameters"].tolist() == [3, 8, 15]
    assert table.loc[2, "aic"] == pytest.approx(16 - 2 * fit.score().sum())
    assert table.loc[2, "bic"] - table.loc[2, "aic"] == pytest.approx(8 * (np.log(1750) - 2))
    np.testing.assert_allclose(table["held_out"], selection.scores.sum() / 1750)
    assert (table["held_out"] * 1750 < table["log_likelihood"]).all()
    assert table.loc[2, "smallest_weight"] == fit.model.weight.min()
    assert table.loc[2, "separation"] > 0.99 > table.loc[3, "separation"]
    assert "25 cells held out in 5 folds" in repr(selection)
    assert "<table" in selection._repr_html_()


def test_held_out_scores_are_those_of_separate_fits(truth):
    tracks = jm.simulate(truth, 30, 68)  # four folds of five have the shape of the whole
    scores = jm.select_states(tracks, 2, **PAPER).scores
    for n in (1, 2):
        assert scores[n].sum() == pytest.approx(scores_by_refitting(tracks, scores, n), abs=0.2)


def test_a_surplus_state_does_not_profit_from_having_seen_the_held_out_cells():
    walk = jm.Walk(mu_r=3, sigma_r=1.5, sigma_theta=0.8)
    found = [jm.select_states(jm.simulate(walk, seed=seed), 2) for seed in range(4)]
    assert [selection.n_states for selection in found] == [1] * 4
    # Five more parameters cost about as many units. Folds that start from the full fit lose none.
    assert np.mean([selection.scores.sum().diff()[2] for selection in found]) < -3


def test_it_says_when_the_score_is_still_rising_and_repeats_itself(selection, compilations):
    capped = jm.select_states(selection.fit.tracks, 2)
    assert capped.still_rising
    assert "still rising at 2 states" in repr(capped)
    assert capped.scores.equals(selection.scores[[1, 2]])
    assert compilations == []


def test_one_long_track_is_held_out_in_stretches(truth):
    selection = jm.select_states(jm.simulate(truth, 1, 1750), 2)
    assert (selection.n_states, len(selection.scores), selection.enough_cells) == (2, 20, False)
    assert "too few to tell" in repr(selection)
    # Cutting costs each stretch its first turn, and what came before it.
    assert abs(selection.scores[2].sum() - selection.fit.log_likelihood) < 50


def test_it_stops_where_the_steps_run_out(truth):
    selection = jm.select_states(jm.simulate(truth, 4, 6), 4)
    assert selection.table.index.tolist() == [1]
    assert "too few to try 2 or more" in repr(selection)


def test_large_data_are_searched_on_an_excerpt_and_refined_on_each_whole_fold():
    tracks = jm.simulate(jm.Walk(mu_r=3, sigma_r=1.5, sigma_theta=0.8), 1000, 60)
    table = jm.select_states(tracks, 1, **PAPER).table
    # Holding out costs about one unit for each parameter; fits to the excerpt would cost more.
    assert 0 < table.loc[1, "log_likelihood"] - 60_000 * table.loc[1, "held_out"] < 8


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"max_states": 11}, "max_states"),
        ({"folds": 1}, "folds"),
        ({"n_states": 2}, "max_states instead"),
        ({"law": "levy"}, "law"),
        ({"tracks": "spots.csv"}, "read_tracks"),
    ],
)
def test_bad_options_are_refused(selection, options, cause):
    with pytest.raises(jm.InputError, match=cause):
        jm.select_states(**{"tracks": selection.fit.tracks} | options)
