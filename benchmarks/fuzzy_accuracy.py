"""Accuracy of the fuzzy model: the figures in docs/fuzzy.md."""

import numpy as np
import pandas as pd
from timing import data_folder

import jaxmig as jm

INPUTS = ["mdia1", "actin"]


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
        "classical, local": static(solver="local", shrinkage=0, scaling="minmax").fit(*train),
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
    model = jm.FuzzyARX("velocity", ["rac"])
    train, test = table.query("frame <= 72"), table.query("frame > 69")
    scores = model.fit(train).evaluate(test, [1, 3, "free"])
    print(f"{cell}, R² after the first 60% of frames")
    print(scores.pivot(index="steps", columns="model", values="J5").round(3))
    print(f"refined: {model.refine(train).evaluate(test).J5[0]:.3f}")
    gains = []
    for first in range(1, 20, 4):
        ten = table[table.window.isin(range(first, 200, 20))]
        for window, train in ten.groupby("window"):
            r2 = model.fit(train).evaluate(ten[ten.window != window]).set_index("model").J5
            gains.append(r2.fuzzy - r2.linear)
    spread = np.quantile(gains, [0, 0.1, 0.5, 0.9, 1]).round(4)
    print(
        f"{cell}, one window against nine, R² over linear (least, 10%, median, 90%, most): {spread}"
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
    score("default, refined", model.refine(train))
    score("searched", model.search(train))
    model = jm.FuzzyARX("velocity", INPUTS, lags=1).fit(train)
    score("one lag", model)
    score("one lag, refined", model.refine(train))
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
