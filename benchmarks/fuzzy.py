"""Speed of the fuzzy model: clustering, large fits, free runs, and two peer libraries.

python -m venv PEERS && PEERS/bin/pip install pyfume anfis-toolbox
JAXMIG_PEERS=PEERS/bin/python python benchmarks/fuzzy.py
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import jax
import numpy as np
from fuzzy_accuracy import mackey_glass, rmse
from scipy.spatial.distance import cdist
from timing import data_folder, process_seconds, report, seconds

import jaxmig as jm

INPUTS = ["mdia1", "actin"]


def cdist_clustering(data, radius=0.35, chunk=64):
    points = (data - data.min(axis=0)) / np.ptp(data, axis=0) * 2 / radius
    potential = np.empty(len(points))
    for first in range(0, len(points), chunk):
        block = cdist(points[first : first + chunk], points, "sqeuclidean")
        potential[first : first + chunk] = np.exp(np.negative(block, block), block).sum(axis=1)
    share, rows = potential / potential.max(), []
    while share[best := share.argmax()] > 0.15:
        if share[best] > 0.5 or share[best] + cdist(points[[best]], points[rows]).min() / 2 >= 1:
            rows.append(best)
            squared = cdist(points[[best]], points, "sqeuclidean")[0]
            share = np.maximum(share - share[best] * np.exp(-squared / 1.25**2), 0)
        else:
            share[best] = 0
    return rows


def clustering(n):
    table = jm.fuzzy.simulate_protrusion(n // 200, 203)
    x = jm.FuzzyARX("velocity", INPUTS, shrinkage=1e-4).fit(table).regressors(table)
    data = x.assign(y=table.velocity).dropna().to_numpy()
    assert jm.fuzzy.subtractive_clustering(data).rows.tolist() == cdist_clustering(data)
    ours = seconds(lambda: jm.fuzzy.subtractive_clustering(data))
    theirs = seconds(lambda: cdist_clustering(data), 2, False)
    report(
        f"`subtractive_clustering`, {len(data):,} rows × {data.shape[1]}",
        ours,
        "chunked cdist",
        theirs,
        5,
    )


def large_fits(sizes):
    for n in sizes:
        table, model = jm.fuzzy.simulate_protrusion(n // 200), jm.FuzzyARX("velocity", INPUTS)
        taken = seconds(lambda model=model, table=table: model.fit(table), 2)
        print(f"`FuzzyARX.fit`, {n:,} rows, {len(model.describe())} rules: {taken:.3g} s")


REAL_FIT = """
import sys, time, warnings, jaxmig as jm
warnings.simplefilter("ignore", jm.fuzzy.MapWarning)
table = jm.fuzzy.read_windows({"velocity": sys.argv[1], "rac": sys.argv[2]})
table = table.query("window % 4 == 1")
for run in ("first", "second"):
    start = time.perf_counter()
    jm.FuzzyARX("velocity", ["rac"]).fit(table)
    print(f"`FuzzyARX.fit`, one real cell, {run} run: {time.perf_counter() - start:.3g} s")
"""


def real_fit():
    files = [data_folder() / f"edge/rac01_{part}Heatmap.mat" for part in ("Vel", "Act")]
    subprocess.run([sys.executable, "-c", REAL_FIT, *files], check=True)


def loop_over_windows(rules, signals):
    signals = signals.copy()
    for window in signals.transpose(2, 1, 0):
        for frame in range(3, len(window)):
            x = window[frame - 3 : frame][::-1].T.ravel()
            log_firing = -0.5 * (((x - rules.centres) / rules.widths) ** 2).sum(axis=1)
            firing = np.exp(log_firing - log_firing.max())
            lines = rules.coefficients[:, :-1] @ x + rules.coefficients[:, -1]
            window[frame, 0] = firing @ lines / firing.sum()
    return signals[0, 3:]


def vectorised_over_windows(rules, signals):
    signals, precision = signals.copy(), rules.widths**-2
    pull, offset = precision * rules.centres, (precision * rules.centres**2).sum(1, keepdims=True)
    for frame in range(3, signals.shape[1]):
        x = signals[:, frame - 3 : frame][:, ::-1].reshape(9, -1)
        log_firing = pull @ x - 0.5 * (precision @ x**2 + offset)
        firing = np.exp(log_firing - log_firing.max(axis=0))
        lines = rules.coefficients[:, :-1] @ x + rules.coefficients[:, -1:]
        signals[0, frame] = (firing * lines).sum(axis=0) / firing.sum(axis=0)
    return signals[0, 3:]


def free_runs(n_windows):
    table = jm.fuzzy.simulate_protrusion(n_windows, 200)
    model = jm.FuzzyARX("velocity", INPUTS, shrinkage=1e-4).fit(table)
    signals = table[["velocity", *INPUTS]].to_numpy().reshape(n_windows, 200, 3).T.copy()

    def ours():
        history, inputs = signals[:, 2::-1].reshape(9, -1), signals[1:, 3:].swapaxes(0, 1)
        with jax.enable_x64():
            return np.asarray(jm.fuzzy.rollout(model.rules_, (3, 3, 3), history, inputs))

    work, taken = f"`rollout`, {n_windows:,} windows × 200 frames", seconds(ours, 10)
    for baseline, target in [(loop_over_windows, 10), (vectorised_over_windows, 2)]:
        np.testing.assert_allclose(baseline(model.rules_, signals), ours(), atol=1e-6)
        theirs = seconds(lambda run=baseline: run(model.rules_, signals), 3, False)
        report(work, taken, "NumPy, " + baseline.__name__.replace("_", " "), theirs, target)
    whole = seconds(lambda: model.predict(table, "free"))
    print(f"That free run through `predict`, from a table: {whole:.3g} s")


def peers(python, settings):
    (X, y), (test, truth) = mackey_glass()
    models = [jm.fuzzy.TakagiSugeno(radius).fit(X, y) for radius in (0.35, 0.25, 0.2)]
    with tempfile.TemporaryDirectory() as folder:
        rows = Path(folder, "rows.npz")
        np.savez(rows, X=X, y=y, test=test, truth=truth)
        for name, size in settings:
            command = [python, Path(__file__).with_name("fuzzy_peers.py"), name, str(size), rows]
            theirs, error = json.loads(subprocess.check_output(command).splitlines()[-1])
            # The largest radius that is at least as accurate as the peer.
            model = next((m for m in models if rmse(m, test, truth) <= error), models[-1])
            ours = seconds(lambda model=model: model.fit(X, y).predict(test), 10)
            work = f"`TakagiSugeno({model.radius})` fit and predict"
            work += f", RMSE {rmse(model, test, truth):.4f}"
            report(work, ours, f"{name}({size}), RMSE {error:.4f}", theirs, 10)
        code = (
            f"import numpy, jaxmig; rows = numpy.load({str(rows)!r}); "
            "jaxmig.fuzzy.TakagiSugeno().fit(rows['X'], rows['y']).predict(rows['test'])"
        )
        print(
            f"`TakagiSugeno` fit and predict in a new process: {process_seconds('-c', code):.3g} s"
        )


if __name__ == "__main__":
    clustering(20_000)
    free_runs(1000)
    real_fit()
    large_fits([10**4, 10**5, 10**6])
    if "JAXMIG_PEERS" in os.environ:
        peers(os.environ["JAXMIG_PEERS"], [("pyfume", 20), ("anfis", 2), ("anfis", 3)])
