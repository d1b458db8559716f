"""What the results of both estimators share."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from jaxmig.errors import InputError
from jaxmig.files.saved import StrPath, write_saved
from jaxmig.fitting.data import Data
from jaxmig.fitting.evaluation import Evaluation
from jaxmig.fitting.prediction import States, find_states
from jaxmig.fitting.scales import Scales
from jaxmig.fitting.search import Problem, Search
from jaxmig.shown import Shown
from jaxmig.tracks import Tracks
from jaxmig.tracks.statistics import mean_reversal, prefers_direction
from jaxmig.walk.model import Walk
from jaxmig.walk.observation import Observation, check_steps
from jaxmig.walk.quantities import PERSISTENCE

EMPTY_STEPS = 5
NO_SWITCHES = 0.1  # a state with fewer expected exits is not seen to end


@dataclass(frozen=True, eq=False, repr=False)
class Estimate(Shown):
    """A walk fitted to tracks.

    Attributes
    ----------
    model
        The fitted `Walk`, per frame and in the tracks' length unit.
    tracks
        The data, which also carry the units.
    observation
        The data's `scale`, `resolution` and `outlier_rate`.
    search
        How the search went: `n_starts`, `n_best` and the annealing `trace`.
    seed
        The seed of the search.
    """

    KIND: ClassVar[str]
    FORMAT_VERSION: ClassVar[int] = 2
    _PREDICTION: ClassVar[str]

    model: Walk
    tracks: Tracks
    observation: Observation
    search: Search
    seed: int

    @property
    @abstractmethod
    def problem(self) -> Problem:
        """The objective that was minimised, with its data and bounds."""

    @abstractmethod
    def _headline(self) -> str: ...

    @abstractmethod
    def _own_fields(self) -> dict[str, Any]: ...

    @property
    def converged(self) -> bool:
        """Whether the gradient vanished at the best optimum found."""
        return self.search.converged

    @cached_property
    def evaluation(self) -> Evaluation:
        """The model set against its own tracks."""
        return Evaluation(self.model, Data.of(self.tracks, self.observation))

    def evaluate(self, tracks: Tracks | None) -> Evaluation:
        """The model set against other `tracks` in the same units, or else its own."""
        if tracks is None:
            return self.evaluation
        self.tracks.check_same_units(check_steps(tracks), ("the fit", "the new tracks"))
        return Evaluation(self.model, Data.of(tracks, self.observation))

    @property
    def coordinates(self) -> np.ndarray:
        """The fitted walk in the coordinates of `problem`."""
        return np.clip(self.problem.space.coordinates(self.evaluation.walk), *self.problem.box)

    @cached_property
    def scales(self) -> Scales:
        """The quantities of walks near this one."""
        units = self.observation.scale, self.tracks.frame_interval
        return Scales(self.problem.space, self.problem.box, *units, self.model.step_weighting)

    @property
    def units(self) -> dict[str, str]:
        """The unit of each column of `summary` that has one."""
        return self.model.kind.units(self.tracks.length_unit, self.tracks.time_unit)

    @property
    def on_bound(self) -> list[tuple[str, int, str]]:
        """(parameter, state, "lower" or "upper") for each estimate that sits on a bound."""
        space, z = self.problem.space, self.coordinates
        return [
            (p.name, int(k) + 1, side)
            for p in self.model.law.parameters
            for side, bound in self.problem.box._asdict().items()
            for k in np.flatnonzero(np.abs(z - bound)[space.places[p]] < 1e-6)
            if not p.shared
        ]

    @property
    def empty_states(self) -> list[int]:
        """The states that are expected to hold under five steps. Their parameters mean nothing."""
        return (np.flatnonzero(self.model.weight * self.tracks.n_steps < EMPTY_STEPS) + 1).tolist()

    @property
    def warnings(self) -> list[str]:
        """Whatever should lower trust in the fit, each with what to try."""
        found = []
        if not self.converged:
            found.append("The refinement did not converge; try fewer states or another seed.")
        if self.search.n_best == 1 < self.search.n_starts:
            found.append(
                "Only one start reached this optimum; raise chains to look for a better one."
            )
        found += [
            f"State {k} is empty, so its parameters mean nothing; fit fewer states."
            for k in self.empty_states
        ]
        found += [
            f"{name} of state {k} is on its {side} bound, {self.model.values[name][k - 1]:.3g}."
            for name, k, side in self.on_bound
            if k not in self.empty_states
        ]
        if reversal := mean_reversal(self.tracks):
            can_reverse = self.scales.bounds.lower[self.scales.row(PERSISTENCE), 0] < 0
            found.append(
                f"Steps tend to reverse (mean cosine {reversal:.2f})"
                + ("" if can_reverse else ", which this law's persistence cannot show")
                + ". Localisation noise is the usual cause; try subsampling."
            )
        if not self.model.law.memory and prefers_direction(self.tracks):
            found.append("The cells prefer a direction, which the model assumes they do not.")
        return found

    def summary(self) -> pd.DataFrame:
        """A row for each state, slowest first.

        Returns
        -------
        DataFrame
            `weight` (the occupancy), the law's parameters per frame, `speed` (mean step length per
            unit of time), `persistence` (mean cosine of the turn) and `dwell_time` (mean length of
            a stay). Their units are in `units` and in the table's ``attrs["units"]``.
        """
        table = self.model.summary(self.tracks.frame_interval)
        table.attrs["units"] = self.units
        return table

    def states(
        self, tracks: Tracks | None = None, method: str | None = None, window: int = 1
    ) -> States:
        """`predict`, as arrays."""
        if method is None:
            method = "window" if window != 1 else self._PREDICTION
        return find_states(self.evaluate(tracks), method, window)

    def predict(
        self, tracks: Tracks | None = None, method: str | None = None, window: int = 1
    ) -> pd.DataFrame:
        """The state of every step.

        Parameters
        ----------
        tracks
            Other tracks in the same units and at the same frame interval. By default, those fitted.
        method : {"smoothed", "viterbi", "window"}
            "smoothed" (the default after `fit`) takes each step's likeliest state given its whole
            track, and "viterbi" the likeliest path. "window" (the default after `fit_histogram`)
            is the published classifier, which sees only Δx∥.
        window : {1, 3, 5}
            Steps in the centred window of that classifier.

        Returns
        -------
        DataFrame
            A row per step, labelled by the frame it ends in: track, frame, state, p_1 .. p_K.
            The first two methods add `outlier`, for a step that is probably mislinked, and under
            a polarity heading `p_backward`.

        Examples
        --------
        >>> fit.predict(method="viterbi")["state"].value_counts()
        """
        return self.states(tracks, method, window).table(tracks or self.tracks)

    def save(self, path: StrPath) -> None:
        """Write the fit and its tracks' table as JSON, atomically. `jaxmig.load` opens it."""
        content = {
            "model": self.model.to_saved(),
            **self._own_fields(),
            "seed": self.seed,
            "observation": self.observation._asdict(),
            "search": self.search._asdict(),
            "tracks": self.tracks.to_saved(),
        }
        write_saved(path, self.KIND, self.FORMAT_VERSION, content)

    @classmethod
    def from_saved(cls, content: dict[str, Any], version: int) -> Self:
        """Undo `save`."""
        observation = Observation(**content["observation"]).checked()
        search = content["search"] | {"trace": np.array(content["search"]["trace"], float)}
        model = Walk(**content["model"])
        return cls(
            model=model,
            tracks=Tracks.from_saved(content["tracks"]),
            observation=observation,
            search=Search(**search),
            seed=content["seed"],
            **cls._read_own_fields(content, model),
        )

    @classmethod
    @abstractmethod
    def _read_own_fields(cls, content: dict[str, Any], model: Walk) -> dict[str, Any]: ...

    @property
    def how_found(self) -> list[str]:
        """Lines on the model and the search."""
        search = self.search
        status = "converged" if self.converged else "not converged"
        status += f"; {search.n_best} of {search.n_starts} starts reached this optimum"
        return [*self._headline().splitlines(), status]

    @property
    def header(self) -> str:
        """The lines that are printed above the table."""
        return "\n".join([repr(self.tracks), *self.how_found])

    def shown(self) -> tuple[str, pd.DataFrame, list[str]]:
        table = self.summary().rename(
            columns={name: f"{name} ({unit})" for name, unit in self.units.items()}
        )
        return self.header, table, self.warnings


def check_estimate(fit: object) -> Estimate:
    """Refuse anything but the result of an estimator."""
    if not isinstance(fit, Estimate):
        raise InputError(f"expected the result of fit or fit_histogram, not {type(fit).__name__}")
    return fit
