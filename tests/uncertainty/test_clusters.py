import numpy as np
import pandas as pd
import pytest

import jaxmig as jm
from jaxmig.uncertainty.clusters import find_clusters


def tracks_of(steps, **labels):
    rows = [(i, frame) for i, n in enumerate(steps, 1) for frame in range(n + 1)]
    table = pd.DataFrame(rows, columns=["track", "frame"]).assign(x=lambda t: t["frame"], y=0)
    return jm.Tracks(
        table.assign(**{k: np.array(v)[table["track"] - 1] for k, v in labels.items()})
    )


@pytest.mark.parametrize(
    ("parent", "unit", "steps"),
    [
        ([None, 1, 1, 2, None, None], "lineage", [40, 10, 10]),
        ([99, 99, None, None, None, None], "lineage", [20, 10, 10, 10, 10]),
        ([0] * 6, "cell", [10] * 6),
        ([None, 1, 1, 2, 2, 3], "cell", [10] * 6),
    ],
)
def test_relatives_count_once_if_that_leaves_enough(parent, unit, steps):
    found = find_clusters(tracks_of([10] * 6, parent=parent))
    assert (found.unit, found.steps.tolist()) == (unit, steps)


def parts(steps):
    return [10] * (steps // 10) or [steps]


@pytest.mark.parametrize("steps", [[200], [100, 100], [190, 2, 3, 0, 5]])
def test_one_or_two_cells_are_cut_into_stretches(steps):
    found = find_clusters(tracks_of(steps))
    assert found.unit == "stretch"
    assert found.steps.tolist() == [n for whole in steps if whole for n in parts(whole)]


def test_a_column_joins_fragments_and_tracks_without_steps_do_not_count():
    tracks = tracks_of([5, 5, 10, 10, 0], animal=list("aabcd"))
    assert find_clusters(tracks, "animal").steps.tolist() == [10, 10, 10]
    assert find_clusters(tracks).n == 4


@pytest.mark.parametrize(
    ("unit", "cause"),
    [("well", "or a column"), ("day", "at least three"), ("dish", "has no dish"), (3, "a name")],
)
def test_unusable_units_are_refused(unit, cause):
    with pytest.raises(jm.InputError, match=cause):
        find_clusters(tracks_of([9] * 4, day=[1, 1, 2, 2], dish=[1, 2, 3, None]), unit)
