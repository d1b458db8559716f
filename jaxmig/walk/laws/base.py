"""What the likelihood, the simulator and the checks ask of any step law."""

from abc import abstractmethod
from typing import ClassVar, NamedTuple

from jax import Array

from jaxmig.walk.arrays import Numbers, Values, namespace
from jaxmig.walk.parameters import Parameter
from jaxmig.walk.parts import Part


class History(NamedTuple):
    """Displacements for a law with memory. Each array has the shape of the steps."""

    vectors: tuple[tuple[Numbers, ...], ...]  # by lag from 0, then by axis
    is_first: Numbers  # whether no earlier step is known


class Steps(NamedTuple):
    """Steps as a law sees them: each (slot, 1, lane), against parameters (1, state, 1)."""

    length: Array
    angle: Array  # |turn|
    cosine: Array
    turned: Array  # whether the step has a turn
    history: History
    resolution: Array  # (1, 1, track) if there is a `track`
    track: Array | None  # (slot, lane)

    def by_slot(self, array: Array) -> Array:
        """Spread an `array` (1, any, track), such as a function of `resolution`, over the slots."""
        return array if self.track is None else array[0][:, self.track].swapaxes(0, 1)


class Motion(NamedTuple):
    """Means for each state."""

    length: Array
    cosine: Array  # of the turn between displacements


class Hidden(NamedTuple):
    """What a law's means depend on besides its own parameters."""

    weight: Array  # (state,)
    transition: Array
    polarity: bool


class TurnForecast(NamedTuple):
    log_density: Array  # (slot, state, sign, lane), of the step's length
    below: Array  # (slot, state, sign before, sign, lane), the CDF of its turn given that


class Law(Part):
    """The law of one step, given parameters `p` that may differ by step.

    All laws are densities of (length, turn), or of the length alone for a step with no heading,
    so their likelihoods can be compared. `polarity` says that turns are measured from a direction
    that survives a backward step; it is true only for a `signed` law.
    """

    parameters: ClassVar[tuple[Parameter, ...]]
    signed: ClassVar[bool] = False
    """Whether a step can be backward."""
    memory: ClassVar[int] = 0
    """How many earlier displacements it needs. With any, it draws directions and not turns."""
    motion_size: ClassVar[int] = 256
    """About how many array elements `motion` needs for each state."""

    _known: ClassVar[dict[str, type]] = {}
    _option, _noun, _taken = "law", "step law", frozenset({"weight", "transition"})

    @abstractmethod
    def log_densities(self, p: Values, steps: Steps) -> list[Array]:
        """For each sign, the log of the part of a step's density that may underflow."""

    @abstractmethod
    def moving(self, p: Values, steps: Steps, densities: list[Array], polarity: bool) -> Array:
        """The whole density (slot, state, sign before, sign, lane), given that part."""

    @abstractmethod
    def resting(self, p: Values, steps: Steps) -> Array:
        """The probability of a step under the resolution."""

    @abstractmethod
    def within(self, p: Values, steps: Steps, limit: Array) -> Array:
        """The probability of a length of at most `limit`, given the steps before."""

    @abstractmethod
    def turn_forecast(self, p: Values, steps: Steps, turn: Array, polarity: bool) -> TurnForecast:
        """Where each signed `turn` falls, given the step's length and the steps before."""

    @abstractmethod
    def motion(self, p: Values, hidden: Hidden) -> Motion:
        """The means in each state, for parameters (state,). They are smooth in those."""

    @abstractmethod
    def component_cdfs(self, p: Values, x: Array, hidden: Hidden) -> Array:
        """P(Δx∥ ≤ x) and P(Δy⊥ ≤ x), to the accuracy of a figure: (2, state, point)."""

    @abstractmethod
    def draw(self, key: Array, p: Values, start: Array, polarity: bool) -> tuple[Array, Array]:
        """Lengths and angles of tracks laid end to end, for parameters and `start` flags (n,)."""

    def check_normalised(self, p: Values) -> None:
        """Refuse densities that lack a constant factor, by which they would beat other laws."""

    def fingerprint(self) -> list[object]:
        """What tells this law from an edited one of the same name."""
        return [repr(self.parameters)]

    def log_size(self, p: Values) -> Numbers:
        """The log of a length (state,) that grows in step with all of a state's lengths."""
        squares = [p[each.name] ** 2 for each in self.parameters if each.is_length and each.axes]
        return namespace(squares[0]).log(sum(squares)) / 2
