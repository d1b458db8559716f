"""Effective samples per second of `sample` and of plain NumPyro, each in a fresh process.

python benchmarks/posterior.py [speed] [memory]
"""

import subprocess
import sys
import time
import warnings

import arviz
import jax
import numpy as np
import numpyro
import pandas as pd
import plain_jax
from numpyro import distributions as dist
from timing import PAPER, data_folder, peak_megabytes, report, run_parts

import jaxmig as jm
from jaxmig.walk.observation import observe

FILE = "paper/mef_control.csv"


def plain_model(data):
    """The same likelihood and priors of the same shape, in median steps."""

    def positive(name, centre):
        return numpyro.sample(name, dist.LogNormal(np.log(centre), 1.5).expand([2]).to_event())

    mu, sigma, spread = positive("mu", 0.62), positive("sigma", 0.39), positive("spread", 0.87)
    transition = numpyro.sample("transition", dist.Dirichlet(np.ones((2, 2))).to_event())
    numpyro.factor(
        "steps", plain_jax.track_log_likelihoods(mu, sigma, spread, transition, data).sum()
    )


def plain():
    """It is given the optimum to start from, so that its chains agree on the labels."""
    numpyro.enable_x64()
    table = pd.read_csv(data_folder() / FILE)
    resolution = observe(jm.read_tracks(table)).resolution
    optimum = plain_jax.unpack(plain_jax.fit(table, 2, resolution, 4)[1], 2)
    start = dict(zip(["mu", "sigma", "spread", "transition"], optimum, strict=True))
    began = time.perf_counter()
    nuts = numpyro.infer.NUTS(plain_model, init_strategy=numpyro.infer.init_to_value(values=start))
    sizes = {"num_warmup": 1000, "num_samples": 1000, "num_chains": 4}
    mcmc = numpyro.infer.MCMC(nuts, **sizes, chain_method="sequential", progress_bar=False)
    mcmc.run(jax.random.key(0), plain_jax.padded(table, resolution))
    ess = min(
        float(each.min())
        for each in arviz.ess(arviz.from_numpyro(mcmc, log_likelihood=False)).values()
    )
    print(1000 * (time.perf_counter() - began) / ess)


def ours():
    fit = jm.fit(jm.read_tracks(data_folder() / FILE), **PAPER)
    for _ in range(2):
        began = time.perf_counter()
        ess = jm.sample(fit).posterior.attrs["ess"]
        print(1000 * (time.perf_counter() - began) / ess)


def speed():
    (first, again), (theirs,) = (
        map(float, subprocess.check_output([sys.executable, __file__, part]).split())
        for part in ("ours", "plain")
    )
    work = "`sample`, MEF control, for each 1,000 of the least bulk ESS"
    report(f"{work}, compiling included", first, "plain NumPyro", theirs, 10)
    report(f"{work}, next call", again, "plain NumPyro", theirs, 10)


def memory():
    model = jm.fit(jm.read_tracks(data_folder() / FILE), **PAPER).model
    peaks = []
    warnings.simplefilter("ignore", jm.SamplingWarning)  # these chains are short
    for seed in range(12):
        jm.sample(jm.fit(jm.simulate(model, seed=seed), **PAPER), draws=250)
        peaks.append(peak_megabytes())
    print(f"`sample` peaks at {peaks[1]:.0f} MB after 2 data sets and {peaks[-1]:.0f} MB after 12")


if __name__ == "__main__":
    run_parts(speed, memory, *([ours, plain] if sys.argv[1:] else []))
