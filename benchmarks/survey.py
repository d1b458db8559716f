"""Time every public function and subcommand, cold and warm, at three sizes and on awkward shapes.

python benchmarks/survey.py [functions] [commands] [shapes] [published]

Set ONLY to a regular expression to time some rows alone.
"""

import io
import os
import re
import subprocess
import sys
import tempfile
import warnings
from functools import cached_property
from pathlib import Path

import jax
import numpy as np
import pandas as pd
from timing import data_folder, peak_megabytes, run_parts, seconds

import jaxmig as jm

WALK = jm.Walk(
    mu_r=[0.7, 3.1],
    sigma_r=[0.6, 1.9],
    sigma_theta=[1.7, 0.65],
    transition=[[0.93, 0.07], [0.15, 0.85]],
)
SIZES = 6, 20, 200  # cells of 90 steps, windows of 150 frames, or images
INPUTS = ["mdia1", "actin"]
COMPILED = []


class Inputs:
    """What the calls take, made on first use and outside the timing."""

    def __init__(self, n, folder):
        self.n, self.folder = n, Path(folder) / str(n)
        self.folder.mkdir()
        self.tracks, self.others = (jm.simulate(WALK, n, 90, seed) for seed in (11, 12))
        self.edge = jm.fuzzy.simulate_protrusion(n, 150, seed=11)
        self.table = self.tracks.to_frame()
        self.table["well"] = (self.table["track"] - 1) // 6
        self.table["foci"] = np.random.default_rng(0).poisson(self.table["state"])
        self.plate, self.x = jm.Tracks(self.table), np.linspace(-9, 9, 1000 * n)
        self.grid = {"mu_r_2": np.linspace(2, 4, 50), "sigma_r_2": np.linspace(1, 3, 40)}
        self.movie = np.zeros((n, 400, 500), np.uint16)
        self.movie[:, 60:330, 80:420], self.movie[:, 60:80, 100:130] = 1000, 3000
        self.table.to_csv(self.folder / "a.csv", index=False)
        self.others.to_frame().to_csv(self.folder / "b.csv", index=False)
        self.edge.to_csv(self.folder / "edge.csv", index=False)

    @cached_property
    def fit(self):
        return jm.fit(self.tracks)

    @cached_property
    def arx(self):
        return jm.FuzzyARX("velocity", INPUTS).fit(self.edge)

    @cached_property
    def rows(self):
        return self.arx.regressors(self.edge).assign(y=self.edge["velocity"]).dropna().to_numpy()


def drawn(*plots):
    def draw(*arguments):
        from matplotlib.figure import Figure

        for name in plots:
            ax = Figure().add_subplot(projection="polar" if name == "turns" else None)
            getattr(jm.plot, name)(*arguments, ax=ax).figure.savefig(io.BytesIO())

    return draw


def saved_and_loaded(result, folder):
    result.save(folder / "saved.json")
    return jm.load(folder / "saved.json")


def new_arx():
    return jm.FuzzyARX("velocity", INPUTS)


def calls():
    """A label, a function, and the attributes of `Inputs` that it takes."""
    for name in ("motility", "track_statistics", "msd", "direction_autocorrelation"):
        yield f"`{name}`", getattr(jm, name), "tracks"
    yield (
        "`fit_furth`, `rayleigh_test`",
        lambda t: (jm.fit_furth(jm.msd(t)), jm.rayleigh_test(t)),
        "tracks",
    )
    yield "`read_tracks`", lambda folder: jm.read_tracks(folder / "a.csv").steps(), "folder"
    yield "`simulate`", lambda n: jm.simulate(WALK, n, 90), "n"
    laws = jm.parallel_pdf, jm.perpendicular_pdf, jm.parallel_cdf, jm.perpendicular_cdf
    yield "the four densities and CDFs", lambda x: [law(x, 3.1, 1.9, 0.65) for law in laws], "x"
    yield "`log_likelihood`", lambda tracks: jm.log_likelihood(WALK, tracks), "tracks"
    for name in ("fit", "fit_histogram", "select_states"):
        yield f"`{name}`", getattr(jm, name), "tracks"
    yield "`predict`", jm.Fit.predict, "fit"
    yield "`intervals`", jm.Fit.intervals, "fit"
    yield "`save`, `load`", saved_and_loaded, "fit folder"
    of_a_fit = "profile bootstrap sample compare_models compare_switching occupancy residuals"
    for name in [*of_a_fit.split(), "envelopes"]:
        yield f"`{name}`", getattr(jm, name), "fit"
    yield "`compare`", lambda a, b: jm.compare({"a": a, "b": b}), "tracks others"
    yield "`fit_groups`, wells of 6 cells", lambda plate: jm.fit_groups(plate, "well"), "plate"
    yield (
        "`sweep_likelihood`, 2,000 sets",
        lambda t, grid: jm.sweep_likelihood(t, WALK, grid),
        "tracks grid",
    )
    yield "`sweep_recovery`, 10 repeats", lambda n: jm.sweep_recovery(WALK, None, n, 90, 10), "n"
    yield (
        "`plot.tracks`, `timelines`, `histogram`, `turns`",
        drawn("tracks", "timelines", "histogram", "turns"),
        "fit",
    )
    yield (
        "`write_report`",
        lambda fit, folder: jm.write_report(fit, folder / "r.html"),
        "fit folder",
    )
    yield "`count_foci`", jm.count_foci, "movie"
    yield "`state_association`", jm.state_association, "table"
    yield "`screen_inputs`", lambda edge: jm.fuzzy.screen_inputs(edge, "velocity", INPUTS), "edge"
    yield "`subtractive_clustering`", jm.fuzzy.subtractive_clustering, "rows"
    yield "`TakagiSugeno.fit`", lambda r: jm.fuzzy.TakagiSugeno().fit(r[:, :-1], r[:, -1]), "rows"
    yield "`FuzzyARX.fit`", lambda edge: new_arx().fit(edge), "edge"
    yield "`FuzzyARX.search`", lambda edge: new_arx().search(edge), "edge"
    yield "`FuzzyARX.fit`, `refine`", lambda edge: new_arx().fit(edge).refine(edge), "edge"
    yield "`FuzzyARX.sample`", jm.FuzzyARX.sample, "arx edge"
    yield (
        "`FuzzyARX.predict_interval`, 5 steps",
        lambda m, edge: m.predict_interval(edge, 5),
        "arx edge",
    )
    yield (
        "`FuzzyARX.evaluate`, 1, 5 and free",
        lambda m, e: m.evaluate(e, [1, 5, "free"]),
        "arx edge",
    )
    yield "`plot.forecast`, `qq`, `kymograph`", drawn("forecast", "qq", "kymograph"), "arx edge"


def wanted(label):
    return re.search(os.environ.get("ONLY", ""), label)


def measure(function, *arguments):
    """Cold and warm seconds, programs compiled, and the rise in peak memory in MB."""
    jax.clear_caches()
    COMPILED.clear()
    Path("/proc/self/clear_refs").write_text("5")  # the peak starts again from here
    before = peak_megabytes()
    cold, warm = (seconds(lambda: function(*arguments), 1, False) for _ in range(2))
    return cold, warm, len(COMPILED), peak_megabytes() - before


def row(label, results):
    times = [
        f"{cold:.3g} / {warm:.2g}" if warm < 10 else f"{cold:.0f} / {warm:.0f}"
        for cold, warm, *_ in results
    ]
    print("|", " | ".join([label, *times]), "| {} | {:.0f} |".format(*results[-1][2:]), flush=True)


def functions():
    with tempfile.TemporaryDirectory() as folder:
        sizes = [Inputs(n, folder) for n in SIZES]
        for label, function, names in filter(lambda call: wanted(call[0]), calls()):
            given = [[getattr(inputs, name) for name in names.split()] for inputs in sizes]
            row(label, [measure(function, *arguments) for arguments in given])


_COMMAND = """
import sys, jaxmig.cli
status = jaxmig.cli.program()
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
sys.exit(status)
"""


def run_command(line, folder):
    """As `measure`: in two new processes, of which the first has no compilation cache."""
    with tempfile.TemporaryDirectory() as scratch:
        env, peaks = os.environ | {"XDG_CACHE_HOME": scratch}, []
        env.pop("JAX_COMPILATION_CACHE_DIR", None)

        def run():
            words = [sys.executable, "-c", _COMMAND, *line.split(), f"--out={scratch}/{len(peaks)}"]
            done = subprocess.run(words, cwd=folder, env=env, check=True, capture_output=True)
            peaks.append(int(done.stdout.split()[-1]) / 1024)

        cold, warm = (seconds(run, 1, False) for _ in range(2))
        return cold, warm, len(list(Path(scratch).rglob("*-cache"))), max(peaks)


def commands():
    import tifffile

    lines = [
        "describe a.csv",
        "fit a.csv --no-report",
        "fit a.csv",
        "compare a.csv b.csv",
        "select a.csv --max-states 3 --no-models",
        "sample a.csv",
        "sweep grid.toml",
        "foci movie.tif",
        "associate a.csv",
        "forecast fit edge.csv --inputs mdia1 actin",
    ]
    with tempfile.TemporaryDirectory() as folder:
        sizes = [Inputs(n, folder) for n in SIZES]
        for inputs in sizes:
            inputs.fit.save(inputs.folder / "fit.json")
            tifffile.imwrite(inputs.folder / "movie.tif", inputs.movie, photometric="minisblack")
            axes = "".join(f"{name} = {axis.tolist()}\n" for name, axis in inputs.grid.items())
            spec = (
                f'kind = "likelihood"\ntracks = "a.csv"\nmodel = "fit.json"\n[parameters]\n{axes}'
            )
            (inputs.folder / "grid.toml").write_text(spec)
        for line in filter(wanted, lines):
            row(f"`jaxmig {line}`", [run_command(line, inputs.folder) for inputs in sizes])


def analyse(tracks, n_states=2):
    fit = jm.fit(tracks, n_states)
    return fit.predict(), fit.intervals()


def ragged():
    table = jm.simulate(WALK, 1, 200_000).to_frame()
    lengths = np.random.default_rng(0).pareto(0.9, 10**5).astype(int).clip(0, 50_000) + 3
    return jm.Tracks(table.assign(track=np.searchsorted(lengths.cumsum(), table["frame"])))


def many_inputs():
    table = jm.fuzzy.simulate_protrusion(100, 150)
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(len(table), 18))).add_prefix("u")
    return table.join(noise), [*INPUTS, *noise]


FIVE = jm.Walk(
    mu_r=[0.5, 2, 5, 9, 15], sigma_r=1, sigma_theta=0.7, transition=0.85 * np.eye(5) + 0.03
)
SHAPES = {
    "1,000 tracks of 100 steps": (analyse, lambda: [jm.simulate(WALK, 1000, 100)]),
    "10,000 tracks of 100 steps": (analyse, lambda: [jm.simulate(WALK, 10_000, 100)]),
    "250,000 tracks of 5 frames": (analyse, lambda: [jm.simulate(WALK, 250_000, 4)]),
    "one track of 10⁶ frames": (analyse, lambda: [jm.simulate(WALK, 1, 10**6)]),
    "200,000 steps in tracks of 3 to 50,000 frames": (analyse, lambda: [ragged()]),
    "five states, 100 tracks of 100 steps": (analyse, lambda: [jm.simulate(FIVE, 100, 100), 5]),
    "`FuzzyARX.fit` and `evaluate`, 20 inputs, 15,000 rows": (
        lambda table, inputs: jm.FuzzyARX("velocity", inputs).fit(table).evaluate(table),
        many_inputs,
    ),
}


def shapes():
    """Each runs in a process of its own, so that the peak is the whole process's."""
    for label in filter(wanted, SHAPES):
        subprocess.run([sys.executable, __file__, "--shape", label], check=True)
    if wanted("demo"):
        row("`jaxmig demo`", [run_command("demo", ".")])


def published():
    """In a process that has compiled nothing."""
    from jaxmig import published as paper

    def stage(name, work):
        found = []
        taken = seconds(lambda: found.append(work()), 1, False)
        print(f"| {name} | {taken:.3g} s |", flush=True)
        return found[0]

    def each(function, given):
        return lambda: {name: function(value) for name, value in given.items()}

    sets = stage("reading four `.mat` files", lambda: paper.read_data_sets(data_folder()))
    fits = stage(
        "100 × 4,000 iterations and refinement",
        lambda: {name: paper.fit_as_published(name, tracks) for name, tracks in sets.items()},
    )
    profiles = stage("profiles and 4,000 resamples", each(paper.profile_as_published, fits))
    states = stage("states", each(paper.predict_as_published, fits))
    with tempfile.TemporaryDirectory() as folder:
        stage("tables and figures", lambda: jm.PublishedAnalysis(profiles, states).save(folder))


def count_compilations(event, duration, **details):
    if event == "/jax/core/compile/backend_compile_duration":
        COMPILED.append(duration)


if __name__ == "__main__":
    jax.monitoring.register_event_duration_secs_listener(count_compilations)
    warnings.simplefilter("ignore", UserWarning)  # of posteriors from six cells
    if sys.argv[1:2] == ["--shape"]:
        function, make = SHAPES[sys.argv[2]]
        row(sys.argv[2], [(*measure(function, *make())[:3], peak_megabytes())])
    else:
        run_parts(published, functions, commands, shapes)
