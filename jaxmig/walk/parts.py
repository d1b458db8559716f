"""What step laws and switching rules share: a name, parameters, and no state of their own."""

from abc import ABC
from typing import ClassVar, Self

from jaxmig.errors import InputError, check_choice
from jaxmig.walk.parameters import Block

# Arguments and attributes of `Walk`, and columns of its summary.
_TAKEN = {"switching", "heading", "law", "values", "kind", "hidden", "parameters", "cell_sd"}
_TAKEN |= {"speed", "persistence", "dwell_time"}


class Part(ABC):
    """A subclass with a `name` is known by it. Kernels are compiled for its class."""

    name: ClassVar[str]
    parameters: ClassVar[tuple[Block, ...]]
    _known: ClassVar[dict[str, type]]
    _option: ClassVar[str]
    _noun: ClassVar[str]
    _taken: ClassVar[frozenset[str]] = frozenset()

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            cls._known[cls.name] = cls

    def __eq__(self, other: object) -> bool:
        return type(self) is type(other)

    def __hash__(self) -> int:
        return hash(type(self))

    def __repr__(self) -> str:
        return repr(self.name)

    @property
    def is_built_in(self) -> bool:
        """Whether jaxmig defines it."""
        return type(self).__module__.startswith("jaxmig.")

    @classmethod
    def find(cls, given: object) -> Self:
        """The part that `given` names, or is. A user's is known once its class is defined."""
        kind = type(given) if isinstance(given, cls) else given
        if not (isinstance(kind, type) and issubclass(kind, cls)):
            check_choice(cls._option, given, cls._known)
            return cls.find(cls._known[str(given)])
        if not isinstance(vars(kind).get("name"), str):
            raise InputError(
                f"the {cls._noun} {kind.__name__} needs a name of its own, to be saved by"
            )
        called, taken = f"the {cls._noun} {kind.name!r}", _TAKEN | cls._taken
        declared = getattr(kind, "parameters", None)
        listed = declared if isinstance(declared, tuple | list) else ()
        names = {p.name for p in listed if isinstance(p, Block)} - taken
        if not listed or len(names) < len(listed):
            raise InputError(
                f"{called} needs parameters: a tuple of Parameter with distinct "
                f"names, none of them {', '.join(sorted(taken))}"
            )
        try:
            found = given if isinstance(given, cls) else kind()
        except TypeError as error:
            raise InputError(f"{called} is incomplete: {error}") from None
        if vars(found):
            raise InputError(
                f"{called} is compiled and saved by its class, so it cannot keep "
                f"{', '.join(vars(found))} on an instance; make a subclass for each value"
            )
        return found
