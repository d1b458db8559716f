"""Time bootstraps and profiles against loops of warm-started SciPy fits of the plain likelihood.

python benchmarks/uncertainty.py [bootstrap] [profile]
"""

import jax
import numpy as np
import plain_jax
from timing import PAPER, data_folder, report, run_parts, seconds

import jaxmig as jm

RESAMPLES, POINTS = 1000, 40
BASELINE = "warm-started L-BFGS-B"


def both_fits():
    """Two Markov states on MEF control: our fit, and the baseline's data and optimum."""
    tracks = jm.read_tracks(data_folder() / "paper/mef_control.csv")
    fit, table = jm.fit(tracks, **PAPER), tracks.to_frame()
    resolution = fit.observation.resolution
    with jax.enable_x64():
        data = jax.device_put(plain_jax.padded(table, resolution))
    return fit, data, plain_jax.fit(table, 2, resolution)[1]


def bootstrap():
    fit, data, best = both_fits()
    n = fit.tracks.n_tracks
    counts = np.random.default_rng(0).multinomial(n, np.full(n, 1 / n), RESAMPLES).astype(float)

    def loop(rows):
        with jax.enable_x64():
            return [plain_jax.descend(best, data | {"weight": jax.device_put(w)}, 2) for w in rows]

    loop(counts[:1])
    ours = seconds(lambda: jm.bootstrap(fit, RESAMPLES).intervals())
    theirs = seconds(lambda: loop(counts), 1, False)
    report(f"{RESAMPLES:,} bootstrap refits", ours, BASELINE, theirs, 10)


def profile():
    """Eight curves each. The baseline is given its ranges, and holds log-odds for dwell times."""
    fit, data, best = both_fits()
    names = ["mu_r", "sigma_r", "sigma_theta", "dwell_time"]
    curves, order = jm.profile(fit, names, POINTS).curves, np.argsort(np.argsort(best[2:4]))
    states = np.argsort(fit.model.sigma_r)[order] + 1  # ours, for each of the baseline's
    scale = float(data["scale"])
    coordinate = {
        "mu_r": lambda value: value / scale,
        "sigma_r": lambda value: np.log(value / scale),
        "sigma_theta": np.log,
        "dwell_time": lambda value: -np.log(value - 1),
    }
    grids = [
        coordinate[name](
            curves.query(f"parameter == '{name}' and state == {k}")["value"].to_numpy()
        )
        for name in names
        for k in states
    ]

    def loop():
        for i, grid in enumerate(grids):
            for side in np.sort(grid[grid < best[i]])[::-1], np.sort(grid[grid >= best[i]]):
                z, limits = best.copy(), plain_jax.bounds(2)
                for value in side:
                    z[i], limits[i] = value, (value, value)
                    with jax.enable_x64():
                        z = plain_jax.descend(z, data, 2, limits).x

    ours = seconds(lambda: jm.profile(fit, names, POINTS).intervals())
    report(f"{POINTS}-point profiles of 8 parameters", ours, BASELINE, seconds(loop, 1, False), 10)


if __name__ == "__main__":
    run_parts(bootstrap, profile)
