import numpy as np
import pandas as pd
import pytest
from edges import field, table_of

import jaxmig as jm
from jaxmig.fuzzy import lead_lag


def echo(lag, seed=0, strength=1.0, **smoothness):
    """A signal that the velocity repeats `lag` frames later."""
    rng = np.random.default_rng(seed)
    signal, noise = (field(rng, (40, 140), **smoothness) for _ in range(2))
    velocity = strength * np.roll(signal, lag, axis=1) + noise
    return table_of(velocity=velocity[:, 10:-10], signal=signal[:, 10:-10])


@pytest.mark.parametrize(
    ("lag", "strength", "words"),
    [
        (4, 1, "signal leads velocity by 4 frames ("),
        (-1, 1, "signal follows velocity by 1 frame ("),
        (0, 1, "signal moves with velocity, in the same frame"),
        (2, -1, "signal leads velocity by 2 frames, with the opposite sign"),
    ],
)
def test_a_known_lag_is_found_and_worded(lag, strength, words):
    found = lead_lag(echo(lag, strength=strength), "velocity", ["signal"])
    assert list(found) == ["input", "lag", "correlation", "lower", "upper"]
    peak = found.iloc[found.correlation.abs().argmax()]
    assert peak.lag == lag
    assert peak.lower < strength * 0.5**0.5 < peak.upper
    assert words in repr(found)


def test_a_lag_between_two_frames_is_a_range():
    table = echo(-3)
    table["velocity"] += echo(-4).velocity
    assert "by 3 to 4 frames" in lead_lag(table, "velocity", "signal").sentences[0]


def test_the_correlation_is_that_of_pairs_in_one_window():
    table = echo(2).sample(frac=0.8, random_state=0)
    table["velocity"] += table.window
    table.loc[table.index[:200], "signal"] = np.nan
    wide = table.pivot(index="frame", columns="window")
    centred = wide - wide.mean()
    found = lead_lag(table, "velocity", ["signal"], 2).set_index("lag").correlation
    for lag in (-2, 1):
        pairs = centred.velocity.stack(), centred.signal.shift(lag).stack()
        assert found[lag] == pytest.approx(pd.Series.corr(*pairs))


@pytest.mark.parametrize("smoothness", [{"memory": 0, "reach": 0}, {"memory": 0.9, "reach": 4}])
def test_unrelated_maps_seldom_leave_the_bands(smoothness):
    trials = [lead_lag(echo(0, seed, 0, **smoothness), "velocity", "signal") for seed in range(40)]
    assert 0.01 < np.mean([each.lower * each.upper > 0 for each in trials]) <= 0.1
    assert np.mean(["no clear relation" in each.sentences[0] for each in trials]) >= 0.9


def test_rac_follows_protrusion(real_cell):
    found = lead_lag(real_cell[1], "velocity", ["rac"])
    assert found.lag[found.correlation.argmax()] in (-3, -4)
    assert found.sentences[0].startswith("rac follows velocity by ")


@pytest.mark.parametrize(
    ("change", "options", "cause"),
    [
        (lambda table: table.assign(signal=table.window), {}, "does not change"),
        (lambda table: table.assign(signal=np.nan), {}, "does not change"),
        (lambda table: table.assign(frame=table.frame * 5), {}, "steps of 1"),
        (lambda table: table.head(8), {}, "pairs"),
        (lambda table: table, {"max_lag": 100}, "max_lag"),
        (lambda table: table, {"level": 95}, "level"),
    ],
)
def test_refusals(change, options, cause):
    with pytest.raises(jm.InputError, match=cause):
        lead_lag(change(echo(0)), "velocity", ["signal"], **options)
