import dataclasses

import numpy as np
import pandas as pd
import pytest
import reference
from walks import VALIDATION

import jaxmig as jm
from jaxmig.walk.observation import observe


def test_models_are_ranked_on_the_folds_that_selection_uses(selection):
    comparison = jm.compare_models({"<b>one": selection.fits[1], "two": selection.fit})
    assert comparison.best is selection.fit
    assert comparison.table["worse"].to_dict() == {"two": False, "<b>one": True}
    np.testing.assert_array_equal(comparison.scores, selection.scores[[1, 2]])
    assert "<b>" not in comparison._repr_html_()


def test_fits_that_are_not_of_the_same_data_are_refused(selection, truth):
    one, two = selection.fits[1], selection.fit
    coarse = observe(one.tracks, resolution=0.5)
    for fits, cause in [
        ([two, dataclasses.replace(one, tracks=jm.simulate(truth, seed=1))], "different tracks"),
        ([two, dataclasses.replace(one, observation=coarse)], "different resolutions"),
        ([two, two], "names each"),
        ([two], "two or more"),
        ([two, truth], "not Walk"),
        (two.tracks, "not Tracks"),
    ]:
        with pytest.raises(jm.InputError, match=cause):
            jm.compare_models(fits)


@pytest.mark.parametrize(("spacing", "resolution"), [(1e-9, None), (1e-9, 0.3), (0.5, None)])
def test_an_alternative_sees_the_tracks_as_the_fit_did(truth, as_fit, spacing, resolution):
    table = jm.simulate(truth).to_frame()
    tracks = jm.Tracks(table.assign(**(table[["x", "y"]] / spacing).round() * spacing))
    fit = as_fit(truth, tracks, resolution=resolution, outlier_rate=0.01)
    assert fit.refitted(n_states=1).observation == fit.observation


@pytest.mark.parametrize(
    ("walk", "verdict"),
    [
        (VALIDATION | {"transition": [[0.98, 0.02], [0.02, 0.98]]}, "switch"),
        (VALIDATION | {"switching": "never"}, "kinds"),
        ({"mu_r": 3, "sigma_r": 1.5, "sigma_theta": 0.8}, "alike"),
    ],
)
def test_switching_is_told_from_kinds_of_cells(walk, verdict):
    result = jm.compare_switching(jm.fit(jm.simulate(jm.Walk(**walk))))
    assert result.verdict == verdict
    assert "kinds of cells" in repr(result)
    if verdict == "kinds":
        assert result.cells["switches"].max() < 0.01


def test_switching_needs_two_states_and_two_cells(selection, truth, as_fit):
    with pytest.raises(jm.InputError, match="one state"):
        jm.compare_switching(selection.fits[1])
    with pytest.raises(jm.InputError, match="one cell"):
        jm.compare_switching(as_fit(truth, jm.simulate(truth, 1, 500)))


def test_occupancy_and_switches_follow_the_true_states(selection):
    cells, table = jm.occupancy(selection.fit), selection.fit.tracks.to_frame()
    true = table[table["frame"] > 0].groupby("track")["state"]
    np.testing.assert_allclose(cells["occupancy_2"], true.mean() - 1, atol=0.02)
    np.testing.assert_allclose(cells["switches"], true.agg(lambda s: s.diff().abs().sum()), atol=2)
    assert not jm.occupancy(selection.fits[1])["switches"].any()


@pytest.mark.parametrize(
    "chain", [{"transition": [[0.8, 0.2], [0.4, 0.6]]}, {"weight": [0.3, 0.7]}]
)
def test_expected_switches_match_path_enumeration(as_fit, chain):
    walk = jm.Walk(mu_r=[0.5, 2], sigma_r=[0.8, 1.5], sigma_theta=[1.6, 0.6], **chain)
    frames, points = [0, 1, 2, 4, 5], np.array([[0, 0], [1, 0.5], [4, 1], [5, 5], [5.2, 5.4]])
    states, _, p = map(np.array, zip(*reference.paths(walk, frames, points, 0.1), strict=True))
    one = pd.DataFrame(points, columns=["x", "y"]).assign(frame=frames)
    tracks = jm.Tracks(
        pd.concat([one.assign(track=i) for i in range(9)] + [one[:1].assign(track=9)])
    )
    cells = jm.occupancy(as_fit(walk, tracks, resolution=0.1, outlier_rate=0))
    assert cells.index.tolist() == list(range(9))
    np.testing.assert_allclose(cells["switches"], p @ (np.diff(states) != 0).sum(1) / p.sum())
