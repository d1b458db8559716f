"""From a table of regressors and targets to rules: cluster, then fit the consequents."""

from dataclasses import asdict, dataclass, fields, replace
from numbers import Real
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxmig.errors import InputError, check_choice, check_count
from jaxmig.fuzzy import clustering
from jaxmig.fuzzy.consequents import (
    SHRINKAGES,
    SOLVERS,
    Validated,
    block_grams,
    cross_validate,
    on_one_blas_thread,
    shrunk_fits,
    squared_errors,
)
from jaxmig.fuzzy.evidence import needs_rules, ratio
from jaxmig.fuzzy.rules import MEMBERSHIPS, Rules, activation
from jaxmig.fuzzy.scaling import SCALINGS, Units, column_ranges

CLASSICAL_RADIUS = 0.35
CLUSTER_ROWS = 8192
MOST_REGRESSORS = 64
MOST_COEFFICIENTS = 1300  # more cost cubic time, and did not forecast better with 10 or 20 inputs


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

    @property
    def is_tuned(self) -> bool:
        """Whether held-out data shape the model. A fixed shrinkage takes the rules as they come."""
        return self.shrinkage == "cv"

    @property
    def shrinkages(self) -> np.ndarray:
        """The candidates for cross-validation."""
        return SHRINKAGES if self.is_tuned else np.array([self.shrinkage], float)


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

    def only(self, regressors: np.ndarray) -> Prepared:
        """Keep the regressors that a mask over all of them picks."""
        kept = np.append(regressors, True)
        examples, sample = (
            each._replace(columns=each.columns[kept]) for each in (self.examples, self.sample)
        )
        # Zeros add nothing to a distance, and one shape of points needs one program.
        points = self.points * kept[:, None, None]
        units = Units(self.units.mean[kept], self.units.sd[kept])
        return Prepared(units, examples, self.spikes, sample, points, self.extent[kept])

    def one_rule(self, membership: str) -> Rules:
        """The premise of the linear model, which holds everywhere."""
        size = len(self.extent)
        centre = np.zeros((1, size - 1))
        return Rules(centre, centre + 1, np.zeros((1, size)), membership)

    def clustered(self, settings: Settings, most_coefficients: int = MOST_COEFFICIENTS) -> Rules:
        """Rules at the cluster centres, densest first, with zero consequents."""
        size, radius = len(self.extent), float(settings.radius)
        most = min(int(settings.max_rules), most_coefficients // size)
        if most == 1:
            return self.one_rule(settings.membership)
        with jax.enable_x64():
            weight = clustering.tiled(self.sample.weight)
            ranks = clustering.centre_ranks(self.points, weight, radius, most)
        centres = self.sample.columns[:-1, clustering.ranked_rows(ranks)].T
        widths = np.tile(radius * clustering.SIGMA_PER_RADIUS * self.extent[:-1], (len(centres), 1))
        return Rules(centres, widths, np.zeros((len(centres), size)), settings.membership)

    def grams(self, premises: Rules) -> np.ndarray:
        """The Gram matrix of each fold."""
        return block_grams(premises, *self.examples)

    def validated(self, premises: Rules, settings: Settings) -> Validated:
        """Cross-validate the consequents of `premises`."""
        n_rules = len(premises.centres)
        return cross_validate(settings.solver, n_rules, self.grams(premises), settings.shrinkages)

    def typical(self, premises: Rules) -> np.ndarray:
        """The mean regressors (R, D) of the rows that each rule holds, by their shares."""
        x = self.sample.columns[:-1]
        shares = activation(premises, x) * self.sample.weight + np.finfo(float).tiny
        return shares @ x.T / shares.sum(axis=1, keepdims=True)


class Trained(NamedTuple):
    """Rules in the user's units, and what the fit found."""

    rules: Rules
    units: Units
    shrinkage: float
    optimism: float  # the held-out RMSE over the training RMSE on the same rows, at least 1
    n_spikes: int
    typical: np.ndarray  # (R, D), in standard units: where each rule holds
    gain: float | None  # the share of one rule's held-out MSE that the rules remove, if tested

    def to_saved(self) -> dict[str, Any]:
        """The content of a saved file. JSON has no infinity, so the shrinkage is text."""
        return self._asdict() | {"rules": asdict(self.rules), "shrinkage": str(self.shrinkage)}

    @classmethod
    def from_saved(cls, content: dict[str, Any]) -> Trained:
        """Undo `to_saved`. Version 1 has neither `typical` nor `gain`."""
        rules = Rules.from_saved(content["rules"])
        units = Units(*np.array(content["units"], float).reshape(2, rules.coefficients.shape[1]))
        typical = content.get("typical", units.premises(rules).centres)
        return cls(
            rules,
            units,
            float(content["shrinkage"]),
            float(content["optimism"]),
            int(content["n_spikes"]),
            np.array(typical, float).reshape(rules.centres.shape),
            None if content.get("gain") is None else float(content["gain"]),
        )


def thinned(n: int, most: int) -> np.ndarray:
    """All of `n` positions, or a fixed random sample of `most`, in order."""
    if n <= most:
        return np.arange(n)
    return np.sort(np.random.default_rng(0).choice(n, most, replace=False))


def prepare(examples: Examples, scaling: str, cluster_rows: int | None = None) -> Prepared:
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
    examples = Examples(units.standardise(columns), weight / weight.mean(), folds)
    sample = examples.take(thinned(len(weight), cluster_rows or CLUSTER_ROWS))
    low, extent = (low - units.mean) / units.sd, extent / units.sd
    points = clustering.unit_points(sample.columns, low, extent)
    return Prepared(units, examples, spikes, sample, points, extent)


def optimism(held_out: np.ndarray, seen: np.ndarray) -> float:
    """The factor from training to held-out RMSE, given both squared errors in standard units."""
    return max(1.0, ratio(held_out, seen) ** 0.5)


@on_one_blas_thread
def fit_consequents(
    data: Prepared, premises: Rules, settings: Settings, gain: float | None = None
) -> Trained:
    """Complete `premises`, which are in standard units, by least squares on all folds."""
    n_rules, n, size = len(premises.centres), len(data.spikes), premises.coefficients.size
    if settings.shrinkage == 0 and settings.solver == "global" and n < size:
        raise InputError(
            f"{n} rows cannot determine the {size} coefficients of {n_rules} rules; "
            "use shrinkage='cv' or a larger radius"
        )
    grams = data.grams(premises)
    shrinkage, held_out = cross_validate(settings.solver, n_rules, grams, settings.shrinkages)
    fits = shrunk_fits(settings.solver, n_rules, grams.sum(axis=0), np.array([shrinkage]))
    seen = np.concatenate([squared_errors(fits, gram) for gram in grams])
    # Refined premises have seen every fold but the last.
    factor = max(optimism(held_out, seen), optimism(held_out[-1:], seen[-1:]))
    rules = data.units.restore(replace(premises, coefficients=fits[0]))
    n_spikes = int(data.spikes.sum())
    return Trained(rules, data.units, shrinkage, factor, n_spikes, data.typical(premises), gain)


@on_one_blas_thread
def train(examples: Examples, settings: Settings) -> Trained:
    """Fit rules of one radius. If tuned, they give way to one unless held-out data need them."""
    data = prepare(examples, settings.scaling)
    premises, gain = data.clustered(settings), None
    if settings.is_tuned and settings.max_rules > 1:
        one = data.one_rule(settings.membership)
        errors, linear = (data.validated(each, settings).errors for each in (premises, one))
        needed = needs_rules(errors, linear)
        premises, gain = (premises, 1 - ratio(errors, linear)) if needed else (one, 0.0)
    return fit_consequents(data, premises, settings, gain)


def positive_weights(weight: np.ndarray) -> np.ndarray:
    """Check sample weights, and return which rows count."""
    if not (np.isfinite(weight) & (weight >= 0)).all() or not weight.any():
        raise InputError("weights must be finite, not negative, and not all zero")
    return weight > 0
