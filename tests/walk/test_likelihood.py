import itertools
from dataclasses import replace

import jax
import numpy as np
import pandas as pd
import pytest
import reference
from scipy import stats

import jaxmig as jm
from jaxmig.fitting.data import Data
from jaxmig.fitting.evaluation import Evaluation
from jaxmig.fitting.prediction import find_states
from jaxmig.fitting.space import Space
from jaxmig.walk.lanes import pack
from jaxmig.walk.laws import Law
from jaxmig.walk.likelihood import total_log_likelihood, track_log_likelihood
from jaxmig.walk.model import Kind
from jaxmig.walk.observation import Observation, observe
from jaxmig.walk.parameters import Predictor
from jaxmig.walk.switching import Switching

VALUES = {"mu_r": [0.5, 2], "sigma_r": [0.8, 1.5], "sigma_theta": [1.6, 0.6]}
CHAINS = {
    "markov": {"transition": [[0.8, 0.2], [0.35, 0.65]]},
    "independent": {"weight": [0.3, 0.7]},
    "never": {"weight": [0.3, 0.7], "switching": "never"},
}
# A turn, a zero step, a step without a heading, and a missing frame.
SHORT_TRACKS = [
    ([0, 1, 2, 3, 4, 5], [[0, 0], [1, 0.5], [-0.5, 0.7], [-2.9, 1], [-2.9, 1], [-2, 2]]),
    ([3, 4, 5, 7, 8], [[0, 0], [2, 1], [4, 1.5], [9, 9], [9.4, 8.8]]),
]


def repeated(frames, positions, copies):
    one = pd.DataFrame(positions, columns=["x", "y"]).assign(frame=frames)
    return jm.Tracks(pd.concat([one.assign(track=i) for i in range(copies)]))


@pytest.mark.parametrize("heading", ["displacement", "polarity"])
@pytest.mark.parametrize("switching", CHAINS)
@pytest.mark.parametrize(("frames", "positions"), SHORT_TRACKS)
def test_recursions_match_path_enumeration(frames, positions, switching, heading):
    walk = jm.Walk(**VALUES, **CHAINS[switching], heading=heading)
    states, signs, p = map(
        np.array, zip(*reference.paths(walk, frames, np.array(positions), 0.1), strict=True)
    )
    # With 36 slots to a lane, the cuts between lanes fall at every place in some copy.
    tracks = repeated(frames, positions, 20)
    ours = jm.log_likelihood(walk, tracks, resolution=0.1, outlier_rate=0)
    assert ours / 20 == pytest.approx(np.log(p.sum()), abs=1e-8)

    own = Evaluation(walk, Data.of(tracks, Observation(1.7, 0.1, 0, 0, 0)))
    table = find_states(own, "viterbi", 1).table(tracks)
    seen = table["frame"] - frames[0] - 1
    np.testing.assert_allclose(table["p_2"], (p @ states / p.sum())[seen], atol=1e-8)
    if heading == "polarity":
        np.testing.assert_allclose(
            table["p_backward"], (p @ (signs < 0) / p.sum())[seen], atol=1e-8
        )
        best = states[p.argmax()]
    else:
        best = pd.Series(p).groupby(list(states.T)).sum().idxmax()
    assert (table["state"] - 1 == np.array(best)[seen]).all()


def test_one_long_track_matches_a_plain_forward_loop():
    walk = jm.Walk(
        mu_r=[1, 2, 3], sigma_r=1, sigma_theta=[2, 1, 0.5], transition=np.eye(3) * 0.97 + 0.01
    )
    tracks = jm.simulate(walk, 1, 3000)
    message, total = walk.weight, 0
    for length, turn in tracks.steps()[["length", "turn"]].to_numpy():
        turns = np.ones((2, 3))
        if not np.isnan(turn):
            turns = np.array(
                [[reference.wrapped(turn + a, s) for s in walk.sigma_theta] for a in (0, np.pi)]
            )
        message = message * (stats.norm.pdf([[length], [-length]], walk.mu_r, 1) * turns).sum(0)
        total += np.log(message.sum())
        message = message / message.sum() @ walk.transition
    assert jm.log_likelihood(walk, tracks, outlier_rate=0) == pytest.approx(total, abs=1e-5)


@pytest.fixture(scope="module")
def rough_lanes():
    """Ragged tracks on a lattice, with gaps, zero steps and a jump."""
    table = jm.simulate(jm.Walk(**VALUES, **CHAINS["markov"]), 8, 60).to_frame().round()
    table.loc[100, "x"] += 500
    tracks = jm.Tracks(table.sample(frac=0.9, random_state=0))
    return pack(tracks.step_arrays(), observe(tracks), memory=3).lanes


@pytest.mark.parametrize(
    ("law", "switching", "heading"),
    [
        ("gaussian", "markov", "displacement"),
        ("gaussian", "never", "polarity"),
        ("gamma", "independent", "displacement"),
        ("autoregressive", "markov", "displacement"),
    ],
)
def test_gradient_matches_finite_differences(rough_lanes, law, switching, heading):
    space = Space(Kind(Law.find(law), Switching.find(switching), 2, heading))
    rng = np.random.default_rng(1)
    start = np.r_[space.random_starts(rng, np.array([0.5, 2]), 1)[0], rng.uniform(0.7, 1.4, 8)]
    lanes = rough_lanes.weighted(np.arange(8.0))

    def function(z):
        return total_log_likelihood(space.walk(z[:-8]), lanes, factor=z[-8:])

    with jax.enable_x64():
        both = jax.jit(jax.value_and_grad(function))
        slopes = [both(start + h)[0] - both(start - h)[0] for h in 1e-6 * np.eye(len(start))]
        np.testing.assert_allclose(both(start)[1], np.array(slopes) / 2e-6, rtol=1e-5, atol=1e-4)


def test_second_derivatives_match_finite_differences(rough_lanes):
    walk = jm.Walk(**VALUES, **CHAINS["markov"])
    space = Space(walk.kind)
    z, direction = space.coordinates(walk), np.linspace(-1, 1, space.size)
    gradient = jax.grad(lambda z: total_log_likelihood(space.walk(z), rough_lanes))
    with jax.enable_x64():
        both = jax.jit(lambda z: jax.jvp(gradient, (z,), (direction,)))
        bend = (both(z + 1e-6 * direction)[0] - both(z - 1e-6 * direction)[0]) / 2e-6
        np.testing.assert_allclose(both(z)[1], bend, rtol=1e-5)


def test_weights_count_tracks_and_scales_stretch_them(rough_lanes):
    walk, weight = jm.Walk(**VALUES, **CHAINS["markov"]), np.array([0.0, 1, 2, 0, 3, 1, 1, 0.5])
    clean = rough_lanes._replace(outlier_rate=np.zeros(()))
    with jax.enable_x64():
        by_track = jax.jit(track_log_likelihood, static_argnums=2)
        total = jax.jit(total_log_likelihood)(walk, rough_lanes.weighted(weight))
        assert total == pytest.approx(np.asarray(by_track(walk, rough_lanes, 8)) @ weight)
        stretched = by_track(walk, clean, 8, np.full(8, 1.5))
        np.testing.assert_allclose(stretched, by_track(walk.rescaled(1.5), clean, 8))


def test_a_jump_does_not_underflow_without_the_outlier_law():
    tracks = repeated([0, 1], [[0, 0], [1000, 0]], 1)
    walk = jm.Walk(mu_r=3, sigma_r=1, sigma_theta=1)
    assert jm.log_likelihood(walk, tracks, outlier_rate=0) == pytest.approx(
        stats.norm.logpdf(1000, 3)
    )


def test_a_stray_frame_number_restarts_the_chain_and_costs_no_memory():
    walk, points = jm.Walk(**VALUES, **CHAINS["markov"]), [[0, 0], [1, 0], [5, 5], [5, 6]]
    stray = repeated([0, 1, 10**12, 10**12 + 1], points, 1)
    assert pack(stray.step_arrays(), observe(stray))[0].kind.size < 3000
    assert jm.log_likelihood(walk, stray) == pytest.approx(
        jm.log_likelihood(walk, repeated([0, 1], points[:2], 2))
    )


@pytest.mark.parametrize("heading", ["displacement", "polarity"])
def test_blocks_on_a_cpu_agree_with_the_layout_for_an_accelerator(monkeypatch, heading):
    walk = jm.Walk(**VALUES, **CHAINS["markov"], heading=heading)
    tracks, space, found = jm.simulate(walk, 3, 30_000), Space(walk.kind), {}
    for backend in ("cpu", "gpu"):
        monkeypatch.setattr(jax, "default_backend", lambda name=backend: name)
        lanes = pack(tracks.step_arrays(), observe(tracks))[0].weighted(np.array([1.0, 0, 2]))
        both = jax.jit(jax.value_and_grad(lambda z, on: total_log_likelihood(space.walk(z), on)))
        with jax.enable_x64():
            found[lanes.kind.shape] = np.hstack(both(space.coordinates(walk), lanes))
    blocked, whole = found.values()
    np.testing.assert_allclose(blocked, whole, rtol=1e-9)


def test_values_that_differ_by_step_match_path_enumeration_and_finite_differences():
    walk = jm.Walk(law="gamma", mean_r=[1, 3], sd_r=[0.8, 2], kappa=[-0.5, 2], **CHAINS["markov"])
    blocks = {block.name: block for block in walk.kind.blocks}
    predictors = Predictor(blocks["transition"], 1), Predictor(blocks["mean_r"], 1)
    space = Space(replace(walk.kind, predictors=predictors))
    on_switch, on_mean = np.array([0.8, -1.1]), np.array([0.3, -0.2])
    z = np.r_[Space(walk.kind).coordinates(walk), on_switch, on_mean]
    tracks, x = repeated(*SHORT_TRACKS[1], 30), np.array([0.5, -1.0, 2.0])
    terms = np.tile(x, 30)[:, None]
    design = {"transition": terms, "mean_r": terms}
    lanes = pack(tracks.step_arrays(), Observation(1, 0.1, 0, 0, 0), design=design).lanes

    # Five frames, of which the third and fourth have no step and take the terms of the fifth.
    steps, total = tracks.steps().head(3), 0
    odds = np.array([0.2 / 0.8, 0.35 / 0.65]) * np.exp(on_switch * x[[0, 1, 2, 2, 2], None])
    leave, mean = odds / (1 + odds), walk.mean_r * np.exp(on_mean * x[:, None])
    shape, scale = (mean / walk.sd_r) ** 2, walk.sd_r**2 / mean
    emission = stats.gamma.pdf(steps[["length"]].to_numpy(), shape, scale=scale)
    emission[1] *= np.exp(walk.kappa * np.cos(steps["turn"][1])) / (2 * np.pi * np.i0(walk.kappa))
    for path in itertools.product((0, 1), repeat=5):
        p = leave[0, 1 - path[0]] / leave[0].sum()
        for t in range(1, 5):
            p *= abs((path[t] == path[t - 1]) - leave[t, path[t - 1]])
        total += p * emission[[0, 1, 2], np.array(path)[[0, 1, 4]]].prod()

    with jax.enable_x64():
        both = jax.jit(jax.value_and_grad(lambda z: total_log_likelihood(space.walk(z), lanes)))
        assert both(z)[0] / 30 == pytest.approx(np.log(total), abs=1e-9)
        slopes = [both(z + h)[0] - both(z - h)[0] for h in 1e-6 * np.eye(len(z))]
        np.testing.assert_allclose(both(z)[1], np.array(slopes) / 2e-6, rtol=1e-5, atol=1e-6)
        swapped = space.reordered(z, np.array([1, 0]))
        assert both(swapped)[0] == pytest.approx(float(both(z)[0]), abs=1e-9)
