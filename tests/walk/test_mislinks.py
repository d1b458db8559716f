import numpy as np
import plain_walks as plain
import pytest

import jaxmig as jm
from jaxmig.walk.mislinks import out_and_back
from jaxmig.walk.observation import observe


def flagged(positions):
    tracks = jm.Tracks(plain.table(positions))
    jump = observe(tracks, mislinks=True).jump
    return out_and_back(tracks.step_arrays(), jump).reshape(len(positions), -1)


@pytest.mark.parametrize("seed", range(5))
def test_both_legs_of_a_jump_are_found(seed):
    rng = np.random.default_rng(seed)
    clean = plain.persistent(rng, 3)
    dirty = plain.mislinked(rng, clean)
    legs, found = np.diff(dirty - clean) != 0, flagged(dirty)
    assert found[legs].mean() > 0.85
    assert found[~legs].mean() < 0.002


@pytest.mark.parametrize(
    "draw",
    [
        *(draw for name, draw in plain.ONE_STATE.items() if "mislinked" not in name),
        *plain.TWO_STATES.values(),
        lambda rng: plain.paper(rng, (1, 0.5, 1), (8, 2, 3), stay=0.5),
        lambda rng: plain.paper(rng, (-3, 2, 0.4)),
    ],
)
def test_true_motion_is_left_alone_even_if_it_turns_back(draw):
    assert not any(flagged(draw(np.random.default_rng(seed))).any() for seed in range(5))
