"""Switching rules: the state that a cell starts in, and how it goes from one to the next."""

from abc import abstractmethod
from typing import ClassVar

from jaxmig.walk.arrays import Numbers, Values, namespace
from jaxmig.walk.parameters import Transitions, Weights
from jaxmig.walk.parts import Part


def stationary(transition: Numbers) -> Numbers:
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


class Switching(Part):
    """A rule for a Markov chain of states.

    A subclass is known by its `name` wherever a ``switching=`` is taken. It declares its
    `parameters`, and `transition` is a pure JAX function of `p`, a dict of them. The rule must
    treat all states alike, since a fit puts them in order of speed.
    """

    persists: ClassVar[bool] = True
    """Whether a state depends on the one before it."""
    switches: ClassVar[bool] = True
    """Whether a cell can leave its state."""

    _known: ClassVar[dict[str, type]] = {}
    _option, _noun = "switching", "switching rule"

    @abstractmethod
    def transition(self, p: Values, n_states: int) -> Numbers:
        """The probability per frame of going from the row's state to the column's: (K, K)."""

    def weight(self, p: Values, n_states: int) -> Numbers:
        """The law (K,) of a track's first state, and of every later one."""
        return stationary(self.transition(p, n_states))


class Markov(Switching):
    """Any transition matrix."""

    name = "markov"
    parameters = (Transitions(),)

    def transition(self, p: Values, n_states: int) -> Numbers:
        return p["transition"]


class Independent(Switching):
    """The state is drawn afresh at every frame."""

    name = "independent"
    parameters = (Weights(),)
    persists = False

    def transition(self, p: Values, n_states: int) -> Numbers:
        return namespace(p["weight"]).tile(p["weight"][None], (n_states, 1))

    def weight(self, p: Values, n_states: int) -> Numbers:
        return p["weight"]


class Never(Switching):
    """Each cell keeps the state that it starts in."""

    name = "never"
    parameters = (Weights(),)
    switches = False

    def transition(self, p: Values, n_states: int) -> Numbers:
        return namespace(p["weight"]).eye(n_states, dtype=p["weight"].dtype)

    def weight(self, p: Values, n_states: int) -> Numbers:
        return p["weight"]


RULES = Markov(), Independent(), Never()
