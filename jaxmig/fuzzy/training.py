"""From a table of regressors and targets to rules: cluster, then fit the consequents."""

from dataclasses import asdict, dataclass, fields, replace
from numbers import Real
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxmig.errors import InputError, check_choice, check_count
from jaxmig.fuzzy import clustering
from jaxmig.fuzzy.consequents import SHRINKAGES, SOLVERS, cross_validate, fold_grams
from jaxmig.fuzzy.folds import by_fold
from jaxmig.fuzzy.rules import MEMBERSHIPS, Rules
from jaxmig.fuzzy.scaling import SCALINGS, Units, column_ranges

CLUSTER_ROWS = 8192
MOST_REGRESSORS = 64
_MOST_COEFFICIENTS = 1300  # more cost cubic time, and did not forecast better with 10 or 20 inputs


@dataclass(frozen=True)
class Settings:
    """What both estimators share; see `FuzzyARX` for the meanings."""

    radius: float
    membership: str
    solver: str
    shrinkage: float | str
    scaling: str
    max_rules: int

    def __post_init__(self) -> None:
        clustering.check_radius(self.radius)
        check_choice("membership", self.membership, MEMBERSHIPS)
        check_choice("solver", self.solver, SOLVERS)
        check_choice("scaling", self.scaling, SCALINGS)
        check_count("max_rules", self.max_rules)
        fixed = isinstance(self.shrinkage, Real) and float(self.shrinkage) >= 0
        if not fixed and self.shrinkage != "cv":
            raise InputError(f"shrinkage must be 'cv' or a number from 0, not {self.shrinkage!r}")

    @classmethod
    def of(cls, estimator: Any) -> Settings:
        """Read and check an estimator's parameters."""
        return cls(*(getattr(estimator, field.name) for field in fields(cls)))

    def to_saved(self) -> dict[str, Any]:
        """The content of a saved file."""
        return asdict(self) | {"shrinkage": str(self.shrinkage)}

    @classmethod
    def from_saved(cls, content: dict[str, Any]) -> Settings:
        """Undo `to_saved`."""
        text = content["shrinkage"]
        content = content | {"shrinkage": text if text == "cv" else float(text)}
        return cls(**content)

    def most_rules(self, data: Prepared) -> int:
        """`max_rules`, or fewer where the least squares would grow too large."""
        return min(int(self.max_rules), _MOST_COEFFICIENTS // len(data.extent))

    @property
    def shrinkages(self) -> np.ndarray:
        """The candidates for cross-validation."""
        return SHRINKAGES if self.shrinkage == "cv" else np.array([self.shrinkage], float)


class Examples(NamedTuple):
    """n complete rows: regressors and then the target (D + 1, n), positive weights, and folds."""

    columns: np.ndarray
    weight: np.ndarray
    folds: np.ndarray

    def take(self, rows: np.ndarray) -> Examples:
        """Keep some rows."""
        return Examples(*(part[..., rows] for part in self))


class Prepared(NamedTuple):
    """Examples without their spikes and in standard units, and the sample that is clustered."""

    units: Units
    examples: Examples
    spikes: np.ndarray
    sample: Examples
    points: np.ndarray
    extent: np.ndarray

    def rows(self) -> np.ndarray:
        """The layout that `fold_grams` reads."""
        columns, weight, folds = self.examples
        return by_fold(np.vstack([columns, weight]), folds)

    def premises(self, ranks: Any, radius: float, membership: str) -> Rules:
        """Rules at the cluster centres, with zero consequents."""
        centres = self.sample.columns[:-1, clustering.ranked_rows(ranks)].T
        widths = np.tile(radius * clustering.SIGMA_PER_RADIUS * self.extent[:-1], (len(centres), 1))
        return Rules(centres, widths, np.zeros((len(centres), len(self.extent))), membership)


class Trained(NamedTuple):
    """Rules in the user's units, and what the fit found.

    `optimism` is the held-out RMSE over the training RMSE on the same rows, at least 1.
    """

    rules: Rules
    units: Units
    shrinkage: float
    optimism: float
    n_spikes: int

    def to_saved(self) -> dict[str, Any]:
        """The content of a saved file. JSON has no infinity, so the shrinkage is text."""
        return self._asdict() | {"rules": asdict(self.rules), "shrinkage": str(self.shrinkage)}

    @classmethod
    def from_saved(cls, content: dict[str, Any]) -> Trained:
        """Undo `to_saved`."""
        rules = Rules.from_saved(content["rules"])
        mean, sd = np.array(content["units"], float).reshape(2, rules.coefficients.shape[1])
        found = float(content["shrinkage"]), float(content["optimism"]), int(content["n_spikes"])
        return cls(rules, Units(mean, sd), *found)


def prepare(examples: Examples, scaling: str) -> Prepared:
    """Check the size, set spikes aside, standardise, and draw the rows to cluster."""
    size, n = examples.columns.shape
    if size - 1 > MOST_REGRESSORS:
        raise InputError(f"{size - 1} regressors are over the limit of {MOST_REGRESSORS}")
    if n <= size:
        raise InputError(
            f"{n} sample rows cannot determine the {size} coefficients of even one rule; "
            "use more data, or fewer lags or inputs"
        )
    low, extent, spikes = column_ranges(examples.columns, scaling)
    if spikes.sum() >= n - size:
        spikes[:] = False
    columns, weight, folds = examples.take(~spikes) if spikes.any() else examples
    weight = weight / weight.max()
    units = Units.of(columns, weight)
    sample = examples = Examples(units.standardise(columns), weight / weight.mean(), folds)
    if len(weight) > CLUSTER_ROWS:
        drawn = np.random.default_rng(0).choice(len(weight), CLUSTER_ROWS, replace=False)
        sample = examples.take(np.sort(drawn))
    low, extent = (low - units.mean) / units.sd, extent / units.sd
    points = clustering.unit_points(sample.columns, low, extent)
    return Prepared(units, examples, spikes, sample, points, extent)


def padded_count(n_rules: int) -> int:
    """Round a number of rules up, so that similar fits share their programs."""
    step = 1 if n_rules == 1 else 4 if n_rules <= 24 else 8
    return -(-n_rules // step) * step


def padded(rules: Rules, count: int) -> Rules:
    """Add rules that are infinitely far from every row, up to `count`."""
    grown = jax.tree.map(lambda leaf: np.resize(leaf, (count, leaf.shape[1])), rules)
    grown.centres[len(rules.centres) :] = np.inf
    return grown


def grams_of(premises: Rules, data: Prepared) -> np.ndarray:
    """Gram matrices (F, K + 1, K + 1) of each fold, for exactly the rules given."""
    rules = padded(premises, padded_count(len(premises.centres)))
    with jax.enable_x64():
        grams = np.asarray(fold_grams(rules, data.rows()))
    kept = np.r_[: premises.coefficients.size, -1]
    return grams[:, kept[:, None], kept]


def optimism(held_out: float, seen: float) -> float:
    """The factor from training to held-out RMSE, given both squared errors in standard units."""
    return max(1.0, float((held_out + 1e-12) / (seen + 1e-12)) ** 0.5)


def train(examples: Examples, settings: Settings) -> Trained:
    """Fit rules to `examples`."""
    data = prepare(examples, settings.scaling)
    radius, shrinkages = float(settings.radius), settings.shrinkages
    with jax.enable_x64():
        weight = clustering.tiled(data.sample.weight[None])
        ranks = clustering.centre_ranks(data.points, weight, radius, settings.most_rules(data))
        premises = data.premises(ranks, radius, settings.membership)
        n_rules, n, size = len(premises.centres), len(examples.weight), premises.coefficients.size
        if settings.shrinkage == 0 and settings.solver == "global" and n < size:
            raise InputError(
                f"{n} rows cannot determine the {size} coefficients of {n_rules} rules; "
                "use shrinkage='cv' or a larger radius"
            )
        count = padded_count(n_rules)
        grams = fold_grams(padded(premises, count), data.rows())
        fits, seen, held_out = jax.device_get(
            cross_validate(settings.solver, count, grams, shrinkages)
        )
    best = held_out.sum(axis=0).argmin()
    rules = data.units.restore(replace(premises, coefficients=fits[best, :n_rules]))
    factor = optimism(held_out[:, best].sum(), seen[best])
    return Trained(rules, data.units, float(shrinkages[best]), factor, int(data.spikes.sum()))


def positive_weights(weight: np.ndarray) -> np.ndarray:
    """Check sample weights, and return which rows count."""
    if not (np.isfinite(weight) & (weight >= 0)).all() or not weight.any():
        raise InputError("weights must be finite, not negative, and not all zero")
    return weight > 0
