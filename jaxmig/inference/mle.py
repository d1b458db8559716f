"""Maximum likelihood: `fit` and its result."""

import math
from dataclasses import dataclass
from functools import cached_property
from inspect import signature
from typing import Any, ClassVar, NamedTuple

import jax
import numpy as np
import pandas as pd
from jax import Array

from jaxmig.batch import entry_jit
from jaxmig.errors import InputError, check_choice, check_count, check_seed
from jaxmig.inference.estimate import MOST_STATES, NO_SWITCHES, Estimate, check_states
from jaxmig.inference.search import Found, Problem, Schedule, Task, search
from jaxmig.inference.space import Space
from jaxmig.tracks import Tracks
from jaxmig.walk.lanes import LENGTH_AND_TURN, LENGTH_ONLY, Lanes, pack, track_slots
from jaxmig.walk.laws import StepLaw, find_law
from jaxmig.walk.likelihood import total_log_likelihood, track_log_likelihood
from jaxmig.walk.model import HEADINGS, SWITCHING, Walk, check_walk
from jaxmig.walk.observation import Observation, observe

# Shapes of the excerpts: annealing always sees the first, so it is compiled once for all data.
# Starts are refined on the second when the data are over three times its size.
_ANNEALING_EXCERPT = 36, 64
_REFINING_EXCERPT = 144, 128
SAME_LOG_LIKELIHOOD = 0.05
STARTS_PER_STATE = 16

by_track = entry_jit(track_log_likelihood, static_argnums=2)


def mean_loss(space: Space, z: Array, lanes: Lanes) -> Array:
    """The negative log-likelihood per step, with lengths in median steps."""
    return -total_log_likelihood(space.walk(z), lanes) / lanes.n_steps()


def excerpt_loss(space: Space, z: Array, lanes: Lanes) -> Array:
    """`mean_loss` of lanes from `Lanes.excerpt`."""
    return -total_log_likelihood(space.walk(z), lanes, linked=False) / lanes.n_steps()


def working_size(space: Space, n_slots: int) -> int:
    """The `item_size` of a gradient of the likelihood."""
    return n_slots * space.n_states * max(space.n_states, 2)


def likelihood_problem(space: Space, lanes: Lanes, observation: Observation) -> Problem:
    """The problem of maximising the likelihood of `lanes`."""
    box = space.box(observation.floor / observation.scale)
    return Problem(mean_loss, space, lanes, box, working_size(space, lanes.kind.size))


def _on_excerpt(
    problem: Problem, shape: tuple[int, int], rng: np.random.Generator, dtype: type
) -> Problem:
    lanes = problem.data.excerpt(shape, rng, dtype)
    size = working_size(problem.space, lanes.kind.size)
    return problem._replace(objective=excerpt_loss, data=lanes, size=size)


def abridged(problem: Problem, rng: np.random.Generator) -> Problem | None:
    """A likelihood problem on a part of its data, if they are large enough to gain by that."""
    is_large = problem.data.kind.size > 3 * math.prod(_REFINING_EXCERPT)
    return _on_excerpt(problem, _REFINING_EXCERPT, rng, np.float64) if is_large else None


def moving_lengths(lanes: Lanes) -> np.ndarray:
    """The lengths that place random starts."""
    return lanes.length[(lanes.kind >= LENGTH_ONLY) & (lanes.weight > 0)]


def unit_correction(lanes: Lanes, observation: Observation) -> np.ndarray:
    """What each slot adds to a log-likelihood in median steps, to give one in the tracks' unit."""
    return -math.log(observation.scale) * lanes.weight * (lanes.kind >= LENGTH_ONLY)


@dataclass(frozen=True, eq=False, repr=False)
class Fit(Estimate):
    """The result of `fit`.

    Attributes
    ----------
    log_likelihood
        At the optimum, for lengths in the tracks' unit and turns in radians.
    """

    KIND: ClassVar[str] = "fit"
    _PREDICTION: ClassVar[str] = "smoothed"

    log_likelihood: float

    @cached_property
    def problem(self) -> Problem:
        lanes = pack(self.tracks, self.observation)[0]
        return likelihood_problem(Space.of(self.model), lanes, self.observation)

    def score(self, tracks: Tracks | None = None) -> pd.Series:
        """The log-likelihood of each track under the fitted model, indexed by its id.

        `tracks` are others in the same units, such as held-out cells; by default those fitted.
        """
        return _track_scores(self.model, self._comparable(tracks), self.observation)

    def intervals(self, level: float = 0.95, unit: str | None = None) -> pd.DataFrame:
        """Sandwich intervals for everything in `summary`, which allow for cells that differ.

        Parameters
        ----------
        level
            The coverage.
        unit
            What is independent: "cell", "lineage", "stretch", "step", or a column that labels
            tracks, such as "replicate". By default the cell, or its lineage if cells divide; with
            one or two cells, stretches of their tracks.

        Returns
        -------
        DataFrame
            parameter, state, estimate, lower, upper. An end that the data do not set is that of
            the parameter's range, such as 0 or inf. ``attrs`` has the `unit` and `n_units`.

        Examples
        --------
        >>> fit.intervals().query("parameter == 'speed'")
        """
        from jaxmig.inference.intervals.local import sandwich_table

        return sandwich_table(self, level, unit)

    @property
    def warnings(self) -> list[str]:
        found, model = super().warnings, self.model
        if model.switching == "markov":
            switches = model.weight[:, None] * model.transition * self.tracks.n_steps
            np.fill_diagonal(switches, 0)
            found += [
                f"No cell is seen to leave state {k}, so its dwell time is only known to be long."
                for k in np.flatnonzero(switches.sum(1) < NO_SWITCHES) + 1
                if model.n_states > 1 and k not in self.empty_states
            ]
        return found

    def _headline(self) -> str:
        model = self.model
        return (
            f"Fit of {model.n_states} state{'s' * (model.n_states > 1)}: {model.law.name} law, "
            f"{model.switching} switching, {model.heading} heading; "
            f"log-likelihood {self.log_likelihood:.2f}"
        )

    def _own_fields(self) -> dict[str, Any]:
        return {"log_likelihood": self.log_likelihood}

    @classmethod
    def _read_own_fields(cls, content: dict[str, Any]) -> dict[str, Any]:
        return {"log_likelihood": float(content["log_likelihood"])}


def _track_scores(model: Walk, tracks: Tracks, observation: Observation) -> pd.Series:
    lanes, n = pack(tracks, observation)[0], tracks.n_tracks
    with jax.enable_x64():
        scores = np.asarray(by_track(model.rescaled(1 / observation.scale), lanes, track_slots(n)))[
            :n
        ]
    correction = np.bincount(lanes.track.ravel(), unit_correction(lanes, observation).ravel(), n)
    return pd.Series(scores + correction, tracks.ids, name="log_likelihood")


def log_likelihood(
    model: Walk, tracks: Tracks, *, resolution: float | None = None, outlier_rate: float = 1e-3
) -> float:
    """The log-likelihood of `tracks` under a walk that you give, as `fit` computes it.

    The walk's lengths are per frame, in the tracks' unit. The options are those of `fit`.

    Examples
    --------
    >>> jm.log_likelihood(jm.Walk(mu_r=5, sigma_r=1, sigma_theta=0.5), tracks)
    """
    return float(
        _track_scores(check_walk(model), tracks, observe(tracks, resolution, outlier_rate)).sum()
    )


def check_fit(fit: Any) -> Fit:
    """Refuse anything but the result of `fit`."""
    if not isinstance(fit, Fit):
        raise InputError(f"expected the result of jaxmig.fit, not {type(fit).__name__}")
    return fit


class Recipe(NamedTuple):
    """The settings of `fit`, and its stages before and after the search."""

    space: Space
    seed: int
    resolution: float | None
    outlier_rate: float
    chains: int

    @classmethod
    def of(
        cls,
        n_states: int,
        switching: str,
        seed: int,
        heading: str,
        law: str | StepLaw,
        resolution: float | None = None,
        outlier_rate: float = 1e-3,
        chains: int | None = None,
    ) -> Recipe:
        check_choice("switching", switching, SWITCHING)
        check_choice("heading", heading, HEADINGS)
        n_states = check_count("n_states", n_states, 1, MOST_STATES)
        chains = (
            STARTS_PER_STATE * n_states
            if chains is None
            else check_count("chains", chains, 1, 10_000)
        )
        Observation(1, 1 if resolution is None else resolution, 0, 0, outlier_rate).checked()
        space = Space(find_law(law), n_states, switching, heading)
        return cls(space, check_seed(seed), resolution, outlier_rate, chains)

    def settings(self) -> dict[str, Any]:
        """As plain values, by the names of `fit`'s arguments."""
        named = vars(self.space) | self._asdict() | {"law": self.space.law.name}
        return {name: value for name, value in named.items() if name != "space"}

    def task(self, lanes: Lanes, observation: Observation, rng: np.random.Generator) -> Task:
        check_states(self.space.n_states, int((lanes.kind == LENGTH_AND_TURN).sum()))
        exact = likelihood_problem(self.space, lanes, observation)
        rough = _on_excerpt(exact, _ANNEALING_EXCERPT, rng, np.float32)
        rough = rough._replace(size=rough.size // 8)  # float32, and no gradient
        excerpt = abridged(exact, rng)
        same = SAME_LOG_LIKELIHOOD / (excerpt or exact).data.n_steps()
        schedule = Schedule(self.chains, 60, 0.01, 0.001, confirmations=self.chains // 3 + 1)
        return Task(rough, exact, moving_lengths(lanes), schedule, rng, same, excerpt)

    def plan(self, tracks: Tracks) -> tuple[Observation, Task]:
        observation = observe(tracks, self.resolution, self.outlier_rate)
        rng = np.random.default_rng(self.seed)
        return observation, self.task(pack(tracks, observation)[0], observation, rng)

    def result(self, tracks: Tracks, observation: Observation, task: Task, found: Found) -> Fit:
        (z, loss, how), lanes = found.checked(), task.exact.data
        model = self.space.walk(z).rescaled(observation.scale).slowest_first()
        total = -loss * lanes.n_steps() + unit_correction(lanes, observation).sum()
        return Fit(model, tracks, observation, how, self.seed, float(total))

    def fit(self, tracks: Tracks, progress: bool) -> Fit:
        observation, task = self.plan(tracks)
        return self.result(tracks, observation, task, search(task, progress))


def fit(
    tracks: Tracks,
    n_states: int = 2,
    switching: str = "markov",
    seed: int = 0,
    *,
    heading: str = "displacement",
    law: str | StepLaw = "gaussian",
    resolution: float | None = None,
    outlier_rate: float = 1e-3,
    chains: int | None = None,
    progress: bool = True,
) -> Fit:
    """Find the migration states that make the steps of `tracks` most likely.

    Many annealing chains search for the optimum, so no starting values are needed.

    Parameters
    ----------
    tracks
        From `read_tracks` or `simulate`.
    n_states
        From 1 to 10.
    switching : {"markov", "independent", "never"}
        States persist from frame to frame; are drawn afresh at each; or each cell keeps one.
    seed
        The same seed gives the same answer.
    heading : {"displacement", "polarity"}
        Whether a turn is measured from the last displacement, or from a polarity that survives a
        backward step.
    law
        "gaussian", "gamma", or your own `StepLaw`.
    resolution
        Shorter steps count as zero, and no state's spread of lengths is smaller. In the tracks'
        unit; by default found from the data: on a pixel lattice, about half a pixel.
    outlier_rate
        The fixed share of steps that are taken to be mislinked jumps. 0 turns this off.
    chains
        The number of annealing chains; by default 16 for each state.
    progress
        Whether a long fit shows a progress bar.

    Examples
    --------
    >>> fit = jm.fit(jm.read_tracks("spots.csv"), n_states=2)
    >>> fit.summary()[["weight", "speed", "persistence", "dwell_time"]]
    """
    options = n_states, switching, seed, heading, law, resolution, outlier_rate, chains
    return Recipe.of(*options).fit(tracks, progress)


FIT_OPTIONS = tuple(signature(fit).parameters)
