"""Gradient refinement of centres, widths and consequents, with early stopping."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pandas as pd

from jaxmig.batch import entry_jit
from jaxmig.errors import InputError, check_count
from jaxmig.fuzzy.consequents import shrunk_fits
from jaxmig.fuzzy.folds import chunked
from jaxmig.fuzzy.rules import Rules, blend, dot
from jaxmig.fuzzy.training import Examples, Settings, Trained, grams_of, optimism, prepare

_PATIENCE = 50
_MOST_ITERATIONS = 10_000
_STRONGEST_SHRINKAGE = 10.0
_shrunk_fits = entry_jit(shrunk_fits, static_argnums=(0, 1))


class Descent(NamedTuple):
    """What the optimiser sees, in standard units."""

    start: Rules
    linear: Any  # (R, D + 1): what the penalty pulls toward
    shrinkage: Any
    whitening: Any  # (K, K): makes the loss about equally steep in every consequent direction
    columns: Any  # (D + 1, n)
    feedback: Any  # (output lags,): turns an error of the target into one of each lag
    training: Any  # (chunks, [first row of a path, its weight], m)
    validation: Any


def _moved(descent: Descent, move: tuple) -> Rules:
    start, (shift, stretch, tilt) = descent.start, move
    return replace(
        start,
        centres=start.centres + shift * start.widths,
        widths=start.widths * jnp.exp(stretch),
        coefficients=start.coefficients + dot(descent.whitening, tilt).reshape(len(shift), -1),
    )


def _path_mse(rules: Rules, descent: Descent, paths: jax.Array, steps: int) -> jax.Array:
    """MSE along paths of consecutive rows, on which each forecast replaces the measured output."""
    lags = len(descent.feedback)

    @jax.checkpoint
    def chunk_error(chunk: jax.Array) -> jax.Array:
        first, weight = chunk[0].astype(int), chunk[1]

        def advance(errors: jax.Array, step: jax.Array) -> tuple:
            rows = descent.columns[:, first + step]
            x = rows[:-1].at[:lags].add(descent.feedback[:, None] * errors)
            error = blend(rules, x) - rows[-1]
            return jnp.concatenate([error[None], errors])[:lags], dot(error**2, weight)

        return jax.lax.scan(advance, jnp.zeros((lags, len(first))), jnp.arange(steps))[1].mean()

    return jax.lax.map(chunk_error, paths).sum() / paths[:, 1].sum()


@partial(entry_jit, static_argnums=0)
def _descend(steps: int, descent: Descent, iterations: Any, patience: Any) -> tuple:
    """Run L-BFGS; return the last rules, the validation MSE by iteration, and their count."""
    optimiser = optax.lbfgs(
        linesearch=optax.scale_by_backtracking_linesearch(
            30, decrease_factor=0.5, increase_factor=2.0, store_grad=False
        )
    )

    def loss(move: tuple) -> jax.Array:
        rules = _moved(descent, move)
        penalty = descent.shrinkage * ((rules.coefficients - descent.linear) ** 2).sum()
        return jnp.log(_path_mse(rules, descent, descent.training, steps) + penalty + 1e-24)

    def step(carry: tuple) -> tuple:
        count, move, state, history = carry
        error = _path_mse(_moved(descent, move), descent, descent.validation, steps)
        error = jnp.where(jnp.isnan(error), jnp.inf, error)
        value, grad = jax.value_and_grad(loss)(move)
        update, state = optimiser.update(grad, state, move, value=value, grad=grad, value_fn=loss)
        following = optax.apply_updates(move, update)
        sound = jnp.isfinite(optax.tree.norm(following))
        move = optax.tree.where(sound & (count < iterations), following, move)
        return count + 1, move, state, history.at[count].set(error)

    def improving(carry: tuple) -> jax.Array:
        return (carry[0] <= iterations) & (carry[0] - carry[-1].argmin() <= patience)

    still = jnp.zeros_like(descent.start.centres)
    move = still, still, jnp.zeros(len(descent.whitening))
    start = 0, move, optimiser.init(move), jnp.full(_MOST_ITERATIONS + 1, jnp.inf)
    count, last, _, history = jax.lax.while_loop(improving, step, start)
    return _moved(descent, last), history, count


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

    With `steps` above 1, the first `lags` regressors are past outputs, and rows whose `positions`
    differ by one are consecutive frames. Returns the model and the held-out RMSE by iteration.
    """
    max_iterations = check_count("max_iterations", max_iterations, 1, _MOST_ITERATIONS)
    data = prepare(examples, settings.scaling)
    columns, weight, folds = data.examples
    first = np.arange(max(0, len(weight) - steps + 1))
    last = first + steps - 1
    if positions is not None:
        positions = positions[~data.spikes]
        first = first[
            (positions[last] - positions[first] == steps - 1) & (folds[first] == folds[last])
        ]
    held = folds[first] == folds.max()
    if held.all() or not held.any():
        raise InputError(f"too few runs of {steps} complete rows to hold some out; lower steps")
    premises = data.units.premises(trained.rules)
    grams, shrinkage = grams_of(premises, data), min(trained.shrinkage, _STRONGEST_SHRINKAGE)
    paths = np.stack([first, weight[first]])
    validation = chunked(paths[:, held], int(held.sum()))

    def descend(gram: np.ndarray, used: np.ndarray, iterations: int, patience: int) -> tuple:
        strengths = np.array([shrinkage, np.inf])
        start, linear = np.asarray(
            _shrunk_fits(settings.solver, len(premises.centres), gram, strengths)
        )
        residual = np.append(start.ravel(), -1)
        mse = max(residual @ gram @ residual / len(weight), 1e-16)
        values, vectors = np.linalg.eigh(gram[:-1, :-1] / len(weight))
        whitening = vectors * np.sqrt(mse / (np.abs(values) + shrinkage + 1e-10))
        feedback = data.units.sd[-1] / data.units.sd[: lags if steps > 1 else 0]
        descent = Descent(
            *(replace(premises, coefficients=start), linear, shrinkage, whitening, columns),
            *(feedback, chunked(used, len(first)), validation),
        )
        return jax.device_get(_descend(steps, descent, iterations, patience))

    with jax.enable_x64():
        total = grams.sum(axis=0)
        early = descend(total - grams[folds.max()], paths[:, ~held], max_iterations, _PATIENCE)
        history = early[1][: early[2]]
        best = int(history.argmin())
        if best:
            rules, seen, _ = descend(total, paths, best, _MOST_ITERATIONS)
            if np.isfinite(seen[best]):
                factor = max(trained.optimism, optimism(history[best], seen[best]))
                trained = trained._replace(rules=data.units.restore(rules), optimism=factor)
    iteration, rmse = np.arange(len(history)), np.sqrt(history) * data.units.sd[-1]
    return trained, pd.DataFrame(
        {"iteration": iteration, "rmse": rmse, "chosen": iteration == best}
    )
