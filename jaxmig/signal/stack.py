"""The frames of an array or a TIFF file, one plane at a time."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxmig.errors import InputError, check_count
from jaxmig.signal.tiff import open_tiff

_MOST_COLOURS = 4
# tifffile calls colour samples S, and an axis that the file does not name Q or I.
_FROM_TIFF = str.maketrans("SQI", "C??")


@dataclass(frozen=True)
class StackAxes:
    """What the user says of a stack's axes, and the channel and z plane to use (from 0).

    With `planes`, the stack is a mask: its planes are frames, whatever the file calls them.
    """

    axes: str | None = None
    channel: int | None = None
    z: int | None = None
    planes: bool = False


def _declared_axes(array: Any, name: str, layout: StackAxes) -> str:
    """Return the axes that the file names, or that the shape leaves no doubt about."""
    shape = array.shape
    in_file = getattr(array, "axes", None)
    if not isinstance(in_file, str):
        colour_last = len(shape) > 2 and shape[-1] <= _MOST_COLOURS
        in_file = "?" * len(shape) if colour_last else "?" * (len(shape) - 2) + "YX"
    axes = in_file.translate(_FROM_TIFF)
    if layout.planes:
        if sum(size > 1 for size in shape) > 3 or not axes.endswith("YX"):
            raise InputError(f"{name} must be one plane or one for each frame, not shape {shape}")
        axes = "?" * (len(shape) - 2) + "YX"
    long = "".join(axis for axis, size in zip(axes, shape, strict=True) if size > 1)
    if long == "?YX" and layout.channel is None and layout.z is None:
        return "".join(
            "T" if axis == "?" and size > 1 else axis
            for axis, size in zip(axes, shape, strict=True)
        )
    if set(long) - set("TCZYX") or len(set(long)) < len(long):
        raise InputError(
            f"{name} has shape {shape} and does not say which axis is time, channel or z; "
            "give axes, one letter for each, such as TCYX or YXC"
        )
    return axes


def _given_axes(array: Any, name: str, given: str) -> str:
    axes = str(given).upper()
    distinct = len(set(axes)) == len(axes) == len(array.shape)
    if not (distinct and set("YX") <= set(axes) <= set("TCZYX")):
        raise InputError(
            f"axes must have one letter of T, C, Z, Y and X for each axis of {name}, "
            f"whose shape is {array.shape}, not {given!r}"
        )
    return axes


class Stack:
    """A sequence of planes, each of shape (rows, columns)."""

    def __init__(self, array: Any, name: str, layout: StackAxes) -> None:
        if len(array.shape) < 2 or 0 in array.shape or np.dtype(array.dtype).kind not in "buif":
            raise InputError(
                f"{name} must be a TIFF file or numbers of shape (frames, rows, columns), "
                f"not {array.dtype} of shape {array.shape}"
            )
        self._array = array
        self._axes = (
            _declared_axes(array, name, layout)
            if layout.axes is None
            else _given_axes(array, name, layout.axes)
        )
        self._sizes = {a: n for a, n in zip(self._axes, array.shape, strict=True) if n > 1}
        self.plane_shape = (self._sizes.get("Y", 1), self._sizes.get("X", 1))
        if min(self.plane_shape) <= _MOST_COLOURS:
            raise InputError(f"{name} has frames of only {self.plane_shape} pixels; check its axes")
        self._chosen = {
            "C": self._choose("C", "channel", "channels", layout.channel, name),
            "Z": self._choose("Z", "z", "z planes", layout.z, name),
        }

    def _choose(self, axis: str, option: str, plural: str, choice: int | None, name: str) -> int:
        size = self._sizes.get(axis, 1)
        if choice is None and size > 1:
            as_time = f", or, if they are frames, give axes {self._axes.replace(axis, 'T')}"
            raise InputError(
                f"{name} has {size} {plural}; give {option} (0 to {size - 1})"
                + ("" if "T" in self._axes else as_time)
            )
        return 0 if choice is None else check_count(option, choice, 0, size - 1)

    def __len__(self) -> int:
        return self._sizes.get("T", 1)

    def plane(self, position: int) -> np.ndarray:
        """Read the frame at `position`, counted from 0."""
        where: dict[str, Any] = self._chosen | {"Y": slice(None), "X": slice(None)}
        where["T"] = position if len(self) > 1 else 0
        index = tuple(
            where[axis] if size > 1 else 0
            for axis, size in zip(self._axes, self._array.shape, strict=True)
        )
        plane = np.ma.filled(self._array[index], 0)
        return plane if self._axes.index("Y") < self._axes.index("X") else plane.T


@contextmanager
def open_stack(source: Any, name: str, layout: StackAxes) -> Iterator[Stack]:
    """Open a path, or wrap an array without loading it. `name` stands for an array in messages."""
    if isinstance(source, str | os.PathLike):
        with open_tiff(source) as array:
            yield Stack(array, str(source), layout)
        return
    if not hasattr(source, "dtype"):
        try:
            source = np.asarray(source)
        except ValueError:
            raise InputError(f"the frames of {name} differ in shape") from None
    yield Stack(source, name, layout)
