"""What both estimators show of their rules: the pytree, a table, and words."""

from abc import ABC, abstractmethod

import numpy as np
import pandas as pd

from jaxmig.fuzzy.rules import Rules
from jaxmig.fuzzy.training import Trained

_LEVEL_SD = 0.5


def term_index(n_rules: int, names: list[str]) -> pd.MultiIndex:
    """Label flattened coefficients by rule, from 1, and term."""
    levels = [range(1, n_rules + 1), [*names, "intercept"]]
    return pd.MultiIndex.from_product(levels, names=["rule", "term"])


class FittedRules(ABC):
    """Views of a fitted model."""

    @abstractmethod
    def _trained(self) -> Trained:
        """The fit, or an error if there is none yet."""

    @abstractmethod
    def _names(self) -> list[str]:
        """The name of each regressor."""

    def _signals(self) -> list[str]:
        """The signal that each regressor is a value of."""
        return self._names()

    @property
    def rules_(self) -> Rules:
        """The rules, as a pytree in the user's units."""
        return self._trained().rules

    @property
    def shrinkage_(self) -> float:
        """The shrinkage used. Infinity means that every rule is the linear fit."""
        return self._trained().shrinkage

    @property
    def n_spikes_(self) -> int:
        """How many training rows were set aside because they hold a spike."""
        return self._trained().n_spikes

    def rule_table(self) -> pd.DataFrame:
        """A row per rule and term: rule, term, centre, width, coefficient, in the user's units."""
        rules = self.rules_
        blank = np.full(len(rules.centres), np.nan)
        columns = {
            "centre": np.column_stack([rules.centres, blank]).ravel(),
            "width": np.column_stack([rules.widths, blank]).ravel(),
            "coefficient": rules.coefficients.ravel(),
        }
        return pd.DataFrame(columns, term_index(len(blank), self._names())).reset_index()

    def describe(self) -> pd.DataFrame:
        """A row per rule: rule, when (such as "mdia1 high and actin low"), then (its equation).

        A signal is high or low where the rule's centre, averaged over the signal's lags, is more
        than half a standard deviation from the training mean.
        """
        trained, names = self._trained(), self._names()
        scores = pd.DataFrame(
            trained.units.premises(trained.rules).centres.T, index=self._signals()
        )
        scores = scores.groupby(level=0, sort=False).mean()
        levels = np.select([scores < -_LEVEL_SD, scores > _LEVEL_SD], ["low", "high"], "medium")
        when = [
            " and ".join(map("{} {}".format, scores.index, rule, strict=True)) for rule in levels.T
        ]
        then = [
            f"{intercept:.3g}"
            + "".join(
                f" {'-' if slope < 0 else '+'} {abs(slope):.3g} {name}"
                for slope, name in zip(slopes, names, strict=True)
            )
            for *slopes, intercept in trained.rules.coefficients
        ]
        return pd.DataFrame({"rule": range(1, len(when) + 1), "when": when, "then": then})
