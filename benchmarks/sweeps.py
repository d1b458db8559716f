"""Speed and memory of sweeps.

python benchmarks/sweeps.py [likelihood] [groups] [recovery] [cluster] [memory]
"""

import subprocess
import sys

import numpy as np
import pandas as pd
import plain_jax
import with_numba
from limit import exponentials_per_second
from timing import PAPER, peak_megabytes, report, run_parts, seconds

import jaxmig as jm
from jaxmig.walk.observation import observe

WALK = jm.Walk(
    mu_r=[1, 5], sigma_r=[0.8, 2.5], sigma_theta=[1.5, 0.6], transition=[[0.9, 0.1], [0.1, 0.9]]
)
# In each of two states: two normal densities of distance, and two images of each of two turns.
EXPONENTIALS_PER_STEP = 12


def random_sets(n):
    low, high = [0.5, 3, 0.4, 1.5, 0.8, 0.3, 0.02, 0.02], [2, 7, 1.5, 4, 2.5, 1.2, 0.3, 0.3]
    names = [f"{name}_{k}" for name in ("mu_r", "sigma_r", "sigma_theta") for k in (1, 2)]
    values = np.random.default_rng(0).uniform(low, high, (n, 8))
    return pd.DataFrame(values, columns=[*names, "transition_1_2", "transition_2_1"])


def likelihood():
    limit = exponentials_per_second()
    for shape, n in [((25, 70), 20_000), ((300, 100), 1_500)]:
        tracks, sets = jm.simulate(WALK, *shape), random_sets(n)
        data, scale = plain_jax.padded(tracks.to_frame(), 0), observe(tracks).scale
        length = data["length"] * data["scale"] / scale  # jaxmig's median is the upper one
        angle, turned = np.abs(data["turn"]), data["turned"]
        jump = 2e-4 / np.pi / (1 + (length / 10) ** 2) / np.where(turned, 2 * np.pi, 1)
        scaled = sets.to_numpy() / np.repeat([scale, 1], 4)
        arguments = np.ascontiguousarray(scaled), length, angle, np.cos(angle), turned, jump
        theirs, their_time = with_numba.timed("sweep", *arguments, repeats=2)
        theirs -= tracks.n_steps * np.log(scale)
        np.testing.assert_allclose(jm.sweep_likelihood(tracks, WALK, sets), theirs, rtol=1e-8)
        ours = seconds(lambda t=tracks, s=sets: jm.sweep_likelihood(t, WALK, s), 2, False)
        work = f"`sweep_likelihood`, {n:,} sets × {tracks.n_steps:,} steps"
        report(work, ours, "parallel Numba", their_time, 2)
        most = limit / (EXPONENTIALS_PER_STEP * tracks.n_steps)
        print(f"{work}: {n / ours:,.0f} sets/s; {limit:.2g} exponentials/s allow {most:,.0f}")


def groups(n_wells=384):
    table = jm.simulate(WALK, 25 * n_wells, 80).to_frame()
    table["well"] = (table["track"] - 1) // 25
    tracks, wells = jm.Tracks(table), [well for _, well in table.groupby("well")]
    (
        jm.fit_groups(jm.Tracks(pd.concat(wells[:2])), "well", **PAPER),
        jm.fit(jm.Tracks(wells[0]), **PAPER),
    )
    ours = seconds(lambda: jm.fit_groups(tracks, "well", **PAPER).summary(), 1, False)
    loop = seconds(lambda: [jm.fit(jm.Tracks(well), **PAPER).summary() for well in wells], 1, False)
    work, some = f"`fit_groups`, {n_wells} wells of 2,000 steps", wells[:6]
    lean = [plain_jax.lean_fit(well, 2, backward=True)[0] for well in some]
    exact = [jm.fit(jm.Tracks(well), outlier_rate=0, resolution=1e-9, **PAPER) for well in some]
    np.testing.assert_allclose(lean, [fit.log_likelihood for fit in exact], atol=0.01)
    for backward, name in [(False, "the lean baseline"), (True, "the same with backward steps")]:
        plain_jax.lean_fit(some[0], 2, backward)
        theirs = seconds(lambda b=backward: [plain_jax.lean_fit(w, 2, b) for w in some], 1, False)
        report(work, ours, f"{name}, from {len(some)} wells", theirs * n_wells / len(some), 15)
    report(work, ours, "a loop over `fit`", loop, 1)


def recovery():
    jm.sweep_recovery(WALK, repeats=2)
    taken = seconds(lambda: jm.sweep_recovery(WALK, repeats=200), 1, False)
    print(f"`sweep_recovery`, 25 × 70 steps: {200 / taken:.1f} fits/s")


def cluster():
    from distributed import Client

    chunks = {"chunk_size": 2**15}
    tracks, sets = jm.simulate(WALK), random_sets(2**17)
    jm.sweep_likelihood(tracks, WALK, sets[:100])
    local = seconds(lambda: jm.sweep_likelihood(tracks, WALK, sets, **chunks), 1, False)
    with Client(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as client:
        jm.sweep_likelihood(tracks, WALK, sets[:100], client=client)
        remote = seconds(
            lambda: jm.sweep_likelihood(tracks, WALK, sets, client=client, **chunks), 1, False
        )
    report("`sweep_likelihood` through Dask, four chunks", remote, "without Dask", local, 0.91)


def memory():
    for n in (10**5, 10**6):
        subprocess.run([sys.executable, __file__, "--sets", str(n)], check=True)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--sets"]:
        grid = {
            "mu_r_1": np.linspace(0, 2, 1000),
            "mu_r_2": np.linspace(3, 7, int(sys.argv[2]) // 1000),
        }
        found = jm.sweep_likelihood(jm.simulate(WALK, 10, 50), WALK, grid)
        print(f"`sweep_likelihood` of {found.size:,} sets peaks at {peak_megabytes():.0f} MB")
    else:
        run_parts(likelihood, groups, recovery, cluster, memory)
