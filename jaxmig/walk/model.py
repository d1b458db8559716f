"""`Walk`: the states of a persistent random walk and the rule for switching between them."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array
from numpy.typing import ArrayLike

from jaxmig.batch import entry_jit
from jaxmig.errors import InputError, check_choice
from jaxmig.walk.laws import StepLaw, find_law
from jaxmig.walk.parameters import namespace

SWITCHING = ("markov", "independent", "never")
HEADINGS = ("displacement", "polarity")


def stationary(transition: Any) -> Any:
    """The stationary law of an irreducible chain (K, K), for NumPy or JAX arrays.

    The elimination of Grassmann, Taksar and Heyman never subtracts, so it stays accurate when
    switches are very rare.
    """
    xp = namespace(transition)
    if len(transition) == 1:
        return xp.ones(1, transition.dtype)
    entering = transition[:-1, -1] / transition[-1, :-1].sum()
    others = stationary(transition[:-1, :-1] + entering[:, None] * transition[-1:, :-1])
    weight = xp.concatenate([others, (others * entering).sum(keepdims=True)])
    return weight / weight.sum()


@jax.tree_util.register_pytree_node_class
class Walk:
    """A persistent random walk whose states differ in speed and persistence.

    The states are put in order of mean step length, so state 1 is always the slowest.

    Parameters
    ----------
    mu_r, sigma_r, sigma_theta : array_like, shape (K,)
        Mean and standard deviation of the signed distance per frame, in any one length unit, and
        standard deviation of the turn, in radians. Another `law` takes its own parameters.
    weight : array_like, shape (K,), optional
        Share of time in each state, drawn afresh at every frame. Equal by default.
    transition : array_like, shape (K, K), optional
        Instead of `weight`: the probability per frame of going from the row's state to the
        column's. Tracks start from its stationary law, which becomes `weight`.
    switching : {"markov", "independent", "never"}, optional
        Follows from which of the two is given. With "never", each cell draws one state by `weight`.
    heading : {"displacement", "polarity"}
        Whether a turn is measured from the last displacement, or from a polarity that survives a
        backward step.
    law : str or StepLaw
        "gaussian", "gamma" (`mean_r`, `sd_r`, `kappa`), or the name of your own.

    Examples
    --------
    >>> jm.Walk(mu_r=[1, 5], sigma_r=[0.3, 1], sigma_theta=[3, 0.5], weight=[0.5, 0.5]).n_states
    2
    """

    values: dict[str, Any]
    """The law's parameters by name, each (K,). They are attributes too: ``walk.mu_r``."""
    weight: Any
    transition: Any
    law: StepLaw
    switching: str
    heading: str

    def __init__(
        self,
        *,
        weight: ArrayLike | None = None,
        transition: ArrayLike | None = None,
        switching: str | None = None,
        heading: str = "displacement",
        law: str | StepLaw = "gaussian",
        **values: ArrayLike,
    ) -> None:
        self.law, self.heading = find_law(law), heading
        self.switching = switching or ("independent" if transition is None else "markov")
        check_choice("switching", self.switching, SWITCHING)
        check_choice("heading", heading, HEADINGS)
        self.values = _checked_values(self.law, values)
        n = self.n_states
        if (self.switching == "markov") != (transition is not None):
            raise InputError('a transition matrix goes with switching="markov", and only with it')
        if transition is None:
            self.weight = _checked_shares("weight", [1 / n] * n if weight is None else weight, (n,))
            self.transition = _fixed_transition(self.weight, self.switching)
        elif weight is not None:
            raise InputError(
                "give weight or transition, not both: a transition matrix sets the weight"
            )
        else:
            self.transition = _checked_shares("transition", transition, (n, n))
            self.weight = _checked_stationary(self.transition)
        vars(self).update(vars(self.slowest_first()))

    @classmethod
    def unchecked(
        cls, law: StepLaw, switching: str, heading: str, values: dict[str, Any], chain: Any
    ) -> Walk:
        """Build a walk from NumPy or JAX arrays as they are, neither checked nor reordered.

        `chain` is the transition matrix under Markov switching and the weight otherwise. This is
        the constructor to use under ``jit``, ``vmap`` and ``grad``.
        """
        if switching == "markov":
            leaves = values, stationary(chain), chain
        else:
            leaves = values, chain, _fixed_transition(chain, switching)
        return cls.tree_unflatten((law, switching, heading), leaves)

    def tree_flatten(self) -> tuple[tuple, tuple]:
        return (self.values, self.weight, self.transition), (self.law, self.switching, self.heading)

    @classmethod
    def tree_unflatten(cls, kind: tuple, leaves: tuple) -> Walk:
        walk = object.__new__(cls)
        walk.law, walk.switching, walk.heading = kind
        walk.values, walk.weight, walk.transition = leaves
        return walk

    def __getattr__(self, name: str) -> Any:
        if name in vars(self).get("values", ()):
            return self.values[name]
        raise AttributeError(f"Walk has no attribute {name!r}")

    @property
    def n_states(self) -> int:
        return self.values[self.law.parameters[0].name].shape[-1]

    def reordered(self, order: Any) -> Walk:
        """The same walk with its states in the given `order`, counted from 0."""
        values = {name: value[order] for name, value in self.values.items()}
        leaves = values, self.weight[order], self.transition[order][:, order]
        return self.tree_unflatten(self.tree_flatten()[1], leaves)

    def slowest_first(self) -> Walk:
        """The same walk of NumPy arrays with its states in order of mean step length."""
        walk = self.reordered(np.argsort(self.summary()["speed"].to_numpy(), kind="stable"))
        if walk.switching == "markov":  # in this order, so that a saved walk loads to the last bit
            walk.weight = stationary(walk.transition)
        return walk

    def rescaled(self, factor: Any) -> Walk:
        """The same walk with every length multiplied by `factor`."""
        values = {
            p.name: self.values[p.name] * factor if p.is_length else self.values[p.name]
            for p in self.law.parameters
        }
        return self.tree_unflatten(self.tree_flatten()[1], (values, self.weight, self.transition))

    def summary(self, frame_interval: float = 1.0) -> pd.DataFrame:
        """The columns of `describe`, with a row for each state."""
        with jax.enable_x64():
            columns = jax.device_get(_describe(self, frame_interval))
        index = pd.RangeIndex(1, self.n_states + 1, name="state")
        return pd.DataFrame({name: columns[name] for name in quantities(self.law)}, index)

    def to_saved(self) -> dict[str, Any]:
        """The arguments that build this walk again."""
        chain = "transition" if self.switching == "markov" else "weight"
        kind = {"law": self.law.name, "switching": self.switching, "heading": self.heading}
        values = {p.name: self.values[p.name] for p in self.law.parameters}
        return values | {chain: getattr(self, chain)} | kind

    def __repr__(self) -> str:
        def show(value: Any) -> str:
            if not isinstance(value, np.ndarray):
                return repr(value)
            style: Any = {"float_kind": "{:.6g}".format}
            return " ".join(np.array2string(value, separator=", ", formatter=style).split())

        return f"Walk({', '.join(f'{name}={show(v)}' for name, v in self.to_saved().items())})"


def check_walk(model: Any) -> Walk:
    """Refuse anything but a `Walk`."""
    if not isinstance(model, Walk):
        raise InputError(f"model must be a Walk, such as fit.model, not {type(model).__name__}")
    return model


def quantities(law: StepLaw) -> list[str]:
    """The names that `describe` gives, in the order of every table."""
    return ["weight", *(p.name for p in law.parameters), "speed", "persistence", "dwell_time"]


def describe(walk: Walk, frame_interval: Any = 1.0) -> dict[str, Array]:
    """Each state's parameters and what follows from them, every one of shape (K,).

    `weight` is the occupancy, `speed` the mean step length per unit of time, `persistence` the
    mean cosine of the turn between displacements, and `dwell_time` the mean length of a stay.
    """
    law, p = walk.law, walk.values
    persistence = law.mean_cosine(p)
    if law.signed:
        mean_sign = 1 - 2 * law.distance_cdf(p, jnp.zeros_like(walk.weight))
        persistence *= mean_sign**2 if walk.heading == "polarity" else mean_sign
    leaving = jnp.where(jnp.eye(walk.n_states, dtype=bool), 0, walk.transition).sum(1)
    return p | {
        "weight": walk.weight,
        "speed": law.mean_length(p) / frame_interval,
        "persistence": persistence,
        "dwell_time": frame_interval / leaving,
    }


_describe = entry_jit(describe)


def _fixed_transition(weight: Any, switching: str) -> Any:
    xp, n = namespace(weight), len(weight)
    return xp.eye(n, dtype=weight.dtype) if switching == "never" else xp.tile(weight[None], (n, 1))


def _numbers(name: str, value: ArrayLike) -> np.ndarray:
    try:
        array = np.array(value, float, ndmin=1)
    except TypeError, ValueError:
        raise InputError(f"{name} must be plain numbers, not {value!r}") from None
    if not array.size or not np.all((array >= 0) & (array < 1e150)):
        raise InputError(f"{name} must be finite and not negative, not {array.tolist()}")
    return array


def _checked_values(law: StepLaw, given: dict[str, ArrayLike]) -> dict[str, np.ndarray]:
    names = [p.name for p in law.parameters]
    if set(given) != set(names):
        unknown = [name for name in given if name not in names]
        cause = f"not {unknown[0]}" if unknown else f"and {min(set(names) - set(given))} is missing"
        raise InputError(f"the {law.name} law takes {', '.join(names)}, {cause}")
    values = {name: _numbers(name, given[name]) for name in names}
    n = max(len(value) for value in values.values())
    for p in law.parameters:
        value = values[p.name]
        if value.shape != (n,) and np.ndim(given[p.name]):
            raise InputError(f"{p.name} must have one value for each of the {n} states")
        if not p.offset and not value.all():
            raise InputError(f"{p.name} must be positive, not {value.tolist()}")
    return {name: np.broadcast_to(value, n).copy() for name, value in values.items()}


def _checked_shares(name: str, value: ArrayLike, shape: tuple[int, ...]) -> np.ndarray:
    shares = _numbers(name, value)
    if shares.shape != shape:
        raise InputError(f"{name} must have the shape {shape} of the states, not {shares.shape}")
    total = shares.sum(-1, keepdims=True)
    if not np.allclose(total, 1, atol=2e-3):
        where = "each row of " if len(shape) == 2 else ""
        raise InputError(f"{where}{name} must sum to 1, not {total.ravel().tolist()}")
    return shares if np.allclose(total, 1, rtol=0, atol=1e-12) else shares / total


def _checked_stationary(transition: np.ndarray) -> np.ndarray:
    n = len(transition)
    if not np.linalg.matrix_power((transition > 0) | np.eye(n, dtype=bool), n).all():
        raise InputError(
            "transition must lead from every state to every other, in one step or several; "
            'for cells that keep their state, give weight with switching="never"'
        )
    return stationary(transition)
