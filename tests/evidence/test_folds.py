import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import jaxmig as jm
from jaxmig.evidence.folds import deal
from jaxmig.evidence.held_out import paired


def tracks_of(lengths, **columns):
    track = np.repeat(np.arange(len(lengths)), np.add(lengths, 1))
    x, y = np.random.default_rng(0).normal(size=(2, len(track)))
    table = pd.DataFrame({"track": track, "frame": np.arange(len(track)), "x": x, "y": y})
    return jm.Tracks(table.assign(**{name: np.array(v)[track] for name, v in columns.items()}))


@given(st.lists(st.integers(0, 300), max_size=40), st.integers(2, 12), st.integers(0, 9))
def test_every_step_is_held_out_once_in_folds_of_like_size(lengths, n_folds, seed):
    tracks = tracks_of([12, *lengths])
    folds, track = deal(tracks, n_folds, seed), tracks.step_arrays().track
    sizes = np.bincount(folds.fold[folds.clusters.of_step])
    assert len(sizes) == min(n_folds, len(folds.fold))
    assert np.ptp(sizes) <= folds.steps.max()
    assert len(set(zip(folds.clusters.of_step, track, strict=True))) == len(folds.fold)
    assert (len(folds.fold) == len(set(track))) or folds.clusters.unit == "stretch"


def test_mothers_and_daughters_are_held_out_together():
    parent = [np.nan if i % 3 == 0 else i - i % 3 for i in range(36)]
    folds = deal(tracks_of([10] * 36, parent=parent), 5, 0)
    assert folds.describe() == "12 lineages held out in 5 folds"
    assert (np.ptp(folds.fold[folds.clusters.of_step].reshape(12, 30), axis=1) == 0).all()


@pytest.mark.parametrize(
    ("lengths", "kind", "enough"),
    [
        ([70] * 10, "cell", True),
        ([70] * 6, "cell", False),
        ([2000], "stretch", False),
        ([2000] + [5] * 30, "stretch", False),
    ],
)
def test_few_cells_are_counted_by_their_steps(lengths, kind, enough):
    folds = deal(tracks_of(lengths), 5, 0)
    assert (folds.clusters.unit, folds.enough_cells, not folds.warnings) == (kind, enough, enough)


def test_standard_error_of_equal_cells_is_that_of_a_paired_t_test():
    differences = np.random.default_rng(0).normal(size=20)
    mean, error = paired(70 * differences, np.full(20, 70))
    assert (mean, error) == pytest.approx((differences.mean(), pd.Series(differences).sem()))
