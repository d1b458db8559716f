"""The plain record of a maximum of the likelihood."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from jaxmig.errors import InputError
from jaxmig.fitting.data import Data
from jaxmig.fitting.estimate import NO_SWITCHES, Estimate
from jaxmig.fitting.evaluation import Evaluation
from jaxmig.fitting.maximum import Maximum, check_enough, maximise
from jaxmig.fitting.options import Options
from jaxmig.fitting.restarts import descend
from jaxmig.fitting.search import Problem
from jaxmig.tracks import Tracks
from jaxmig.walk.lanes import MISLINKED, ZERO
from jaxmig.walk.model import Walk


def evaluated(walk: Walk, data: Data, in_order: bool = False) -> Evaluation:
    """A fitted `walk` in median steps, as a model in the tracks' unit.

    Unless its states are `in_order`, they go slowest first.
    """
    model = (walk if in_order else walk.slowest_first()).rescaled(data.observation.scale)
    own = Evaluation(model, data).with_step_weighting()
    if not in_order and own.cells and (np.diff(own.model.describe()["speed"]) < 0).any():
        return Evaluation(own.model.slowest_first(), data)  # the weighting changed their order
    return own


@dataclass(frozen=True, eq=False, repr=False)
class Optimum(Estimate):
    """A walk fitted by maximum likelihood.

    Attributes
    ----------
    log_likelihood
        At the optimum, for lengths in the tracks' unit and turns in radians.
    options
        The arguments of `fit` that give it again, with each "auto" settled.
    """

    KIND: ClassVar[str] = "fit"
    _PREDICTION: ClassVar[str] = "smoothed"

    log_likelihood: float
    options: Options

    @classmethod
    def find(cls, tracks: Tracks, options: Options, progress: bool = False) -> Self:
        """Search for the optimum of `tracks`."""
        data = check_enough(Data.to_fit(tracks, options), options)
        return cls.at(maximise([data], options, progress=progress)[0], tracks, data, options)

    @classmethod
    def at(
        cls, found: Maximum, tracks: Tracks, data: Data, options: Options, in_order: bool = False
    ) -> Self:
        """The record of a maximum. `in_order` is as in `evaluated`."""
        walk = found.checked().walk
        own = evaluated(walk, data, in_order)
        record = cls(
            model=own.model,
            tracks=tracks,
            observation=data.observation,
            search=found.search,
            seed=options.seed,
            log_likelihood=found.log_likelihood,
            options=options.settled(walk.kind),
        )
        vars(record)["evaluation"] = own
        return record

    def refitted(self, progress: bool = False, **changes: Any) -> Self:
        """Another model of the same tracks, observed in the same way."""
        kept = self.options.keywords() | ({"chains": None} if "n_states" in changes else {})
        options = Options.of(**kept | changes)
        data = check_enough(self.evaluation.data, options)
        return self.at(maximise([data], options, progress=progress)[0], self.tracks, data, options)

    def with_pooling(self, pooling: bool) -> Self:
        """The optimum next to this one, with or without a speed for each cell."""
        if pooling == self.model.kind.pooling:
            return self
        walk, data = self.evaluation.walk.with_cell_sd(0.2 * pooling), self.evaluation.data
        problem = data.problem(walk.kind)
        found = descend(problem, problem.space.coordinates(walk)[None])
        total = data.log_likelihood(found.value[0])
        best = Maximum(problem.space.walk(found.position[0]), total, self.search)
        return self.at(best, self.tracks, data, self.options, in_order=True)

    @property
    def problem(self) -> Problem:
        return self.evaluation.problem

    @property
    def cell_sd(self) -> float:
        """The SD over cells of the log of their speed; 0 without pooling."""
        return float(self.model.cell_sd)

    @property
    def cell_speed(self) -> pd.Series:
        """Each cell's speed over the median cell's, given its track; 1 without pooling."""
        return pd.Series(self.evaluation.factors, self.tracks.ids, name="cell_speed")

    @property
    def n_mislinks(self) -> int:
        """The steps that are a leg of an out-and-back jump. They count toward no state."""
        return int((self.evaluation.packed.lanes.kind == MISLINKED).sum())

    def score(self, tracks: Tracks | None = None) -> pd.Series:
        """The log-likelihood of each track under the fitted model, indexed by its id.

        `tracks` are others in the same units, such as held-out cells; by default those fitted.
        """
        scores = self.evaluate(tracks).scores
        return pd.Series(scores, (tracks or self.tracks).ids, name="log_likelihood")

    @property
    def warnings(self) -> list[str]:
        found, model, lanes = super().warnings, self.model, self.evaluation.packed.lanes
        rests, moves = (
            lanes.by_track(lanes.kind == ZERO, self.tracks.n_tracks),
            lanes.by_track(lanes.kind > ZERO, self.tracks.n_tracks),
        )
        if model.kind.pooling and len(still := self.tracks.ids[(moves == 0) & (rests >= 10)]):
            found.append(
                f"Tracks that never move ({len(still):,}, such as {still[0]}) widen cell_sd and "
                "lower every speed; leave them out if they are debris."
            )
        if model.kind.switches and model.kind.rule.persists:
            switches = model.weight[:, None] * model.transition * self.tracks.n_steps
            np.fill_diagonal(switches, 0)
            found += [
                f"No cell is seen to leave state {k}, so its dwell time is only known to be long."
                for k in np.flatnonzero(switches.sum(1) < NO_SWITCHES) + 1
                if k not in self.empty_states
            ]
        return found

    def _headline(self) -> str:
        model, chosen = self.model, self.options.chosen
        lines = [
            f"Fit of {model.n_states} state{'s' * (model.n_states > 1)}: {model.law.name} law"
            f"{' (chosen by likelihood)' * ('law' in chosen)}, {model.switching} switching, "
            f"{model.heading} heading; log-likelihood {self.log_likelihood:.2f}"
        ]
        if model.kind.pooling:
            lines.append(f"each cell has a speed of its own, with a log SD of {self.cell_sd:.2f}")
        if self.n_mislinks:
            lines.append(f"{self.n_mislinks:,} steps jump out and back, and count as mislinked")
        return "\n".join(lines)

    def _own_fields(self) -> dict[str, Any]:
        options = self.options.keywords() | {"chosen": self.options.chosen}
        return {"log_likelihood": self.log_likelihood, "options": options}

    @classmethod
    def _read_own_fields(cls, content: dict[str, Any], model: Walk) -> dict[str, Any]:
        seen = content["observation"]
        # Version 1 has no options. There, a resolution that was given is the floor too.
        stored = content.get("options") or {
            "seed": content["seed"],
            "mislinks": False,
            "resolution": seen["floor"] or None,
            "outlier_rate": seen["outlier_rate"],
            "chains": content["search"]["chains"],
        }
        chosen = tuple(map(str, stored.pop("chosen", ())))
        options = replace(Options.of(**stored).settled(model.kind), chosen=chosen)
        return {"log_likelihood": float(content["log_likelihood"]), "options": options}


def check_fit(fit: object) -> Optimum:
    """Refuse anything but the result of `fit`."""
    if not isinstance(fit, Optimum):
        raise InputError(f"expected the result of jaxmig.fit, not {type(fit).__name__}")
    return fit
