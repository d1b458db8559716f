"""`Walk`: the states of a persistent random walk and the rule for switching between them."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array
from numpy.typing import ArrayLike

from jaxmig.batch import entry_jit
from jaxmig.errors import InputError, check_choice
from jaxmig.walk.arrays import Numbers, Values, is_traced, namespace
from jaxmig.walk.laws import Law
from jaxmig.walk.laws.base import Hidden
from jaxmig.walk.parameters import CELL_SD, Block, Parameter, Predictor, numbers
from jaxmig.walk.quantities import Quantity, quantities
from jaxmig.walk.switching import Switching

HEADINGS = ("displacement", "polarity")
_WEIGHTING = Parameter("step_weighting", 0, np.inf, (1, 1))


@dataclass(frozen=True)
class Kind:
    """The parts of a walk, without its numbers. It is hashable, so kernels are compiled for it."""

    law: Law
    rule: Switching
    n_states: int
    heading: str = "displacement"
    pooling: bool = False
    predictors: tuple[Predictor, ...] = ()

    @property
    def blocks(self) -> tuple[Block, ...]:
        """Every parameter block, in the order of a fit's coordinates."""
        cells = [CELL_SD] if self.pooling else []
        return (*self.law.parameters, *self.rule.parameters, *cells, *self.predictors)

    @property
    def quantities(self) -> list[Quantity]:
        """What is reported of each state, in the order of every table."""
        return quantities([block for block in self.blocks if isinstance(block, Parameter)])

    @property
    def polarity(self) -> bool:
        """Whether the sign of the last step is part of the hidden state."""
        return self.law.signed and self.heading == "polarity"

    @property
    def switches(self) -> bool:
        """Whether there is another state that a cell can go to."""
        return self.n_states > 1 and self.rule.switches

    @property
    def lasts_for_life(self) -> bool:
        """Whether a cell has a speed or a state that it keeps, so that tracks must not be cut."""
        return self.pooling or (self.n_states > 1 and not self.rule.switches)

    @property
    def motion_size(self) -> int:
        """About how many array elements `describe` needs."""
        return self.n_states * self.law.motion_size

    def units(self, length: str, time: str) -> dict[str, str]:
        """The unit of each quantity that has one, given those of `length` and `time`."""
        return {q.name: q.unit.format(length=length, time=time) for q in self.quantities if q.unit}


@jax.tree_util.register_pytree_node_class
class Walk:
    """A persistent random walk whose states differ in speed and persistence.

    The states are put in order of mean step length, so state 1 is always the slowest. Under
    ``jit``, ``grad`` or ``vmap`` the values are taken as they come, neither checked nor reordered.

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
    switching : {"markov", "independent", "never"} or Switching, optional
        Follows from which of the two is given. With "never", each cell draws one state by `weight`.
    heading : {"displacement", "polarity"}
        Whether a turn is measured from the last displacement, or from a polarity that survives a
        backward step.
    law : str or StepLaw
        "gaussian", "gamma" (`mean_r`, `sd_r`, `kappa`), "autoregressive" (`inertia`, `spread` and
        more), or the name of your own.
    cell_sd
        Each cell's lengths have a factor of their own, whose log is normal with this SD. The
        law's parameters are then those of the median cell.
    step_weighting : array_like, shape (K,)
        The mean of that factor over a state's steps, divided by its mean over cells. It is under 1
        where slow cells stay in view for longer. It scales `speed` and simulated tracks.

    Examples
    --------
    >>> jm.Walk(mu_r=[1, 5], sigma_r=[0.3, 1], sigma_theta=[3, 0.5], weight=[0.5, 0.5]).n_states
    2
    """

    kind: Kind
    parameters: Values
    """The value of every block of `kind`. They are attributes too: ``walk.mu_r``."""
    step_weighting: Numbers

    def __init__(
        self,
        *,
        switching: str | Switching | None = None,
        heading: str = "displacement",
        law: str | Law = "gaussian",
        cell_sd: ArrayLike = 0.0,
        step_weighting: ArrayLike = 1.0,
        **values: ArrayLike | None,
    ) -> None:
        check_choice("heading", heading, HEADINGS)
        given = {name: value for name, value in values.items() if value is not None}
        law = Law.find(law)
        rule = Switching.find(switching or ("markov" if "transition" in given else "independent"))
        if is_traced(cell_sd) or numbers("cell_sd", cell_sd).any():
            given["cell_sd"] = cell_sd
        traced, self.step_weighting = is_traced(given), 1.0
        self.kind, given = _completed(law, rule, heading, given, traced)
        if traced:
            self.parameters = Walk.traced(self.kind, given).parameters
        else:
            self.parameters = {
                block.name: block.checked(given[block.name], self.n_states)
                for block in self.kind.blocks
            }
            if self.kind.pooling:
                self.step_weighting = _WEIGHTING.checked(step_weighting, self.n_states)
            vars(self).update(vars(self.slowest_first()))

    @classmethod
    def of(cls, kind: Kind, parameters: Values, step_weighting: Numbers = 1.0) -> Walk:
        """Build a walk from NumPy or JAX arrays as they are, neither checked nor reordered."""
        walk = object.__new__(cls)
        walk.kind, walk.parameters, walk.step_weighting = kind, parameters, step_weighting
        return walk

    @classmethod
    def traced(cls, kind: Kind, given: Values) -> Walk:
        """Build a walk of JAX arrays, of which only the shapes are checked."""
        if missing := [block.name for block in kind.blocks if block.name not in given]:
            raise InputError(f"the {kind.law.name} law needs {missing[0]}")
        arrays = {block.name: jnp.asarray(given[block.name]) for block in kind.blocks}
        dtype, found = jnp.result_type(*arrays.values(), 0.0), {}
        for block in kind.blocks:
            array, shape = arrays[block.name], (kind.n_states,) * len(block.axes)
            if array.shape not in ((), shape):
                raise InputError(f"{block.name} must have the shape {shape}, not {array.shape}")
            found[block.name] = jnp.broadcast_to(array.astype(dtype), shape)
        return cls.of(kind, found)

    def tree_flatten(self) -> tuple[tuple[Values, Numbers], Kind]:
        return (self.parameters, self.step_weighting), self.kind

    @classmethod
    def tree_unflatten(cls, kind: Kind, leaves: tuple[Values, Numbers]) -> Walk:
        return cls.of(kind, *leaves)

    def __getattr__(self, name: str) -> Numbers:
        if name in vars(self).get("parameters", ()):
            return self.parameters[name]
        raise AttributeError(f"Walk has no attribute {name!r}")

    @property
    def law(self) -> Law:
        return self.kind.law

    @property
    def switching(self) -> str:
        return self.kind.rule.name

    @property
    def heading(self) -> str:
        return self.kind.heading

    @property
    def n_states(self) -> int:
        return self.kind.n_states

    @property
    def cell_sd(self) -> Numbers:
        return self.parameters.get("cell_sd", 0.0)

    @property
    def values(self) -> Values:
        """The law's parameters by name: each (K,), or one number if the states share it."""
        return {p.name: self.parameters[p.name] for p in self.law.parameters}

    @property
    def by_state(self) -> Values:
        """`values`, each (K,)."""
        shape = (self.n_states,)
        return {name: namespace(v).broadcast_to(v, shape) for name, v in self.values.items()}

    def _of_rule(self, function: Callable[[Values, int], Numbers]) -> Numbers:
        p = {block.name: self.parameters[block.name] for block in self.kind.rule.parameters}
        if any(isinstance(value, Array) for value in p.values()):
            return function(p, self.n_states)
        with jax.enable_x64(), jax.core.eval_context():  # a user's rule is written in JAX
            return np.asarray(function(p, self.n_states))

    @property
    def weight(self) -> Numbers:
        """The share of time in each state."""
        return self._of_rule(self.kind.rule.weight)

    @property
    def transition(self) -> Numbers:
        """The probability per frame of going from the row's state to the column's."""
        return self._of_rule(self.kind.rule.transition)

    @property
    def hidden(self) -> Hidden:
        return Hidden(self.weight, self.transition, self.kind.polarity)

    def _changed(self, change: Callable[[Block, Numbers], Numbers]) -> Walk:
        changed = {b.name: change(b, self.parameters[b.name]) for b in self.kind.blocks}
        return Walk.of(self.kind, changed, self.step_weighting)

    def reordered(self, order: np.ndarray) -> Walk:
        """The same walk with its states in the given `order`, counted from 0."""
        walk = self._changed(lambda block, value: block.reordered(value, order))
        if np.ndim(self.step_weighting):
            walk.step_weighting = self.step_weighting[order]
        return walk

    def slowest_first(self) -> Walk:
        """The same walk of NumPy arrays with its states in order of mean step length."""
        return self.reordered(np.argsort(self.describe()["speed"], kind="stable"))

    def rescaled(self, factor: Numbers) -> Walk:
        """The same walk with every length multiplied by `factor`."""
        return self._changed(lambda block, value: value * factor if block.is_length else value)

    def with_cell_sd(self, cell_sd: float) -> Walk:
        """The same median cell, among cells that differ by this much; 0 for identical cells."""
        kind, values = (
            replace(self.kind, pooling=cell_sd > 0),
            {"cell_sd": np.array(cell_sd, float)},
        )
        return Walk.of(kind, {b.name: (self.parameters | values)[b.name] for b in kind.blocks})

    def describe(self, frame_interval: float = 1.0) -> dict[str, np.ndarray]:
        """The kernel `describe`, on the host."""
        with jax.enable_x64(), jax.core.eval_context():
            return jax.device_get(_describe(self, frame_interval))

    def summary(self, frame_interval: float = 1.0) -> pd.DataFrame:
        """The columns of `describe`, with a row for each state."""
        columns = self.describe(frame_interval)
        index = pd.RangeIndex(1, self.n_states + 1, name="state")
        return pd.DataFrame({q.name: columns[q.name] for q in self.kind.quantities}, index)

    def to_saved(self) -> Values:
        """The arguments that build this walk again."""
        saved = {block.name: self.parameters[block.name] for block in self.kind.blocks}
        if self.kind.pooling:
            saved["step_weighting"] = self.step_weighting
        return saved | {"law": self.law.name, "switching": self.switching, "heading": self.heading}

    def __repr__(self) -> str:
        def show(value: object) -> str:
            if not isinstance(value, np.ndarray | float):
                return repr(value)
            digits = "{:.6g}".format
            text = np.array2string(
                np.array(value), separator=", ", formatter={"float_kind": digits}
            )
            return " ".join(text.split())

        return f"Walk({', '.join(f'{name}={show(v)}' for name, v in self.to_saved().items())})"


def check_walk(model: object) -> Walk:
    """Refuse anything but a `Walk`."""
    if not isinstance(model, Walk):
        raise InputError(f"model must be a Walk, such as fit.model, not {type(model).__name__}")
    return model


def describe(walk: Walk, frame_interval: Numbers = 1.0) -> dict[str, Array]:
    """A kernel: each of the walk's `Kind.quantities`, of shape (K,).

    `weight` is the occupancy, `speed` the mean step length per unit of time, `persistence` the
    mean cosine of the turn between displacements, and `dwell_time` the mean length of a stay.
    """
    hidden = walk.hidden
    motion = walk.law.motion(walk.by_state, hidden)
    mean_factor = walk.step_weighting * jnp.exp(walk.cell_sd**2 / 2)
    leaving = jnp.where(jnp.eye(walk.n_states, dtype=bool), 0, hidden.transition).sum(1)
    found = walk.parameters | {
        "weight": hidden.weight,
        "speed": motion.length * mean_factor / frame_interval,
        "persistence": motion.cosine,
        "dwell_time": frame_interval / leaving,
    }
    return {q.name: jnp.broadcast_to(found[q.name], walk.n_states) for q in walk.kind.quantities}


_describe = entry_jit(describe)


def _completed(
    law: Law, rule: Switching, heading: str, given: Values, traced: bool
) -> tuple[Kind, Values]:
    """The kind of walk that the `given` values make, and those with the defaults filled in."""
    names = [block.name for block in (*law.parameters, *rule.parameters)]
    if "weight" in given and "transition" in given:
        raise InputError("give weight or transition, not both: a transition matrix sets the weight")
    if ("transition" in names) != ("transition" in given):
        raise InputError('a transition matrix goes with switching="markov", and only with it')
    takes = f"the {law.name} law takes {', '.join(p.name for p in law.parameters)}"
    if not rule.is_built_in:
        takes += f" and {rule.name} switching {', '.join(p.name for p in rule.parameters)}"
    if unknown := [name for name in given if name not in (*names, "cell_sd")]:
        raise InputError(f"{takes}, not {unknown[0]}")
    listed = [(p.name, given[p.name]) for p in law.parameters if p.name in given and p.axes]
    sizes = [jnp.asarray(v).size if traced else numbers(name, v, True).size for name, v in listed]
    kind = Kind(law, rule, max(sizes, default=1), heading, "cell_sd" in given)
    defaults: Values = {"weight": np.full(kind.n_states, 1 / kind.n_states)}
    defaults |= {p.name: p.default for p in kind.blocks if isinstance(p, Parameter)}
    given = defaults | given
    if missing := [name for name in names if given[name] is None]:
        raise InputError(f"{takes}, and {min(missing)} is missing")
    return kind, given
