"""The device plan: every shape, width, precision and compiler option that suits the hardware."""

import math
from dataclasses import dataclass

import jax
import numpy as np


@dataclass(frozen=True)
class Plan:
    """How work is laid out on one kind of device. No choice here changes an optimum.

    Attributes
    ----------
    side_by_side
        Whether independent items run as one ``vmap`` batch, or a few at a time from threads.
    longest_lane, fewest_slots
        The most slots in a lane, and the size up to which all data share one shape.
    block_lanes, most_unblocked_slots
        Larger data than the second are taken in blocks of so many lanes, which fit in the cache.
    block_points, most_unblocked_points
        The same for the points of a quadrature density.
    own_logarithm
        Whether float64 logarithms come from a series, because XLA's are not vectorised.
    call_elements
        About how many array elements make one call long enough to hide its dispatch.
    sweep_chunks
        How many times a CPU's chunk of a sweep is taken at once.
    annealing_excerpt, annealing_dtype
        Annealing always sees lanes of this shape, so it is compiled once for all data.
    refining_excerpt
        Starts are refined on lanes of this shape when the data are over three times as large.
    """

    side_by_side: bool
    longest_lane: float
    most_unblocked_slots: float
    most_unblocked_points: float
    own_logarithm: bool
    sweep_chunks: int
    fewest_slots: int = 576
    block_lanes: int = 256
    block_points: int = 96
    call_elements: int = 2**22
    annealing_excerpt: tuple[int, int] = (36, 64)
    annealing_dtype: type = np.float32
    refining_excerpt: tuple[int, int] = (144, 128)

    def lane_shape(self, n_slots: int) -> tuple[int, int]:
        """(slot, lane) for a stream of at least `n_slots`: both scans are near its square root."""
        size = bucket(max(n_slots, self.fewest_slots))
        n_lanes = 2 ** math.ceil(math.log2(size) / 2 + 0.2)
        while size // n_lanes > self.longest_lane:
            n_lanes *= 2
        return size // n_lanes, n_lanes

    def items_per_call(self, item_size: int) -> int:
        """How many items of about `item_size` elements a CPU should take in one call."""
        return max(1, min(256, self.call_elements // item_size))


CPU = Plan(
    side_by_side=False,
    longest_lane=104,
    most_unblocked_slots=80_000,  # up to here, blocks do not repay computing each density twice
    most_unblocked_points=768,
    own_logarithm=True,
    sweep_chunks=1,
)
ACCELERATOR = Plan(
    side_by_side=True,
    longest_lane=math.inf,
    most_unblocked_slots=math.inf,
    most_unblocked_points=math.inf,
    own_logarithm=False,
    sweep_chunks=16,
)

COMPILER_OPTIONS: dict[str, str | int] = {"xla_cpu_prefer_vector_width": 512}
"""XLA leaves 512-bit registers unused unless asked. Other hardware ignores this."""


def on_cpu() -> bool:
    """Whether this thread's computations go to a CPU."""
    device = jax.config.values["jax_default_device"]
    return (getattr(device, "platform", device) or jax.default_backend()) == "cpu"


def plan() -> Plan:
    """The plan for this thread's device."""
    return CPU if on_cpu() else ACCELERATOR


def bucket(n: int) -> int:
    """Round a size up to 9 or 13 times a power of two, so that similar sizes share a program.

    The limits fall between the round numbers that the sizes of experiments cluster on.
    """
    return min(base << max(0, (max(n, 1) - 1) // base).bit_length() for base in (9, 13))


def track_slots(n_tracks: int) -> int:
    """The length of arrays over tracks, so that data of similar size share a program."""
    return bucket(max(n_tracks, 32))
