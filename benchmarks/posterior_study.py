"""Coverage of posterior intervals, and simulation-based calibration.

python benchmarks/posterior_study.py [coverage] [calibration] [published]
"""

import warnings

import numpy as np
import pandas as pd
from numpyro import distributions as dist
from scipy.stats import chisquare
from timing import PAPER, data_folder, run_parts

import jaxmig as jm

EXPERIMENTS = 200
TRUTH = jm.Walk(
    mu_r=[1, 5], sigma_r=[0.5, 1.5], sigma_theta=[1.5, 0.5], transition=[[0.9, 0.1], [0.1, 0.9]]
)
CENTRES = {"mu_r": [1, 5], "sigma_r": [0.6, 1.5], "sigma_theta": [1.2, 0.5]}
STICKY = np.array([[8.0, 2], [2, 8]])


def coverage():
    truth, inside = TRUTH.summary().stack().swaplevel(), []
    for seed in range(EXPERIMENTS):
        draws = jm.sample(
            jm.fit(jm.simulate(TRUTH, seed=seed), **PAPER), seed, chains=2, draws=400, warmup=150
        )
        table = jm.posterior_intervals(draws).astype({"state": int})
        table = table.set_index(["parameter", "state"]).reindex(truth.index)
        inside.append((table["lower"] <= truth) & (truth <= table["upper"]))
    print(pd.concat(inside, axis=1).mean(axis=1).unstack().round(3))


def calibration():
    """With the truth drawn from the prior, its rank among 99 thinned draws is uniform."""
    priors = {name: dist.LogNormal(np.log(centre), 0.25) for name, centre in CENTRES.items()}
    priors["transition"], ranks = dist.Dirichlet(STICKY), []
    for seed in range(2 * EXPERIMENTS):
        rng = np.random.default_rng(seed)
        values = {name: rng.lognormal(np.log(centre), 0.25) for name, centre in CENTRES.items()}
        truth = jm.Walk(**values, transition=[rng.dirichlet(row) for row in STICKY])
        fit = jm.fit(jm.simulate(truth, 8, 30, seed), outlier_rate=0, **PAPER)
        draws = jm.sample(fit, seed, chains=1, draws=297, warmup=150, priors=priors).posterior
        table = truth.summary()
        ranks.append(
            pd.DataFrame(
                {name: (draws[name].values[0, ::3] < table[name].values).sum(0) for name in table}
            )
        )
    ranks = pd.concat([table.stack() for table in ranks], axis=1)
    p_values = ranks.apply(
        lambda row: chisquare(np.bincount(row // 10, minlength=10)).pvalue, axis=1
    )
    print("p-values of uniform ranks", p_values.unstack().round(3), sep="\n")


def published():
    for name in ["mef_control", "mef_rhog_kd", "HeLa_control_um", "HeLa_rac1_biosensor"]:
        found = jm.sample(
            jm.fit(jm.read_tracks(data_folder() / f"paper/{name}.csv"), **PAPER)
        ).posterior.attrs
        print(name, {key: found[key] for key in ("r_hat", "ess", "divergences", "modes")})


if __name__ == "__main__":
    warnings.simplefilter("ignore", jm.SamplingWarning)  # the studies' chains are short
    run_parts(coverage, calibration, published)
