"""What both estimators show of their rules: the pytree, a table, and words."""

from abc import ABC, abstractmethod

import numpy as np
import pandas as pd

from jaxmig.fuzzy.findings import Findings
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
        """The shrinkage used. Infinity means the linear fit."""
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

    def describe(self) -> Findings:
        """A row per rule: rule, when (such as "mdia1 high and actin low"), then (its equation).

        A signal is high or low where its mean, over its lags and the rows that the rule holds, is
        more than half a standard deviation from the training mean. The table's `sentences` say
        whether held-out data need more than one rule.
        """
        trained, names = self._trained(), self._names()
        then = [
            f"{intercept:.3g}"
            + "".join(
                f" {'-' if slope < 0 else '+'} {abs(slope):.3g} {name}"
                for slope, name in zip(slopes, names, strict=True)
            )
            for *slopes, intercept in trained.rules.coefficients
        ]
        when = _conditions(trained, self._signals(), names)
        table = {"rule": range(1, len(when) + 1), "when": when, "then": then}
        return Findings.of(pd.DataFrame(table), [_verdict(len(when), trained.gain)])


def _conditions(trained: Trained, signals: list[str], names: list[str]) -> list[str]:
    """Name each rule by its signals' levels, and by one value where that leaves two alike."""
    if len(trained.typical) == 1:
        return ["always"]
    scores = pd.DataFrame(trained.typical.T, index=signals).groupby(level=0, sort=False).mean()
    levels = np.select([scores < -_LEVEL_SD, scores > _LEVEL_SD], ["low", "high"], "medium")
    when = [" and ".join(map("{} {}".format, scores.index, rule, strict=True)) for rule in levels.T]
    values = trained.typical * trained.units.sd[:-1] + trained.units.mean[:-1]
    for phrase in {phrase for phrase in when if when.count(phrase) > 1}:
        alike = [rule for rule, own in enumerate(when) if own == phrase]
        term = np.diff(np.sort(trained.typical[alike], axis=0), axis=0).min(axis=0).argmax()
        for rule in alike:
            when[rule] += f", {names[term]} near {values[rule, term]:.4g}"
    return when


def _verdict(n_rules: int, gain: float | None) -> str:
    if gain is None:
        return (
            "The number of rules was not tested on held-out data, so it says nothing about regimes."
        )
    if n_rules == 1:
        return (
            "One rule is enough: more rules did not forecast held-out data clearly better, so "
            "there is no sign of distinct regimes."
        )
    return (
        f"Held-out data need more than one rule: these {n_rules} have {gain:.0%} less squared "
        "error than the best single rule."
    )
