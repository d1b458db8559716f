"""A fitted fuzzy ARX model with its baselines and interval widths, and their saved form."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from jaxmig.fuzzy.forecasts import LEVELS, Fade, Forecaster, half_widths
from jaxmig.fuzzy.layout import Layout, TrainingData
from jaxmig.fuzzy.recipe import Model, Recipe, Refinement
from jaxmig.fuzzy.rules import Rules
from jaxmig.fuzzy.search import Effort
from jaxmig.fuzzy.training import Settings, Trained

_BASELINES = ("linear", "no_inputs")


@dataclass
class ArxFit:
    """Baselines and interval widths come from the model's data on first use, or from a file."""

    model: Model
    recipe: Recipe
    baselines: dict[str, Model] = field(default_factory=dict)
    quantiles: dict[str, np.ndarray] = field(default_factory=dict)

    def refined(self, data: TrainingData, how: Refinement) -> tuple[ArxFit, pd.DataFrame]:
        """The fit after a refinement, which its baselines will get too, and its progress."""
        model, history = self.model.refined(data, how)
        recipe = replace(self.recipe, refinements=(*self.recipe.refinements, how))
        return ArxFit(model, recipe), history

    def rivals(self, free: bool) -> dict[str, Forecaster]:
        """The fuzzy model and its baselines. All wait for the longest history among them."""
        models = {"fuzzy": self.model} | self._baselines()
        rivals = {name: model.forecaster(free) for name, model in models.items()}
        fuzzy, mean = rivals["fuzzy"], self.model.trained.units.mean[-1]
        for name, line in [("persistence", [1.0, 0.0]), ("mean", [0.0, mean])]:
            rule = Rules(np.zeros((1, 1)), np.ones((1, 1)), np.array([line]))
            rivals[name] = Forecaster(rule, (1,), fuzzy.horizon, fuzzy.sd)
        longest = tuple(
            max(each.lags[signal] for each in rivals.values() if signal < len(each.lags))
            for signal in range(len(fuzzy.lags))
        )
        return {name: each.widened(longest) for name, each in rivals.items()}

    def with_bounds(
        self, values: np.ndarray, steps: np.ndarray, level: float, free: bool
    ) -> np.ndarray:
        """Stack forecasts that took `steps` with their lower and upper bounds."""
        quantiles = self._quantiles("free" if free else "held")
        half = self.model.trained.optimism * half_widths(quantiles, steps, level, free)
        return np.stack([values, values - half, values + half])

    def to_saved(self) -> dict[str, Any]:
        """The content of a saved file."""
        return {
            "layout": asdict(self.model.layout),
            "settings": self.recipe.settings.to_saved(),
            "recipe": self.recipe.to_saved(),
            "trained": self.model.trained.to_saved(),
            "fade": self.model.forecaster(free=True).fade,
            "baselines": {
                name: {
                    "lags": model.layout.lags,
                    "trained": model.trained.to_saved(),
                    "fade": model.forecaster(free=True).fade,
                }
                for name, model in self._baselines().items()
            },
            "quantiles": {inputs: self._quantiles(inputs) for inputs in ("held", "free")},
        }

    @classmethod
    def from_saved(cls, content: dict[str, Any], version: int) -> ArxFit:
        """Undo `to_saved`."""
        content = _from_version_1(content) if version < 2 else content
        layout, settings = Layout(**content["layout"]), Settings.from_saved(content["settings"])
        model = _saved_model(layout, settings, content | {"lags": layout.lags})
        if model.layout.signals != tuple(layout.signals):
            raise ValueError("the lags do not match the signals")
        baselines = {
            name: _saved_model(layout, settings, content["baselines"][name]) for name in _BASELINES
        }
        quantiles = {
            inputs: np.array(content["quantiles"][inputs], float).reshape(-1, len(LEVELS))
            for inputs in ("held", "free")
        }
        recipe = Recipe.from_saved(content["recipe"], settings)
        return cls(model, recipe, baselines, quantiles)

    def _baselines(self) -> dict[str, Model]:
        """Linear ARX, and the model on the output's own past, each tuned by the model's recipe."""
        layout, data, recipe = self.model.layout, self.model.data, self.recipe
        if data and not self.baselines:
            one_rule = replace(recipe, settings=replace(recipe.settings, max_rules=1))
            own = replace(layout, signals=layout.signals[:1], lags=layout.lags[:1])
            own_data = data._replace(panel=data.panel._replace(values=data.panel.values[:1]))
            self.baselines = {
                "linear": _tuned(one_rule, layout, data),
                "no_inputs": self.model if own == layout else _tuned(recipe, own, own_data),
            }
        return self.baselines

    def _quantiles(self, inputs: str) -> np.ndarray:
        if (data := self.model.data) and inputs not in self.quantiles:
            forecaster, held = self.model.forecaster(free=inputs == "free"), inputs == "held"
            origins = self.model.layout.examples(data)[1]
            self.quantiles[inputs] = forecaster.error_quantiles(data.panel, origins, held)
        return self.quantiles[inputs]


def _tuned(recipe: Recipe, layout: Layout, data: TrainingData) -> Model:
    model = recipe.learn(layout, data).model
    for how in recipe.refinements:
        model = model.refined(data, how)[0]
    return model


def _saved_model(layout: Layout, settings: Settings, content: dict[str, Any]) -> Model:
    """A model of the first signals of `layout`."""
    lags, trained = tuple(content["lags"]), Trained.from_saved(content["trained"])
    if len(lags) > len(layout.signals) or sum(lags) != trained.rules.centres.shape[1]:
        raise ValueError("the lags do not match the rules")
    layout = replace(layout, signals=tuple(layout.signals[: len(lags)]), lags=lags)
    return Model(layout, settings, trained, None, Fade.from_saved(content["fade"]))


def _from_version_1(content: dict[str, Any]) -> dict[str, Any]:
    """Version 1 has fixed lags, free runs that never fade, and only the rules of its baselines."""
    lags, trained = content["layout"]["lags"], content["trained"]
    own = [[*row[: lags[0]], row[-1]] for row in trained["units"]]
    baselines = {
        name: {
            "lags": counts,
            "trained": trained | {"rules": content["baselines"][name], "units": units},
            "fade": Fade(),
        }
        for name, counts, units in [
            ("linear", lags, trained["units"]),
            ("no_inputs", lags[:1], own),
        ]
    }
    recipe = {
        "effort": Effort((content["settings"]["radius"],)),
        "lags": lags[:1],
        "input_lags": None if lags[-1] == lags[0] else lags[-1],
        "refinements": [],
    }
    layout = content["layout"] | {"unaligned": True}
    return content | {"layout": layout, "recipe": recipe, "fade": Fade(), "baselines": baselines}
