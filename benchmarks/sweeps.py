"""Speed and memory of sweeps.

python benchmarks/sweeps.py [likelihood] [groups] [recovery] [cluster] [memory]
"""

import math
import subprocess
import sys

import numba
import numpy as np
import pandas as pd
import plain_jax
from limit import exponentials_per_second
from timing import peak_megabytes, report, run_parts, seconds

import jaxmig as jm
from jaxmig.walk.observation import observe

WALK = jm.Walk(
    mu_r=[1, 5], sigma_r=[0.8, 2.5], sigma_theta=[1.5, 0.6], transition=[[0.9, 0.1], [0.1, 0.9]]
)
ROOT_2PI = math.sqrt(2 * math.pi)
# In each of two states: two normal densities of distance, and two images of each of two turns.
EXPONENTIALS_PER_STEP = 12


@numba.njit(fastmath=True, inline="always")
def turn_density(angle, cosine, sigma, terms):
    if sigma < 1.4:
        near, far, next_ = (
            angle / sigma,
            (2 * math.pi - angle) / sigma,
            (2 * math.pi + angle) / sigma,
        )
        images = (
            math.exp(-near * near / 2) + math.exp(-far * far / 2) + math.exp(-next_ * next_ / 2)
        )
        return images / (ROOT_2PI * sigma)
    second = 2 * cosine * cosine - 1
    third, fourth = 2 * cosine * second - cosine, 2 * second * second - 1
    return (
        0.5 + terms[0] * cosine + terms[1] * second + terms[2] * third + terms[3] * fourth
    ) / math.pi


@numba.njit(parallel=True, fastmath=True)
def numba_sweep(sets, length, angle, cosine, turned, jump):
    """Rows of `sets`: μr, σr and σθ of both states, and the two chances of a switch."""
    found = np.zeros(len(sets))
    for i in numba.prange(len(sets)):
        p, emission, total = sets[i], np.empty(2), 0.0
        terms = np.exp(-0.5 * np.outer(p[4:6], np.arange(1.0, 5.0)) ** 2)
        for track in range(len(length)):
            first = p[7] / (p[6] + p[7])
            for t in range(length.shape[1]):
                r, phi, cos = length[track, t], angle[track, t], cosine[track, t]
                for k in range(2):
                    ahead = math.exp(-0.5 * ((r - p[k]) / p[2 + k]) ** 2)
                    back = math.exp(-0.5 * ((r + p[k]) / p[2 + k]) ** 2)
                    if turned[track, t]:
                        ahead *= turn_density(phi, cos, p[4 + k], terms[k])
                        back *= turn_density(math.pi - phi, -cos, p[4 + k], terms[k])
                    emission[k] = 0.999 * (ahead + back) / (ROOT_2PI * p[2 + k]) + jump[track, t]
                gain = first * emission[0] + (1 - first) * emission[1]
                total += math.log(gain)
                first *= emission[0] / gain
                first = first * (1 - p[6]) + (1 - first) * p[7]
        found[i] = total
    return found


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
        theirs = numba_sweep(*arguments) - tracks.n_steps * np.log(scale)
        np.testing.assert_allclose(jm.sweep_likelihood(tracks, WALK, sets), theirs, rtol=1e-8)
        ours = seconds(lambda t=tracks, s=sets: jm.sweep_likelihood(t, WALK, s), 2, False)
        work = f"`sweep_likelihood`, {n:,} sets × {tracks.n_steps:,} steps"
        report(
            work, ours, "parallel Numba", seconds(lambda a=arguments: numba_sweep(*a), 2, False), 2
        )
        most = limit / (EXPONENTIALS_PER_STEP * tracks.n_steps)
        print(f"{work}: {n / ours:,.0f} sets/s; {limit:.2g} exponentials/s allow {most:,.0f}")


def groups(n_wells=384):
    table = jm.simulate(WALK, 25 * n_wells, 80).to_frame()
    table["well"] = (table["track"] - 1) // 25
    tracks, wells = jm.Tracks(table), [well for _, well in table.groupby("well")]
    jm.fit_groups(jm.Tracks(pd.concat(wells[:2])), "well"), jm.fit(jm.Tracks(wells[0]))
    ours = seconds(lambda: jm.fit_groups(tracks, "well").summary(), 1, False)
    loop = seconds(lambda: [jm.fit(jm.Tracks(well)).summary() for well in wells], 1, False)
    plain_jax.fit(wells[0], 2, 1e-3, 1)
    some = seconds(lambda: [plain_jax.fit(well, 2, 1e-3) for well in wells[:6]], 1, False)
    work = f"`fit_groups`, {n_wells} wells of 2,000 steps"
    report(work, ours, "L-BFGS-B from 16 starts, from 6 wells", some * n_wells / 6, 10)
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
