"""Does the fuzzy model give true answers? The error rates in docs/fuzzy.md.

python benchmarks/fuzzy_study.py [false_answers] [power] [regimes] [defaults] [free_runs] [timing]

JAXMIG_TRIALS sets the number of trials.
"""

import os
import sys
import warnings
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter
from timing import data_folder, run_parts

import jaxmig as jm

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from edges import LAWS, edge, table_of

TRIALS = int(os.environ.get("JAXMIG_TRIALS", 20))
CELLS = ("rac01", "rac03")


@cache
def real_maps(cell):
    """Velocity and Rac, each position × frame."""
    files = {"velocity": "Vel", "signal": "Act"}
    files = {name: data_folder() / f"edge/{cell}_{part}Heatmap.mat" for name, part in files.items()}
    wide = jm.fuzzy.read_windows(files).pivot(index="window", columns="frame")
    return wide["velocity"].to_numpy(), wide["signal"].to_numpy()


def real_cell(cell):
    velocity, rac = real_maps(cell)
    return table_of(velocity=velocity[::4], signal=rac[::4])


def unrelated(kind, seed):
    """A real or simulated velocity, with a signal that has nothing to do with it."""
    rng = np.random.default_rng(seed)
    velocity, own = real_maps(CELLS[seed % 2])
    match kind:
        case "another cell":
            signal = np.roll(real_maps(CELLS[1 - seed % 2])[1], rng.integers(200), axis=0)
            signal = signal[:: rng.choice([-1, 1])]
        case "shifted in time":
            signal = np.roll(own, rng.integers(30, 91), axis=1)
        case "smooth noise":
            signal = gaussian_filter(rng.normal(size=own.shape), (12, 3), mode="wrap")
        case "simulated":
            return edge("no effect", seed, reach=4)
        case "simulated, lasting patterns":
            return edge("no effect", seed, reach=4, offsets=0.7)
    first = rng.integers(4)
    return table_of(velocity=velocity[first::4], signal=signal[first::4])


def excludes_zero(table):
    return (table["lower"] > 0) | (table["upper"] < 0)


def answers(table):
    """Every way in which jaxmig can say that the signal matters."""
    train, test = jm.fuzzy.hold_out(table)
    model = jm.FuzzyARX("velocity", ["signal"]).fit(train)
    effects = model.sample(train).intervals(0.95)
    effects = excludes_zero(effects[effects["term"].str.startswith("signal")])
    screening = jm.fuzzy.screen_inputs(train, "velocity", ["signal"])
    timing = jm.fuzzy.lead_lag(table, "velocity", ["signal"])
    return {
        "posterior intervals": effects.mean(),
        "any posterior interval": effects.any(),
        "skill": model.evaluate(test).set_index("model").loc["no_inputs", "lower"] > 0,
        "screening": screening["keep"].any(),
        "lead_lag intervals": excludes_zero(timing).mean(),
        "lead_lag sentence": "no clear relation" not in timing.sentences[0],
    }


def show(title, rows):
    print(f"\n{title}\n{pd.DataFrame(rows).T.astype(float).round(3).to_string()}", flush=True)


def shares(trial):
    return pd.DataFrame(map(trial, range(TRIALS))).mean()


def false_answers():
    kinds = ["another cell", "shifted in time", "smooth noise"]
    kinds += ["simulated", "simulated, lasting patterns"]
    rows = {kind: shares(lambda seed, kind=kind: answers(unrelated(kind, seed))) for kind in kinds}
    show(f"Share that call a useless signal real, {TRIALS} trials each", rows)


def power():
    cases = {law: {"law": law, "shape": (40, 200)} for law in ("linear", "delayed", "threshold")}
    cases["linear, 120 frames, wider patterns"] = {"law": "linear", "reach": 4}
    rows = {
        name: shares(lambda seed, case=case: answers(edge(seed=seed, **case)))
        for name, case in cases.items()
    }
    show(f"Share that find a true effect, {TRIALS} trials each", rows)


def regimes():
    def counts(table, inputs=("signal",)):
        n_rules = len(jm.FuzzyARX("velocity", inputs).fit(table).describe())
        return {"one rule": n_rules == 1, "three rules": n_rules == 3, "mean": n_rules}

    cases = {law: {"law": law} for law in LAWS}
    cases |= {
        "linear, independent windows": {"law": "linear", "reach": 0},
        "linear, heavy tails": {"law": "linear", "tails": 3},
        "linear, lasting patterns": {"law": "linear", "offsets": 0.7},
        "linear, 5 windows": {"law": "linear", "shape": (5, 100)},
    }
    rows = {
        name: shares(lambda seed, case=case: counts(edge(seed=seed, **case)))
        for name, case in cases.items()
    }
    rows["simulate_protrusion"] = shares(
        lambda seed: counts(jm.fuzzy.simulate_protrusion(seed=seed), ["mdia1", "actin"])
    )
    show(f"Rules, {TRIALS} trials each", rows)


def error_ratios(table, cut, inputs=("signal",)):
    """The default's RMSE after frame `cut`, over that of a search and refinement, and of a line."""
    train, later = table[table["frame"] <= cut], table["frame"] > cut

    def rmse(model):
        return np.sqrt(((table["velocity"] - model.predict(table))[later] ** 2).mean())

    default = rmse(jm.FuzzyARX("velocity", inputs).fit(train))
    searched = rmse(jm.FuzzyARX("velocity", inputs).search(train).refine(train))
    # The best of twelve lines, picked with hindsight on the test frames.
    line = min(
        rmse(jm.FuzzyARX("velocity", inputs, lags, max_rules=1, shrinkage=0).fit(train))
        for lags in range(1, 13)
    )
    return {"searched": default / searched, "linear": default / line}


def defaults():
    seeds = range(max(2, TRIALS // 8))
    found = {law: [error_ratios(edge(law, seed, (40, 200)), 120) for seed in seeds] for law in LAWS}
    found["simulate_protrusion"] = [
        error_ratios(jm.fuzzy.simulate_protrusion(seed=seed), 160, ["mdia1", "actin"])
        for seed in seeds
    ]
    found |= {cell: [error_ratios(real_cell(cell), cut) for cut in (72, 84, 96)] for cell in CELLS}
    rows = {
        name: pd.DataFrame(each).agg(["median", "max"]).unstack() for name, each in found.items()
    }
    show("The default's RMSE over that of other models", rows)


def free_runs():
    rows = {}
    for cell in CELLS:
        table = real_cell(cell)
        for cut in (48, 60, 72, 84, 96):
            model = jm.FuzzyARX("velocity", ["signal"]).fit(table[table["frame"] <= cut])
            rows[cell, cut] = {
                f"test from {back} frames earlier": model.evaluate(
                    table[table["frame"] > cut - back], "free"
                )["J5"][0]
                for back in (12, 3, 0)
            }
    show("R² of free runs, by cell and last training frame", rows)


def timing():
    for cell in CELLS:
        table = real_cell(cell).rename(columns={"signal": "Rac"})
        print(cell, *jm.fuzzy.lead_lag(table, "velocity", ["Rac"]).sentences)


if __name__ == "__main__":
    warnings.simplefilter("ignore", jm.fuzzy.MapWarning)  # the real cells were published smoothed
    run_parts(false_answers, power, regimes, defaults, free_runs, timing)
