"""A fitted fuzzy ARX model's state: rules, baselines and interval widths, and their saved form."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from jaxmig.fuzzy.baselines import fit_baselines, persistence, widened
from jaxmig.fuzzy.forecasts import LEVELS, Forecaster, half_widths
from jaxmig.fuzzy.layout import Layout, TrainingData
from jaxmig.fuzzy.rules import Rules
from jaxmig.fuzzy.training import Settings, Trained, train


@dataclass
class ArxFit:
    """Baselines and interval widths come from `data` on first use, or from a file."""

    layout: Layout
    settings: Settings
    trained: Trained
    data: TrainingData | None
    baselines: dict[str, Rules] = field(default_factory=dict)
    quantiles: dict[str, np.ndarray] = field(default_factory=dict)

    @classmethod
    def of(
        cls, layout: Layout, table: Any, settings: Settings, chosen: Settings | None = None
    ) -> ArxFit:
        """Train on `table`. A search's `chosen` shrinkage is not forced on the baselines."""
        data = layout.training_data(table)
        chosen = chosen or settings
        return cls(
            layout, replace(settings, radius=chosen.radius), train(data.examples, chosen), data
        )

    def forecaster(self) -> Forecaster:
        """The fuzzy model, ready to run."""
        rules, sd = self.trained.rules, self.trained.units.sd[-1]
        return Forecaster(rules, self.layout.lags, self.layout.horizon, sd)

    def models(self) -> dict[str, Forecaster]:
        """The fuzzy model and its baselines."""
        fuzzy, others = self.forecaster(), self._baselines() | {"persistence": persistence()}
        return {"fuzzy": fuzzy} | {
            name: fuzzy._replace(rules=widened(rules, sum(fuzzy.lags)))
            for name, rules in others.items()
        }

    def with_bounds(
        self, values: np.ndarray, steps: np.ndarray, level: float, free: bool
    ) -> np.ndarray:
        """Stack forecasts that took `steps` with their lower and upper bounds."""
        quantiles = self._quantiles("free" if free else "held")
        half = self.trained.optimism * half_widths(quantiles, steps, level, free)
        return np.stack([values, values - half, values + half])

    def to_saved(self) -> dict[str, Any]:
        """The content of a saved file."""
        return {
            "layout": asdict(self.layout),
            "settings": self.settings.to_saved(),
            "trained": self.trained.to_saved(),
            "baselines": {name: asdict(rules) for name, rules in self._baselines().items()},
            "quantiles": {inputs: self._quantiles(inputs) for inputs in ("held", "free")},
        }

    @classmethod
    def from_saved(cls, content: dict[str, Any]) -> ArxFit:
        """Undo `to_saved`."""
        layout = Layout(**content["layout"])
        layout = replace(layout, signals=tuple(layout.signals), lags=tuple(layout.lags))
        trained = Trained.from_saved(content["trained"])
        if (
            len(layout.lags) != len(layout.signals)
            or sum(layout.lags) != trained.rules.centres.shape[1]
        ):
            raise ValueError("the lags do not match the rules")
        baselines = {
            name: Rules.from_saved(content["baselines"][name]) for name in ("linear", "no_inputs")
        }
        quantiles = {
            inputs: np.array(content["quantiles"][inputs], float).reshape(-1, len(LEVELS))
            for inputs in ("held", "free")
        }
        return cls(
            layout, Settings.from_saved(content["settings"]), trained, None, baselines, quantiles
        )

    def _baselines(self) -> dict[str, Rules]:
        if self.data and not self.baselines:
            self.baselines = fit_baselines(self.data.examples, self.settings, self.layout.lags[0])
        return self.baselines

    def _quantiles(self, inputs: str) -> np.ndarray:
        if self.data and inputs not in self.quantiles:
            panel, _, origins = self.data
            self.quantiles[inputs] = self.forecaster().error_quantiles(
                panel, origins, inputs == "held"
            )
        return self.quantiles[inputs]
