"""How tracks were observed, as far as the likelihood cares: scale, resolution and lattice."""

from numbers import Real
from typing import NamedTuple

import numpy as np

from jaxmig.errors import InputError, check_positive
from jaxmig.tracks import Tracks
from jaxmig.tracks.steps import StepArrays
from jaxmig.tracks.table import check_tracks
from jaxmig.walk.mislinks import jump_length

# Steps of up to this share of a lattice's spacing round to zero, on average over their direction.
_ROUNDS_TO_ZERO = 0.47


class Observation(NamedTuple):
    """Lengths are in the tracks' unit.

    Attributes
    ----------
    scale
        The median step. Kernels see lengths divided by it.
    resolution
        Shorter steps count as zero.
    floor
        The least spread of lengths in a state; 0 if the lengths have no ties to collapse onto.
    spacing
        Of the square lattice that the positions lie on; 0 if they lie on none.
    outlier_rate
        The share of steps taken to be mislinked.
    jump
        Two steps that are longer than this and come back are mislinked for certain; 0 for none.
    """

    scale: float
    resolution: float
    floor: float
    spacing: float
    outlier_rate: float
    jump: float = 0.0

    def checked(self) -> Observation:
        """The same values as floats, if they are usable."""
        rate = self.outlier_rate
        if not isinstance(rate, Real) or not 0 <= float(rate) < 0.5:
            raise InputError(f"outlier_rate must be at least 0 and under 0.5, not {rate!r}")
        for name, value in self._asdict().items():
            if value != 0 or name in ("scale", "resolution"):
                check_positive(name, value)
        return Observation(*map(float, self))


def check_steps(tracks: object) -> Tracks:
    """Refuse anything but `Tracks` that have a step."""
    tracks = check_tracks(tracks)
    if not tracks.n_steps:
        raise InputError(
            "the tracks have no steps: no cell is seen in two consecutive frames; "
            "if the frames count in Ns, subsample by N"
        )
    return tracks


def _lattice_spacing(moving: np.ndarray, short: float) -> float:
    """The spacing of which `short` steps and their like are squares summed, or 0.

    Only lengths are used, so a lattice is found however the image was turned.
    """
    near = moving[moving < 4.05 * short]
    ratio = (near[:: 1 + len(near) // 20_000] / short) ** 2
    for sites in range(1, 101):  # the squared length of `short`, in spacings
        squares = ratio * sites
        squares = squares[(squares < max(16.5, 2 * sites)) & (np.abs(squares - sites) > 0.5)]
        whole = np.abs(squares - squares.round()) < 0.07
        # A few lengths fit some fine lattice by chance, so a finer one needs more of them.
        distinct = len(np.unique(squares[whole].round()))
        if whole.sum() >= max(20, 0.7 * len(squares)) and distinct >= min(sites, 3):
            return short / sites**0.5
    return 0.0


def observe(
    tracks: Tracks,
    resolution: float | None = None,
    outlier_rate: float = 1e-3,
    mislinks: bool = False,
) -> Observation:
    """Find the scale and lattice of `tracks`, their resolution, and if asked their `mislinks`."""
    return observe_steps(check_steps(tracks).step_arrays(), resolution, outlier_rate, mislinks)


def observe_steps(
    steps: StepArrays, resolution: float | None, outlier_rate: float, mislinks: bool
) -> Observation:
    """`observe`, given the steps."""
    length = steps.length
    if not length.any():
        raise InputError("the cells never move: every step has length zero")
    # Arithmetic on positions leaves a cell at rest with steps of rounding error.
    moving = np.sort(length[length > 1e-9 * np.quantile(length[length > 0], 0.9)])
    scale, n_zero = moving[len(moving) // 2], len(length) - len(moving)
    short = moving[np.clip(n_zero // 4, len(moving) // 100, len(moving) // 10)]
    spacing = _lattice_spacing(moving, short)
    ties = int(np.count_nonzero(np.abs(moving - short) < 0.005 * short))
    if resolution is not None:
        floor = resolution
    elif spacing or min(ties, n_zero) >= max(3, len(moving) // 50):  # the latter: unequal pixels
        floor = resolution = _ROUNDS_TO_ZERO * (spacing or short)
    else:
        # The zeros join as many of the shortest steps, so that they are not worth a state.
        floor, resolution = 0, min(0.999 * moving[min(n_zero, len(moving) // 10)], 0.2 * scale)
    jump = jump_length(steps, scale) if mislinks and outlier_rate else 0.0
    return Observation(scale, resolution, floor, spacing, outlier_rate, jump).checked()
