"""Accuracy of the fuzzy model: the figures in docs/fuzzy.md."""

import numpy as np
import pandas as pd
from timing import data_folder

import jaxmig as jm

INPUTS = ["mdia1", "actin"]
CLASSICAL = {"solver": "local", "shrinkage": 0, "scaling": "minmax"}


def rmse(model, X, y):
    return np.sqrt(np.mean((model.predict(X) - y) ** 2))


def mackey_glass():
    x, t = np.loadtxt(data_folder() / "edge/mgdata.dat")[:, 1], np.arange(118, 1118)
    X, y = np.stack([x[t - back] for back in (0, 6, 12, 18)], axis=1), x[t + 6]
    return (X[:500], y[:500]), (X[500:], y[500:])


def chaos():
    train, test = mackey_glass()
    static = jm.fuzzy.TakagiSugeno
    models = {
        "linear": static(max_rules=1).fit(*train),
        "classical, local": static(**CLASSICAL).fit(*train),
        "classical, global": static(shrinkage=0, scaling="minmax").fit(*train),
        "default": static().fit(*train),
        "searched and refined": static().search(*train).refine(*train),
    }
    for name, model in models.items():
        print(f"Mackey-Glass, {name}: RMSE {rmse(model, *test):.5f}")


def real_edges(cell):
    files = {"velocity": "Vel", "rac": "Act"}
    files = {name: data_folder() / f"edge/{cell}_{part}Heatmap.mat" for name, part in files.items()}
    table = jm.fuzzy.read_windows(files).query("window % 4 == 1")
    model = jm.FuzzyARX("velocity", ["rac"]).fit(table.query("frame <= 72"))
    scores = model.evaluate(table.query("frame > 60"), [1, 3, "free"])
    print(f"{cell}, {model}, R² after the first 60% of frames")
    print(
        scores.pivot(index="steps", columns="model", values="J5").round(3),
        *scores.sentences,
        sep="\n",
    )


def simulated(seed):
    train, test = jm.fuzzy.hold_out(jm.fuzzy.simulate_protrusion(50, seed=seed))
    found = {}

    def score(name, model):
        error = model.evaluate(test).set_index("model").J4 - 0.1
        found[f"excess RMSE over linear's, {name}"] = error.fuzzy / error.linear

    model = jm.FuzzyARX("velocity", INPUTS).fit(train)
    for steps in (1, 5, 20, "free"):
        bounds = model.predict_interval(test, steps).dropna()
        covered = test.velocity[bounds.index].between(bounds.lower, bounds.upper)
        found[f"90% coverage, steps={steps}"] = covered.mean()
    score("default", model)
    score("classical", jm.FuzzyARX("velocity", INPUTS, **CLASSICAL).fit(train))
    counts = pd.crosstab(model.activations(test).rule, test.mechanism)
    truth = jm.fuzzy.protrusion_rules().coefficients[counts.idxmax(axis=1) - 1]
    found["rules"] = len(model.describe())
    found["frames given to the right mechanism"] = counts.max(axis=1).sum() / counts.sum().sum()
    found["largest error of a slope"] = abs(model.rules_.coefficients[counts.index - 1] - truth)[
        :, :3
    ].max()
    return found


if __name__ == "__main__":
    print(pd.DataFrame(map(simulated, range(5))).agg(["min", "median", "max"]).T.round(3))
    chaos()
    real_edges("rac01")
    real_edges("rac03")
