"""What is drawn is read back from the axes and checked against the results' own tables."""

import io

import jax
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from walks import STICKY

import jaxmig as jm
from jaxmig.walk.marginal import component_cdfs

VALUES = {"mu_r": [1, 5], "sigma_r": [0.8, 1.5], "sigma_theta": [1.5, 0.5]}
WALK = jm.Walk(**VALUES, transition=STICKY)
AWKWARD = r"$\frac{<b>$"


@pytest.fixture(scope="module")
def fit():
    return jm.fit(jm.simulate(WALK, length_unit="µm", time_unit="min", frame_interval=10))


@pytest.fixture
def fig():
    """A figure that must also render."""
    figure = Figure(dpi=30)
    yield figure
    figure.savefig(io.BytesIO(), format="png")


@pytest.fixture
def ax(fig):
    return fig.add_subplot()


def test_the_general_marginals_are_those_of_the_quadrature():
    x = np.linspace(-6, 9, 20)
    with jax.enable_x64():
        found = np.asarray(component_cdfs(WALK, x))
    values = [value[:, None] for value in WALK.values.values()]
    expected = jm.parallel_cdf(x, *values), jm.perpendicular_cdf(x, *values)
    np.testing.assert_allclose(found, expected, atol=1e-4)


@pytest.mark.parametrize(
    "walk",
    [
        jm.Walk(
            mu_r=[0.5, 3], sigma_r=[1, 2], sigma_theta=0.4, transition=STICKY, heading="polarity"
        ),
        jm.Walk(law="gamma", mean_r=[1, 4], sd_r=[0.7, 2], kappa=[0.3, 3], transition=STICKY),
    ],
    ids=["polarity", "gamma"],
)
def test_the_general_marginals_match_simulation(walk):
    x, steps = np.linspace(-6, 9, 20), jm.simulate(walk, 500, 100).steps().dropna()
    with jax.enable_x64():
        found = walk.weight @ np.asarray(component_cdfs(walk, x))
    below = steps[["parallel", "perpendicular"]].to_numpy().T[..., None] <= x
    np.testing.assert_allclose(found, below.mean(1), atol=0.012)


def test_tracks_draws_each_step_once_in_its_states_colour(fit, ax):
    assert jm.plot.tracks(fit, ax) is ax
    drawn = {line.get_color(): np.nansum(np.hypot(*np.diff(line.get_data()))) for line in ax.lines}
    lengths = fit.tracks.steps()["length"].groupby(fit.predict()["state"]).sum()
    assert drawn == pytest.approx({jm.plot.state_colour(k): total for k, total in lengths.items()})
    assert ax.get_ylabel() == "y (µm)"


def test_centred_tracks_start_at_the_origin(ax):
    table = jm.simulate(WALK, 1, 5).to_frame()
    jm.plot.tracks(jm.Tracks(table.assign(x=table["x"] + 99)), ax, centred=True)
    assert ax.lines[0].get_xydata()[0].tolist() == [0, 0]


def test_many_tracks_are_thinned_and_the_label_says_so(ax):
    jm.plot.tracks(jm.simulate(WALK, 500, 100), ax)
    assert "20,000 of 50,000 steps" in ax.get_xlabel()


def test_timelines_hold_every_step_and_survive_a_stray_frame(fit, fig):
    image = jm.plot.timelines(fit, fig.add_subplot(211)).images[0].get_array()
    assert (image == 2).sum() == (fit.predict()["state"] == 2).sum()
    table = fit.tracks.to_frame()
    table.loc[table.index[-2:], "frame"] += 10**12
    stray = jm.plot.timelines(jm.fit(jm.Tracks(table)), fig.add_subplot(212))
    assert stray.images[0].get_array().shape[1] <= 1501


@pytest.mark.parametrize("component", ["parallel", "perpendicular"])
def test_the_fitted_curve_runs_through_the_bars(fit, ax, component):
    density, edges, _ = jm.plot.histogram(fit, component, ax).patches[0].get_data()
    curve = np.interp((edges[1:] + edges[:-1]) / 2, *ax.lines[0].get_data())
    assert np.abs(curve - density).sum() * (edges[1] - edges[0]) < 0.15
    np.testing.assert_allclose(
        sum(line.get_ydata() for line in ax.lines[1:]), ax.lines[0].get_ydata()
    )


def test_the_rose_shows_the_fast_state_going_straight(fit, fig):
    slow, fast = (
        p.get_xy()[:-1, 1] for p in jm.plot.turns(fit, fig.add_subplot(polar=True)).patches
    )
    assert (slow.sum() / 8, fast.sum() / 8) == pytest.approx((1, 1))
    assert fast[0] > 2 * slow[0]
    with pytest.raises(jm.InputError, match="polar"):
        jm.plot.turns(fit, fig.add_subplot())


def test_checks_and_search_draw_their_tables(fit, fig):
    found, (a, b, c, d) = jm.envelopes(fit), fig.subplots(4)
    np.testing.assert_array_equal(jm.plot.msd(found, a).lines[1].get_ydata(), found.msd["observed"])
    assert (a.get_ylabel(), jm.plot.autocorrelation(found, b).get_xlabel()) == (
        "MSD (µm²)",
        "lag (min)",
    )
    assert jm.plot.residuals(fit, c).patches[1].get_data().values.mean() == pytest.approx(1)
    assert len(jm.plot.annealing(fit, d).lines) == fit.search.chains


def test_profiles_and_selection(fit, fig):
    above, below = fig.subfigures(2)
    profile = jm.profile(fit, "mu_r", points=10)
    labels = [ax.get_xlabel() for ax in jm.plot.profiles(profile, above).axes]
    assert labels == ["mu_r (µm), state 1", "mu_r (µm), state 2"]
    ax = jm.plot.selection(jm.select_states(fit.tracks, 2), below.add_subplot())
    assert ax.lines[-1].get_xydata().tolist() == [[2, 0]]


def test_a_comparison_shows_each_cell_and_keeps_names_as_text(fig):
    conditions = {AWKWARD: jm.simulate(WALK), "b": jm.simulate(WALK, 26, seed=1)}
    first = jm.plot.comparison(jm.compare(conditions, resamples=20), fig).axes[0]
    assert [len(line.get_xdata()) for line in first.lines[::3]] == [25, 26]


def test_a_heat_map_marks_the_best_of_three_axes(fit, ax):
    grid = {"mu_r_1": [1.5, 1, 0.5], "mu_r_2": [4, 5, 6], "sigma_r_2": [1.5, 4]}
    jm.plot.heat_map(jm.sweep_likelihood(fit.tracks, WALK, grid), y="mu_r_1", ax=ax)
    assert (ax.get_xlabel(), ax.lines[0].get_xydata().tolist()) == ("mu_r_2 (µm)", [[5, 1]])


def test_a_recovery_map(ax):
    found = jm.sweep_recovery(WALK, n_tracks=[25, 26], repeats=1)
    shown = jm.plot.recovery(found, "accuracy", "mu_r", 1, ax).images[0].get_array()
    np.testing.assert_array_equal(shown.ravel(), found.runs["accuracy"].values.ravel())


def test_foci_and_their_association(fig):
    y, x = np.mgrid[:120, :120]
    image = 100.0 * (np.hypot(x - 60, y - 60) < 45) * (1 + 2 * (np.hypot(x - 96, y - 60) < 9))
    outline = jm.plot.foci(jm.find_foci(image), ax=fig.add_subplot(121)).collections[1]
    assert outline.get_paths()[0].vertices.mean(0) == pytest.approx([96, 60], abs=2)
    table = pd.DataFrame({"track": np.arange(60) // 20, "frame": range(60), "state": [1, 2] * 30})
    found = jm.state_association(table.assign(foci=table["state"] * table["track"]), resamples=100)
    assert jm.plot.foci_by_state(found, fig.add_subplot(122)).lines[-1].get_ydata().tolist() == [
        1,
        2,
    ]


def test_forecast_figures(fig):
    table = jm.fuzzy.simulate_protrusion().rename(columns={"velocity": AWKWARD}).sample(frac=1)
    model, (above, below) = (
        jm.FuzzyARX(AWKWARD, ["mdia1", "actin"], shrinkage=0).fit(table),
        fig.subfigures(2),
    )
    grid, axes = table.pivot(index="window", columns="frame", values=AWKWARD), above.subplots(1, 6)
    np.testing.assert_array_equal(
        jm.plot.kymograph(model, table, ax=axes[0]).images[0].get_array(), grid
    )
    rules = jm.plot.kymograph(model, table, "rule", axes[1]).images[0].get_array()
    assert (rules == 1).sum() == (model.activations(table)["rule"] == 1).sum()
    measured = jm.plot.forecast(model, table, ax=axes[2], window=4).lines[0].get_ydata()
    np.testing.assert_array_equal(measured, grid.iloc[3])
    errors = (table[AWKWARD] - model.predict(table)).dropna()
    assert jm.plot.qq(model, table, ax=axes[3]).lines[1].get_ydata()[-1] == pytest.approx(
        errors.max()
    )
    assert (
        jm.plot.forecast_errors(model, table, ax=axes[4]).lines[0].get_ydata()[0] == errors.iloc[0]
    )
    linear, fuzzy = (
        p.get_data().values for p in jm.plot.error_density(model, table, ax=axes[5]).patches
    )
    assert fuzzy.max() > linear.max()
    assert [len(ax.lines) for ax in jm.plot.memberships(model, below).axes] == [
        len(model.describe())
    ] * 9


def test_figures_of_forecasts_against_data_and_of_lags(fig):
    table = jm.fuzzy.simulate_protrusion(10, 100).rename(columns={"actin": AWKWARD})
    model, axes = jm.FuzzyARX(inputs=[AWKWARD], max_rules=1).fit(table), fig.subplots(1, 4)
    pairs = model.compare(table).dropna()
    means = (pairs.measured - pairs.fuzzy).groupby(pairs.frame).mean()
    drawn = jm.plot.errors_over_time(model, table, ax=axes[0]).lines[1].get_xydata()
    np.testing.assert_allclose(drawn, means.reset_index())
    drawn = jm.plot.forecast_qq(model, table, ax=axes[1]).lines[1].get_xydata()
    np.testing.assert_allclose(drawn.T, [sorted(pairs.measured), sorted(pairs.fuzzy)])
    for patch in jm.plot.forecast_density(model, table, ax=axes[2]).patches:
        density, edges, _ = patch.get_data()
        assert density @ np.diff(edges) == pytest.approx(1, abs=0.01)
    found = jm.fuzzy.lead_lag(table, "velocity", ["mdia1", AWKWARD])
    drawn = jm.plot.lead_lag(found, axes[3]).lines[1].get_ydata()
    np.testing.assert_array_equal(drawn, found.correlation[found.input == AWKWARD])


@pytest.mark.parametrize("name", ["tracks", "histogram", "msd", "profiles", "heat_map", "foci"])
def test_the_wrong_kind_of_result_is_named(name):
    with pytest.raises(jm.InputError, match="not str"):
        getattr(jm.plot, name)("fit.json")
