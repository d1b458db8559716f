"""The Tracks table."""

import copy
import html
import math
from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from jaxmig.errors import InputError, check_count, check_positive
from jaxmig.files.table import find_column
from jaxmig.tracks.drift import subtract_drift
from jaxmig.tracks.labels import pack_column, unpack_column
from jaxmig.tracks.points import coordinate_column, tidy_points
from jaxmig.tracks.steps import StepArrays, find_steps, has_heading
from jaxmig.tracks.units import normal_unit

# Intervals measured from jittery clocks differ a little between movies with one setting.
INTERVAL_TOLERANCE = 0.01


class Tracks:
    """Positions of cells over time, with their units. Methods return new objects.

    Parameters
    ----------
    table
        Columns track, frame, x, y and any others. Rows may be in any order, tracks of any length
        and with gaps, ids of any type. Use `read_tracks` for other column names and for files.
    length_unit, time_unit
        The units of x and y, and of `frame_interval`.
    frame_interval
        The time from one frame to the next.
    notes
        What was done to the data before, as text and a count.

    Attributes
    ----------
    ids
        The track ids, sorted.
    notes
        What was left out or projected, as text and a count.

    Examples
    --------
    >>> table = pd.DataFrame({"track": "a", "frame": [0, 1, 3], "x": [0, 3, 9], "y": [0, 4, 9]})
    >>> jm.Tracks(table).steps()["length"].tolist()
    [5.0]
    """

    def __init__(
        self,
        table: pd.DataFrame,
        *,
        length_unit: str = "px",
        time_unit: str = "frame",
        frame_interval: float = 1.0,
        notes: Mapping[str, int] | None = None,
    ) -> None:
        self.length_unit = normal_unit(length_unit)
        self.time_unit = normal_unit(time_unit)
        self.frame_interval = check_positive("frame_interval", frame_interval)
        self._table, self._track, self.ids, left_out = tidy_points(table)
        self.notes = {text: int(n) for text, n in (Counter(notes) + left_out).items()}
        self._steps: StepArrays | None = None

    @property
    def n_tracks(self) -> int:
        """The number of tracks."""
        return len(self.ids)

    @property
    def n_points(self) -> int:
        """The number of positions."""
        return len(self._table)

    @property
    def n_steps(self) -> int:
        """The number of links between consecutive frames."""
        return len(self.step_arrays().length)

    def to_frame(self) -> pd.DataFrame:
        """A copy of the table: track, frame, x, y and the source's other columns, sorted."""
        return self._table.copy()

    def point_arrays(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """Track (position in `ids`), frame, x and y, each of shape (n_points,). Do not modify."""
        frame, x, y = (self._table[name].to_numpy() for name in ("frame", "x", "y"))
        return self._track, frame, x, y

    def step_arrays(self) -> StepArrays:
        """The steps as read-only NumPy arrays of shape (n_steps,), computed once."""
        if self._steps is None:
            self._steps = find_steps(*self.point_arrays())
        return self._steps

    def steps(self) -> pd.DataFrame:
        """A row per link between consecutive frames, labelled by the frame it ends in.

        Returns
        -------
        DataFrame
            track, frame, length, turn (radians, positive from x towards y), and the step's
            components parallel and perpendicular to the step before. The last three are NaN with
            no heading: for first steps, after a gap and after a zero step. Zero steps have no turn.
        """
        track, frame, dx, dy, length, turn = self.step_arrays()
        before = np.where(has_heading(track, frame, length), np.roll(length, 1), np.nan)
        along_x, along_y = np.roll(dx, 1) / before, np.roll(dy, 1) / before
        columns = {
            "track": self.ids.take(track),
            "frame": frame.copy(),
            "length": length.copy(),
            "turn": turn.copy(),
            "parallel": along_x * dx + along_y * dy,
            "perpendicular": along_x * dy - along_y * dx,
        }
        return pd.DataFrame(columns, copy=False)

    def per_track(self, column: str) -> pd.Series:
        """The value of a column that is constant within each track, indexed by `ids`."""
        values = self._table[find_column(self._table, column)]
        first = np.diff(self._track, prepend=-1) != 0
        changes = (np.diff(pd.factorize(values)[0], prepend=0) != 0) & ~first
        if changes.any():
            name = self.ids[self._track[changes.argmax()]]
            raise InputError(f"{column} changes within track {name}, so it cannot label tracks")
        return values[first].set_axis(self.ids)

    def labels(self, column: str) -> pd.Series:
        """`per_track`, for a column in which every track must have a value."""
        found = self.per_track(column)
        if found.hasnans:
            raise InputError(f"track {found.index[found.isna()][0]} has no {column}")
        return found

    def select(self, /, ids: Any = None, **values: Any) -> Tracks:
        """Keep the tracks with these `ids`, and the points whose columns have these `values`.

        Each is one value or several (a list, array, set or range).

        Examples
        --------
        >>> tracks.select([3, 7])
        >>> tracks.select(condition="control", frame=range(50))
        """
        keep = np.ones(self.n_points, bool)
        for name, wanted in [*values.items(), *([] if ids is None else [("track", ids)])]:
            column = self._table[find_column(self._table, name)]
            several = pd.api.types.is_list_like(wanted) and not (
                isinstance(wanted, tuple) and wanted in self.ids
            )
            listed = list(wanted) if several else [wanted]
            absent = pd.Index(listed, tupleize_cols=False).difference(column.unique(), sort=False)
            if len(absent) and not isinstance(wanted, range):
                some = ", ".join(map(repr, column.drop_duplicates().head(8).tolist()))
                raise InputError(f"no {name} is {absent.tolist()[0]!r}; values include {some}")
            keep &= column.isin(listed).to_numpy()
        if not keep.any():
            raise InputError("no point matches the selection")
        return self._with(self._table[keep], {})

    def take(self, rows: np.ndarray) -> Tracks:
        """Keep the points at these positions in `to_frame`. The notes stay behind."""
        units: Any = {"length_unit": self.length_unit, "time_unit": self.time_unit}
        return Tracks(self._table.take(rows), **units, frame_interval=self.frame_interval)

    def filter_length(self, min_steps: int) -> Tracks:
        """Keep the tracks that have at least `min_steps` steps."""
        steps = np.bincount(self.step_arrays().track, minlength=self.n_tracks)
        keep = steps >= check_count("min_steps", min_steps, 0)
        if not keep.any():
            raise InputError(f"no track has {min_steps} steps; the longest has {steps.max()}")
        note = {f"tracks left out for having under {min_steps} steps": int((~keep).sum())}
        return self._with(self._table[keep[self._track]], note)

    def subsample(self, every: int) -> Tracks:
        """Keep one frame in `every`, from the first. Frame f becomes f // every."""
        every = check_count("every", every, 1, 2**53)
        frame = self._table["frame"]
        keep = (frame - frame.min()) % every == 0
        note = {f"points left out by keeping one frame in {every}": int((~keep).sum())}
        return self._with(self._table.assign(frame=frame // every)[keep], note, every)

    def remove_drift(self) -> Tracks:
        """Subtract each frame's median step, in each movie, where at least five cells step.

        Movies are told apart by columns such as condition, replicate and well. Any motion that
        the cells share is removed, chemotaxis included.
        """
        return self._with(*subtract_drift(self._table, self._track))

    def _with(self, table: pd.DataFrame, notes: Mapping[str, int], every: int = 1) -> Tracks:
        return Tracks(
            table,
            length_unit=self.length_unit,
            time_unit=self.time_unit,
            frame_interval=self.frame_interval * every,
            notes=Counter(self.notes) + Counter(notes),
        )

    def check_same_units(
        self, other: Tracks, names: tuple[str, str] = ("these tracks", "the others")
    ) -> None:
        """Refuse `other` if its units differ, or its frame interval does by over 1%.

        `names` are what the message calls this object and `other`.
        """
        if self.length_unit != other.length_unit:
            raise InputError(
                f"length units differ: {self.length_unit} in {names[0]}, {other.length_unit} in "
                f"{names[1]}; read them with the same length_unit or pixel_size"
            )
        if self.time_unit != other.time_unit or not math.isclose(
            self.frame_interval, other.frame_interval, rel_tol=INTERVAL_TOLERANCE
        ):
            raise InputError(
                f"frame intervals differ: {self.frame_interval:g} {self.time_unit} in {names[0]}, "
                f"{other.frame_interval:g} {other.time_unit} in {names[1]}"
            )

    def to_saved(self) -> dict[str, Any]:
        """The units, the notes and every column, for `write_saved`."""
        others = self._table.drop(columns=["frame", "x", "y"]).rename(columns=str)
        return {
            "length_unit": self.length_unit,
            "time_unit": self.time_unit,
            "frame_interval": self.frame_interval,
            "notes": dict(self.notes),
            "labels": {name: pack_column(column) for name, column in others.items()},
            **{name: self._table[name].to_numpy() for name in ("frame", "x", "y")},
        }

    @classmethod
    def from_saved(cls, content: Mapping[str, Any]) -> Tracks:
        """Undo `to_saved`."""
        table = pd.DataFrame({name: np.asarray(content[name]) for name in ("frame", "x", "y")})
        for name, packed in content["labels"].items():
            table[name] = unpack_column(packed, len(table))
        settings = ("length_unit", "time_unit", "frame_interval", "notes")
        return cls(table, **{name: content[name] for name in settings})

    def __repr__(self) -> str:
        unknown = self.time_unit == "frame" and self.frame_interval == 1
        interval = "not known" if unknown else f"{self.frame_interval:g} {self.time_unit}"
        counts = {"track": self.n_tracks, "point": self.n_points, "step": self.n_steps}
        sizes = ", ".join(f"{n:,} {noun}{'s' * (n != 1)}" for noun, n in counts.items())
        head = f"Tracks: {sizes}; lengths in {self.length_unit}, frame interval {interval}"
        return "\n".join([head, *(f"  {text}: {n:,}" for text, n in self.notes.items())])

    def _repr_html_(self) -> str:
        return f"<pre>{html.escape(repr(self))}</pre>{self._table.head().to_html(max_cols=12)}"


def calibrated(
    tracks: Tracks, scale: float, length_unit: str, frame_interval: float, time_unit: str
) -> Tracks:
    """`tracks` with positions times `scale`, and in these units, without another sort."""
    result = copy.copy(tracks)
    result.length_unit, result.time_unit = length_unit, time_unit
    result.frame_interval = check_positive("frame_interval", frame_interval)
    if scale != 1:
        scaled = tracks._table[["x", "y"]] * scale
        result._table = tracks._table.assign(**{a: coordinate_column(scaled, a) for a in "xy"})
        result._steps = None
    return result


def check_tracks(tracks: Any) -> Tracks:
    """Return `tracks`, if it is a `Tracks`."""
    if not isinstance(tracks, Tracks):
        raise InputError(f"expected Tracks, not {type(tracks).__name__}; use jaxmig.read_tracks")
    return tracks
