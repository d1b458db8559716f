"""How a model is tuned, kept so that each baseline can be tuned in the same way."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import pandas as pd

from jaxmig.errors import check_count
from jaxmig.fuzzy.fading import estimate_fade
from jaxmig.fuzzy.forecasts import Fade, Forecaster
from jaxmig.fuzzy.lags import candidate_lags, longest_lags
from jaxmig.fuzzy.layout import Layout, TrainingData
from jaxmig.fuzzy.panel import Lags, within
from jaxmig.fuzzy.refinement import refine
from jaxmig.fuzzy.search import SEARCH_ROWS, Effort, choose, search_data
from jaxmig.fuzzy.training import Settings, Trained


class Refinement(NamedTuple):
    """The arguments of a call of `FuzzyARX.refine`."""

    steps: int
    max_iterations: int


@dataclass
class Model:
    """Trained rules and the columns they read. `fade` comes from `data` on first use, or a file."""

    layout: Layout
    settings: Settings
    trained: Trained
    data: TrainingData | None
    fade: Fade | None = None

    def forecaster(self, free: bool = False) -> Forecaster:
        """The model, ready to run; `free` if it must be ready for free runs too."""
        layout, trained = self.layout, self.trained
        model = Forecaster(trained.rules, layout.lags, layout.horizon, trained.units.sd[-1])
        if free and self.fade is None and self.data and layout.horizon == 1:
            rows = layout.examples(self.data)
            self.fade = estimate_fade(model, trained, self.settings, self.data.panel, *rows)
        return model._replace(fade=self.fade or Fade())

    def refined(self, data: TrainingData, how: Refinement) -> tuple[Model, pd.DataFrame]:
        """The model after refinement on `data`, and the held-out RMSE by iteration."""
        examples, origins = self.layout.examples(data)
        trained, history = refine(
            self.trained,
            examples,
            self.settings,
            how.max_iterations,
            how.steps,
            self.layout.lags[0],
            origins,
        )
        return Model(self.layout, self.settings, trained, data), history


class Learnt(NamedTuple):
    """A model, the radius behind it, and the scores of all candidates."""

    model: Model
    radius: float
    scores: pd.DataFrame


@dataclass(frozen=True)
class Recipe:
    """The settings, the radii and numbers of lags to choose from, and the refinements to follow.

    `lags` of None lets the data choose them for each signal.
    """

    settings: Settings
    effort: Effort
    lags: tuple[int, ...] | None
    input_lags: int | None
    refinements: tuple[Refinement, ...] = ()

    def learn(self, layout: Layout, data: TrainingData) -> Learnt:
        """Tune a model of the signals of `layout`, whose own lags are ignored."""
        settings, n_inputs = self.settings, len(layout.signals) - 1
        if self.input_lags is not None:
            check_count("input_lags", self.input_lags)
        options: list[Lags] = [
            (count, *[count if self.input_lags is None else self.input_lags] * n_inputs)
            for count in self.lags or (1,)
        ]
        for lags in options:
            replace(layout, lags=lags)  # checks them
        longest = options[-1]
        if self.lags is None:
            longest = longest_lags(data.panel, layout.horizon, self.input_lags)
        # All candidates are judged on the rows that the longest history allows.
        rows = search_data(replace(layout, lags=longest).examples(data, SEARCH_ROWS)[0], settings)
        if self.lags is None:
            options = candidate_lags(rows, longest, fixed_inputs=self.input_lags is not None)
        choice = choose(rows, [within(lags, longest) for lags in options], settings, self.effort)
        layout = replace(layout, lags=options[choice.subset])
        trained = choice.trained(layout.examples(data)[0], settings)
        scores = choice.scores
        tried = [options[subset] for subset in scores.pop("subset")]
        scores.insert(0, "lags", [lags[0] for lags in tried])
        scores.insert(1, "input_lags", [max(lags[1:], default=0) for lags in tried])
        return Learnt(Model(layout, settings, trained, data), choice.radius, scores)

    def to_saved(self) -> dict[str, Any]:
        """The content of a saved file, beside the settings."""
        names = "effort", "lags", "input_lags", "refinements"
        return {name: getattr(self, name) for name in names}

    @classmethod
    def from_saved(cls, content: dict[str, Any], settings: Settings) -> Recipe:
        """Undo `to_saved`."""
        (radii, most_coefficients), lags = content["effort"], content["lags"]
        return cls(
            settings,
            Effort(tuple(map(float, radii)), int(most_coefficients)),
            None if lags is None else tuple(map(int, lags)),
            content["input_lags"],
            tuple(Refinement(*each) for each in content["refinements"]),
        )
