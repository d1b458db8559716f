"""Gradient refinement of centres, widths and consequents, with early stopping."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from scipy.optimize import OptimizeResult, minimize

from jaxmig.batch import entry_jit
from jaxmig.errors import InputError, check_count
from jaxmig.fuzzy.consequents import on_one_blas_thread, shrunk_fits, squared_errors
from jaxmig.fuzzy.rules import Rules, blend_by_products, dot, pad_last
from jaxmig.fuzzy.training import Examples, Prepared, Settings, Trained, optimism, prepare, thinned
from jaxmig.plan import bucket

_PATIENCE = 50
_LEAST_PROGRESS = 0.002  # of the held-out MSE
_MOST_ITERATIONS = 10_000
_MOST_PATH_ROWS = 100_000
_STRONGEST_SHRINKAGE = 10.0
_MOST_STRETCH = 8.0  # of a log width, which keeps every width finite and above zero
_NOWHERE = 1e9  # a centre so far away that its rule never fires


class Paths(NamedTuple):
    """Runs of consecutive rows, along which each forecast replaces the measured output."""

    rows: np.ndarray  # (steps, D + 1, n)
    feedback: np.ndarray  # (output lags,): turns an error of the target into one of each lag
    weight: np.ndarray  # (n,), zero for padding
    held: np.ndarray  # (n,): whether a path lies in the last fold

    @classmethod
    def of(
        cls, data: Prepared, steps: int = 1, lags: int = 0, positions: np.ndarray | None = None
    ) -> Paths:
        """Find paths of `steps` rows, whose `positions` count up by one, within a fold.

        The first `lags` regressors are past outputs.
        """
        columns, weight, folds = data.examples
        first = np.arange(max(0, len(weight) - steps + 1))
        last = first + steps - 1
        if positions is not None:
            positions = positions[~data.spikes]
            unbroken = positions[last] - positions[first] == steps - 1
            first = first[unbroken & (folds[first] == folds[last])]
        first = first[thinned(len(first), _MOST_PATH_ROWS // steps)]
        held = folds[first] == folds.max()
        if held.all() or not held.any():
            raise InputError(f"too few runs of {steps} complete rows to hold some out; lower steps")
        rows = columns[:, first + np.arange(steps)[:, None]].swapaxes(0, 1)
        feedback = data.units.sd[-1] / data.units.sd[: lags if steps > 1 else 0]
        pad = partial(pad_last, size=bucket(len(first)))
        return cls(pad(rows), feedback, pad(weight[first]), pad(held))


class Descent(NamedTuple):
    """Rules in standard units, and the last fold's MSE at the start and after each iteration."""

    rules: Rules
    history: np.ndarray


def _path_errors(rules: Rules, rows: jax.Array, feedback: jax.Array) -> jax.Array:
    """The mean squared error (n,) along each path."""
    if len(rows) == 1:
        return (blend_by_products(rules, rows[0, :-1]) - rows[0, -1]) ** 2
    lags = len(feedback)

    @jax.checkpoint
    def advance(errors: jax.Array, row: jax.Array) -> tuple[jax.Array, jax.Array]:
        error = (
            blend_by_products(rules, row[:-1].at[:lags].add(feedback[:, None] * errors)) - row[-1]
        )
        return jnp.concatenate([error[None], errors])[:lags], error**2

    return jax.lax.scan(advance, jnp.zeros((lags, rows.shape[-1])), rows)[1].mean(axis=0)


@entry_jit
@partial(jax.value_and_grad, has_aux=True)
def _mse(rules: Rules, rows: Any, feedback: Any, training: Any, validation: Any) -> Any:
    """The MSE under two sets of weights that each sum to one, and the gradient of the first."""
    errors = _path_errors(rules, rows, feedback)
    return dot(errors, training), dot(errors, validation)


def _padded(rules: Rules) -> Rules:
    """Add rules that never fire, so that similar numbers of rules share a program."""
    n_rules = len(rules.centres)
    count = 6 if n_rules <= 6 else 12 * -(-n_rules // 12)
    grown = rules.take(np.minimum(np.arange(count), n_rules - 1))
    grown.centres[n_rules:], grown.widths[n_rules:] = _NOWHERE, 1
    return grown


def descend(
    premises: Rules,
    data: Prepared,
    paths: Paths,
    shrinkage: float,
    iterations: int,
    patience: int | None,
) -> Descent:
    """Run L-BFGS on the log of MSE + shrinkage · |θ − θ_linear|², from the best consequents.

    With `patience`, the last fold is held out: the descent stops when that many iterations have
    hardly lowered its error, and returns the rules that had the lowest. With None it trains on all
    folds to the end.
    """
    n_rules, shape = len(premises.centres), premises.centres.shape
    shrinkage = min(shrinkage, _STRONGEST_SHRINKAGE)
    gram = data.grams(premises)[: None if patience is None else -1].sum(axis=0)
    start, linear = shrunk_fits("global", n_rules, gram, np.array([shrinkage, np.inf]))
    # Whitening makes the loss about equally steep in every direction of the consequents.
    n = len(data.examples.weight)
    values, vectors = np.linalg.eigh(gram[:-1, :-1] / n)
    start_mse = max(squared_errors(start[None], gram)[0] / n, 1e-16)
    whitening = vectors * np.sqrt(start_mse / (np.abs(values) + shrinkage + 1e-10))
    training = paths.weight if patience is None else paths.weight * ~paths.held
    validation = paths.weight * paths.held

    latest = np.inf  # the held-out MSE where `loss` was last called
    kept = np.zeros(2 * premises.centres.size + len(whitening))

    def moved(move: np.ndarray) -> Rules:
        shift, stretch = move[: 2 * premises.centres.size].reshape(2, *shape)
        return replace(
            premises,
            centres=premises.centres + shift * premises.widths,
            widths=premises.widths * np.exp(np.clip(stretch, -_MOST_STRETCH, _MOST_STRETCH)),
            coefficients=start + (whitening @ move[-len(whitening) :]).reshape(start.shape),
        )

    def loss(move: np.ndarray) -> tuple[float, np.ndarray]:
        nonlocal latest
        rules = moved(move)
        (mse, latest), slopes = jax.device_get(_mse(_padded(rules), *arrays))
        away, slopes = rules.coefficients - linear, slopes.take(slice(n_rules))
        total = mse + shrinkage * (away**2).sum() + 1e-24
        parts = [
            slopes.centres * premises.widths,
            slopes.widths * rules.widths,
            (slopes.coefficients + 2 * shrinkage * away).ravel() @ whitening,
        ]
        gradient = np.concatenate(parts, axis=None) / total
        sound = np.isfinite(total) and np.isfinite(gradient).all()
        return (np.log(total), gradient) if sound else (1e3, np.zeros_like(move))

    def record(intermediate_result: OptimizeResult) -> None:
        nonlocal kept
        history.append(latest)
        if patience is None or latest < min(history[:-1]):
            kept = intermediate_result.x.copy()
        earlier = history[:-patience] if patience else []
        if earlier and min(history) > (1 - _LEAST_PROGRESS) * min(earlier):
            raise StopIteration

    with jax.enable_x64():
        weights = training / training.sum(), validation / validation.sum()
        arrays = jax.device_put((paths.rows, paths.feedback, *weights))
        loss(kept)
        history = [latest]
        options = {"maxiter": iterations, "maxcor": 20}
        minimize(loss, kept, method="L-BFGS-B", jac=True, callback=record, options=options)
    return Descent(moved(kept), np.nan_to_num(np.array(history), nan=np.inf, posinf=np.inf))


@on_one_blas_thread
def refine(
    trained: Trained,
    examples: Examples,
    settings: Settings,
    max_iterations: int,
    steps: int = 1,
    lags: int = 0,
    positions: np.ndarray | None = None,
) -> tuple[Trained, pd.DataFrame]:
    """Count the iterations that help on the last fold, then run that many on all folds.

    See `Paths.of` for the last three arguments. Returns the model and the held-out RMSE by
    iteration.
    """
    max_iterations = check_count("max_iterations", max_iterations, 1, _MOST_ITERATIONS)
    data = prepare(examples, settings.scaling)
    paths, premises = Paths.of(data, steps, lags, positions), data.units.premises(trained.rules)
    run = partial(descend, premises, data, paths, trained.shrinkage)
    history = run(max_iterations, _PATIENCE).history
    best = int(history.argmin())
    if best:
        rules, seen = run(best, None)
        if np.isfinite(seen[-1]):
            trained = trained._replace(
                rules=data.units.restore(rules),
                optimism=max(trained.optimism, optimism(history[best], seen[-1])),
                typical=data.typical(rules),
            )
    iteration, rmse = np.arange(len(history)), np.sqrt(history) * data.units.sd[-1]
    return trained, pd.DataFrame(
        {"iteration": iteration, "rmse": rmse, "chosen": iteration == best}
    )
