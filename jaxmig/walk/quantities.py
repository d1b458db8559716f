"""What is reported of a walk. Each quantity has a unit, and a scale on which it is near normal."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from jaxmig.walk.arrays import Numbers, namespace
from jaxmig.walk.parameters import Parameter


class Quantity(NamedTuple):
    """Intervals are made on the scale `to_scale`, so that they stay in the quantity's range.

    Attributes
    ----------
    unit
        In which ``{length}`` and ``{time}`` stand for those of the tracks.
    to_scale, from_scale
        For lengths in median steps and times in frames.
    parameter
        The block whose value it is, if any. Its scale is then the coordinate of the search.
    counts_events
        Whether its scale is the log-odds of an event, which data can show only so rarely.
    """

    name: str
    unit: str
    to_scale: Callable[[Numbers], Numbers]
    from_scale: Callable[[np.ndarray], np.ndarray]
    parameter: Parameter | None = None
    counts_events: bool = False

    @property
    def shared(self) -> bool:
        """Whether all states have one value."""
        return self.parameter is not None and self.parameter.shared

    def factor(self, length: Numbers, time: Numbers) -> Numbers:
        """Its unit, where lengths and times have these."""
        above, _, below = self.unit.partition("/")
        sizes = {"{length}": length, "{time}": time}
        return sizes.get(above, 1.0) / sizes.get(below, 1.0)


def _log_odds(share: Numbers) -> Numbers:
    return namespace(share).log(share / (1 - share))


def _log_odds_of_staying(frames: Numbers) -> Numbers:
    xp = namespace(frames)
    return xp.log(xp.maximum(frames - 1, 1e-14))


WEIGHT = Quantity("weight", "", _log_odds, lambda x: 1 / (1 + np.exp(-x)), counts_events=True)
SPEED = Quantity("speed", "{length}/{time}", lambda x: namespace(x).log(x), np.exp)
PERSISTENCE = Quantity("persistence", "", lambda x: namespace(x).atanh(x), np.tanh)
DWELL_TIME = Quantity(
    "dwell_time", "{time}", _log_odds_of_staying, lambda x: 1 + np.exp(x), counts_events=True
)


def quantities(parameters: Sequence[Parameter]) -> list[Quantity]:
    """Those of a walk with these `parameters`."""
    own = [Quantity(p.name, p.unit, p.to_coordinate, p.from_coordinate, p) for p in parameters]
    return [WEIGHT, *own, SPEED, PERSISTENCE, DWELL_TIME]
