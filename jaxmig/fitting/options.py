"""The one record of how a likelihood fit is made."""

from dataclasses import dataclass, field, fields, replace
from typing import Any, Literal, TypedDict

from jaxmig.errors import (
    InputError,
    check_choice,
    check_count,
    check_options,
    check_seed,
)
from jaxmig.walk.laws import Gamma, Gaussian, Law
from jaxmig.walk.model import HEADINGS, Kind
from jaxmig.walk.observation import Observation
from jaxmig.walk.switching import Switching

type Choice = bool | Literal["auto"]

MOST_STATES = 10
STARTS_PER_STATE = 16
STEPS_PER_STATE = 10


class Keywords(TypedDict, total=False):
    """The options of `fit` that other calls pass on to it."""

    heading: str
    law: str | Law
    pooling: Choice
    mislinks: Choice
    resolution: float | None
    outlier_rate: float
    chains: int | None


@dataclass(frozen=True, kw_only=True)
class Options:
    """The arguments of `fit`, checked. A fit's own have no "auto" left.

    Attributes
    ----------
    chosen
        The names of the options that were "auto", and that the data settled.
    """

    n_states: int = 2
    switching: str = "markov"
    seed: int = 0
    heading: str = "displacement"
    law: str = "auto"
    pooling: Choice = "auto"
    mislinks: Choice = "auto"
    resolution: float | None = None
    outlier_rate: float = 1e-3
    chains: int | None = None
    chosen: tuple[str, ...] = ()
    # A worker that receives these learns a user's classes with them.
    _parts: tuple[Law | Switching, ...] = field(default=(), repr=False, compare=False)

    @classmethod
    def of(cls, **given: Any) -> Options:
        """Check the keywords of a public call."""
        check_options(given, OPTIONS)
        options, rule = cls(**given), Switching.find(given.get("switching", cls.switching))
        check_choice("heading", options.heading, HEADINGS)
        for name in "pooling", "mislinks":
            if not isinstance(value := getattr(options, name), bool) and str(value) != "auto":
                raise InputError(f'{name} must be True, False or "auto", not {value!r}')
        resolution, chains = options.resolution, options.chains
        Observation(
            1, 1 if resolution is None else resolution, 0, 0, options.outlier_rate
        ).checked()
        laws = [] if str(options.law) == "auto" else [Law.find(options.law)]
        # Only the paper's own model leaves out-and-back jumps to its states.
        is_papers = laws == [Gaussian()] and options.pooling is False
        return replace(
            options,
            n_states=check_count("n_states", options.n_states, 1, MOST_STATES),
            switching=rule.name,
            seed=check_seed(options.seed),
            law=laws[0].name if laws else "auto",
            mislinks=not is_papers if options.mislinks == "auto" else options.mislinks,
            chains=None if chains is None else check_count("chains", chains, 1, 10_000),
            _parts=(rule, *laws),
        )

    @property
    def n_chains(self) -> int:
        return self.chains or STARTS_PER_STATE * self.n_states

    @property
    def is_settled(self) -> bool:
        return "auto" not in (self.law, self.pooling)

    @property
    def kinds(self) -> list[Kind]:
        """The kind of walk, or those that "auto" chooses among. They pool only if told to."""
        if self.law != "auto":
            laws = [Law.find(self.law)]
        else:  # a polarity needs backward steps
            laws = [Gaussian()] if self.heading == "polarity" else [Gaussian(), Gamma()]
        rule = Switching.find(self.switching)
        return [Kind(law, rule, self.n_states, self.heading, self.pooling is True) for law in laws]

    def settled(self, kind: Kind) -> Options:
        """The options that give this `kind` of walk."""
        found: dict[str, Any] = {"law": kind.law.name, "pooling": kind.pooling}
        chosen = [name for name in found if getattr(self, name) == "auto"]
        others: dict[str, Any] = {"switching": kind.rule.name, "heading": kind.heading}
        return replace(
            self, **found, **others, n_states=kind.n_states, chosen=(*self.chosen, *chosen)
        )

    def keywords(self) -> dict[str, Any]:
        """As plain values, by the names of `fit`'s arguments."""
        return {name: getattr(self, name) for name in OPTIONS}


OPTIONS = tuple(each.name for each in fields(Options) if each.name not in ("chosen", "_parts"))


def check_states(n_states: object, n_usable: int) -> int:
    """Refuse more states than `n_usable` steps with a length and a turn can carry."""
    n = check_count("n_states", n_states, 1, MOST_STATES)
    if n_usable < STEPS_PER_STATE * n:
        raise InputError(
            f"too few steps for {n} state{'s' * (n > 1)}: only {n_usable} with both "
            f"a length and a turn, and each state needs {STEPS_PER_STATE}; "
            "add tracks or fit fewer states"
        )
    return n
