"""Speed of the likelihood and of `fit`, beside the plain JAX baseline.

python benchmarks/engine.py [likelihood] [fit] [refiner] [cli]
"""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax
import numpy as np
import optax
import pandas as pd
import plain_jax
from timing import PAPER, data_folder, process_seconds, report, run_parts, seconds

import jaxmig as jm
from jaxmig.batch import cores, entry_jit
from jaxmig.fitting.data import mean_loss
from jaxmig.fitting.search import refine_starts
from jaxmig.fitting.space import Space
from jaxmig.walk.lanes import pack
from jaxmig.walk.observation import observe

WALK = jm.Walk(
    mu_r=[0.3, 2.9],
    sigma_r=[0.6, 3.6],
    sigma_theta=[1.2, 0.7],
    transition=[[0.95, 0.05], [0.1, 0.9]],
)


def dynamax_loss():
    """The baseline's emissions under Dynamax's filter, if it is installed."""
    try:
        from dynamax.hidden_markov_model import hmm_filter
    except ImportError:
        return None

    def loss(z, data):
        *values, transition = plain_jax.unpack(z, 2)
        logs = jax.numpy.log(plain_jax.emissions(*values, data))
        one = jax.vmap(lambda log: hmm_filter(plain_jax.stationary(transition), transition, log))
        return -one(logs).marginal_loglik.sum() / data["seen"].sum()

    return jax.jit(jax.value_and_grad(loss))


def likelihood_case(n_tracks, n_steps):
    tracks, space = jm.simulate(WALK, n_tracks, n_steps), Space(WALK.kind)
    observation = observe(tracks)
    walk = WALK.rescaled(1 / observation.scale)
    z = space.coordinates(walk)
    plain_z = np.r_[walk.mu_r, np.log(walk.sigma_r), np.log(walk.sigma_theta), z[6:]]
    lanes = jax.device_put(pack(tracks.step_arrays(), observation)[0])
    data = jax.device_put(plain_jax.padded(tracks.to_frame(), observation.resolution))
    ours = entry_jit(jax.value_and_grad(mean_loss, 1), static_argnums=0)
    time = seconds(lambda: jax.block_until_ready(ours(space, z, lanes)), 10)
    baselines = {"autodiff through `scan`": lambda z, data: plain_jax.loss_and_gradient(z, data, 2)}
    for name, theirs in (baselines | {"Dynamax's filter": dynamax_loss()}).items():
        if theirs is not None:
            assert abs(theirs(plain_z, data)[0] - ours(space, z, lanes)[0]) < 1e-3
            their_time = seconds(
                lambda run=theirs: jax.block_until_ready(run(plain_z, data)), 3, False
            )
            report(
                f"Log-likelihood and gradient, {n_tracks:,} × {n_steps:,} steps",
                time,
                name,
                their_time,
                5,
            )


def likelihood():
    with jax.enable_x64():
        for shape in [(100, 100), (1000, 100), (10_000, 100), (1, 1_000_000)]:
            likelihood_case(*shape)


def fit():
    table = pd.read_csv(data_folder() / "paper/HeLa_control_um.csv")
    for n in (2, 3):
        ours = jm.fit(jm.read_tracks(table), n, **PAPER)
        arguments = table, n, ours.observation.resolution
        theirs = plain_jax.fit(*arguments)[0]
        time = seconds(lambda n=n: jm.fit(jm.read_tracks(table), n, **PAPER))
        their_time = seconds(lambda given=arguments: plain_jax.fit(*given), 1, False)
        work = f"The paper's model, HeLa control, {n} states ({ours.log_likelihood:.1f})"
        report(work, time, f"L-BFGS-B from 16 starts ({theirs:.1f})", their_time, 5)


@entry_jit
def optax_refine(start, box, lanes):
    """Optax's L-BFGS on the same likelihood. It has no bounds, so the loss clips to them."""
    solver, space = optax.lbfgs(), Space(WALK.kind)

    def loss(z):
        return mean_loss(space, jax.numpy.clip(z, *box), lanes)

    def step(carry):
        z, state = carry
        value, grad = optax.value_and_grad_from_state(loss)(z, state=state)
        move, state = solver.update(grad, state, z, value=value, grad=grad, value_fn=loss)
        return z + move, state

    def unfinished(carry):
        count, grad = (optax.tree.get(carry[1], name) for name in ("count", "grad"))
        return (count == 0) | ((count < 300) & (optax.tree.norm(grad) > 1e-5))

    return optax.tree.get(
        jax.lax.while_loop(unfinished, step, (start, solver.init(start)))[1], "value"
    )


def refiner():
    problem = jm.fit(jm.read_tracks(data_folder() / "paper/mef_control.csv"), **PAPER).problem
    starts = problem.space.random_starts(np.random.default_rng(0), problem.lengths, 32)
    starts = starts.clip(*problem.box)

    def one(start):
        with jax.enable_x64():
            return float(optax_refine(start, problem.box, problem.data))

    def ours():
        return refine_starts(problem, starts).value.min()

    def theirs():
        with ThreadPoolExecutor(cores()) as pool:
            return min(one(starts[0]), *pool.map(one, starts[1:]))

    jax.clear_caches()
    for run in ("compiling included", "warm"):
        time, their_time = (seconds(work, 1, False) for work in (ours, theirs))
        report(
            f"The refiner, 32 starts on MEF control, {run}", time, "`optax.lbfgs`", their_time, 1
        )
    assert ours() <= theirs() + 1e-8


def cli():
    path = data_folder() / "paper/HeLa_control_um.csv"
    resolution = observe(jm.read_tracks(path)).resolution
    for n in (2, 3):
        theirs = process_seconds(Path(__file__).with_name("plain_jax.py"), path, n, resolution)
        with tempfile.TemporaryDirectory() as folder:
            command = "-m", "jaxmig", "fit", path, "--states", n, "--out", folder, "--overwrite"
            command += ("--no-report", "--law", "gaussian", "--no-pooling")
            for run, target in [("first run", 1), ("next run", 2)]:
                time = process_seconds(*command, XDG_CACHE_HOME=folder)
                report(
                    f"`jaxmig fit`, HeLa control, {n} states, no report, {run}",
                    time,
                    "that baseline as a script",
                    theirs,
                    target,
                )


if __name__ == "__main__":
    run_parts(likelihood, fit, refiner, cli)
