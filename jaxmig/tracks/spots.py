"""The one path from any table of spots to Tracks."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxmig.errors import InputError
from jaxmig.files.table import flat_columns, list_columns, text_column, with_distinct_labels
from jaxmig.tracks import ids, lineage, restarts, timing
from jaxmig.tracks.experiments import (
    label_columns,
    naming_columns,
    prefix_ids,
    whole_as_int,
)
from jaxmig.tracks.formats import find_format
from jaxmig.tracks.linking import joins_cells, linking_column
from jaxmig.tracks.names import column_unit, matching, name_key
from jaxmig.tracks.placeholders import lost_points, without_flagged
from jaxmig.tracks.plausibility import Motion
from jaxmig.tracks.points import AMBIGUOUS, REQUIRED, coordinate_column, frame_column
from jaxmig.tracks.roles import find_roles, is_vague, unsettled
from jaxmig.tracks.table import Tracks, calibrated
from jaxmig.tracks.units import (
    CANONICAL,
    SECONDS,
    Calibration,
    in_seconds,
    length_scale,
    time_scale,
)
from jaxmig.tracks.wide import as_long


@dataclass
class Spots:
    """What a source holds, before its columns are understood."""

    name: str
    table: pd.DataFrame
    links: pd.DataFrame | None = None  # two columns of spot ids
    calibration: Calibration = field(default_factory=Calibration)
    notes: Counter[str] = field(default_factory=Counter)
    roles: dict[str, Any] = field(default_factory=dict)  # the columns that the format itself names


class Reading(NamedTuple):
    """Tracks, and what their source says about units, whatever the user gave."""

    tracks: Tracks
    stated: Calibration


def spots_to_tracks(spots: Spots, columns: Mapping[str, Any], user: Calibration) -> Reading:
    """Find the columns, ids, frames, units and lineages of `spots`, and check the result."""
    reader = _Reader(spots, columns, user)
    reader.find_ids()
    reader.keep_movies_apart()
    reader.find_frames()
    return Reading(reader.checked(reader.to_tracks()), reader.stated)


class _Reader:
    """The stages of `spots_to_tracks`. Each revises `points`, whose rows are those of `table`."""

    def __init__(self, spots: Spots, columns: Mapping[str, Any], user: Calibration) -> None:
        table, self.name = spots.table, spots.name
        if not table.columns.is_unique:
            twice = table.columns[table.columns.duplicated()][0]
            raise InputError(f"{self.name} has two columns called {twice}")
        table = as_long(table, columns)
        if table.empty:
            raise InputError(f"{self.name} has no tracked points")
        self.columns, self.user, self.notes = columns, user, Counter(spots.notes)
        self.format = find_format(table.columns)
        self.roles = roles = find_roles(table, spots.roles | dict(columns), self.name)
        chosen = columns.get("frame") is not None and "time" not in columns
        if chosen and "frame" not in name_key(roles["frame"]):
            roles["time"] = roles.pop(
                "frame"
            )  # the user's choice may count frames or tell the time
        self.table = table = with_distinct_labels(table, [*roles["within"], *naming_columns(table)])
        if "point" in roles and "frame" not in roles and table[roles["time"]].nunique() <= 1:
            roles["frame"] = roles["point"]  # MTrackJ on a movie that has no times
            self.notes["points with no times, whose point numbers were taken as frames"] = len(
                table
            )
        needed = user.time_unit is not None and user.frame_interval is None
        self.times = timing.read_times(table, roles, self.name, needed)
        clock = None if "frame" in roles else self.times
        core = {
            "frame": frame_column(table, roles["frame"]) if clock is None else clock.values,
            "x": coordinate_column(table, roles["x"]),
            "y": coordinate_column(table, roles["y"]),
        }
        self.points = pd.DataFrame(core, copy=False)
        self.ends = self._links(spots.links)
        self.movies: list[Any] = []  # the columns in each of whose values ids start again
        self.stated = spots.calibration._replace(
            length_unit=spots.calibration.length_unit or _length_unit(table, roles, self.name)
        )
        if "time" in columns and columns["time"] is None:
            self.stated = Calibration(self.stated.length_unit)

    def _links(self, links: pd.DataFrame | None) -> np.ndarray | None:
        if links is None:
            frame = self.points["frame"].to_numpy()
            return lineage.parent_rows(self.table, self.roles, frame, self.notes)
        if "spot" not in self.roles:
            raise InputError(f"{self.name} has no column of spot ids for the edges to refer to")
        return lineage.linked_rows(self.table[self.roles["spot"]], links, self.notes, self.name)

    def find_ids(self) -> None:
        """Add the track ids and the source's other columns."""
        roles = self.roles
        if self.ends is not None and self._guessed_ids():
            del roles["track"]
        if "track" in roles:
            track = ids.track_ids(self.table, roles["track"])
        elif self.ends is not None:
            track = lineage.lineage_ids(self.ends, len(self.table))
            roles.pop("parent", None)  # it names spots
        else:
            track = self._ids_from_order()
        others, self.renamed = _other_columns(self.table, roles, track)
        points = pd.concat([track.rename("track"), self.points, others], axis=1)
        given = [self.renamed.get(label, label) for label in roles["within"]]
        labels = list(dict.fromkeys([*label_columns(others), *given]))
        points = ids.filled_down(points, labels, self.notes)
        self.points, self.movies = ids.in_one_case(points, labels, self.notes), given

    def _guessed_ids(self) -> bool:
        return "track" not in self.columns and is_vague(self.roles.get("track"))

    def _ids_from_order(self) -> pd.Series:
        if (label := linking_column(self.table, self.roles, self.points)) is not None:
            raise unsettled(self.table, self.name, "no column for track", {"track": label})
        frame = self.points["frame"].to_numpy()
        track = None if "spot" in self.roles else ids.restarting_frames(frame)
        if track is None:
            spots = f" ({self.roles['spot']} numbers single spots)" if "spot" in self.roles else ""
            raise InputError(
                f"{self.name}: no track column{spots}, so it seems that nothing was tracked; link "
                f"the spots with a tracker. Its columns are {list_columns(self.table)}"
            )
        text = "tracks told apart by where the frames start again, as no column names them"
        self.notes[text] = track.nunique()
        return track

    def keep_movies_apart(self) -> None:
        """Put the movie before each id, if ids start again."""
        points, given = self.points, self.movies
        self.movies = restarts.restarting_columns(points, points.iloc[:, 4:], given)
        points = prefix_ids(points, points[self.movies]) if self.movies else points
        if self.ends is not None:
            movie = restarts.unlinked_movies(points, self.ends)
            points = points if movie is None else self._with_movies(points, movie)
        elif (clash := restarts.has_clashes(points)) or restarts.ids_recur(points["track"]):
            lineages = self.format.lineages
            if clash and not lineages and "track" in self.roles:
                parts = [*self.roles["within"], self.roles["track"]]
                restarts.check_unnamed_movies(points, self.name, parts)
            if (movie := restarts.pasted_movies(points, lineages)) is not None:
                points = self._with_movies(points, movie)
            elif clash and not lineages:
                restarts.check_one_start(points, self.name)
        if self.movies:
            text = f"tracks whose ids restart in each {' and '.join(map(str, self.movies))}"
            self.notes[f"{text}, kept apart"] = points["track"].nunique()
        if "parent" in points:  # ilastik names it in a track's first row only
            points["parent"] = points["parent"].groupby(points["track"]).transform("first")
        self.points = points

    def _with_movies(self, points: pd.DataFrame, movie: np.ndarray) -> pd.DataFrame:
        name = "movie"
        while name in points:
            name = f"pasted_{name}"
        self.movies = [name, *self.movies]
        points = points.assign(**{name: movie})
        return prefix_ids(points, points[[name]])

    def find_frames(self) -> None:
        """Settle the frames and their interval, if there are times."""
        times, points = self.times, self.points
        if times is None:
            return
        interval: float | None
        if "frame" in self.roles:
            frame, interval = timing.frames_beside_times(points, times, self.notes)
            if not np.array_equal(frame, points["frame"], equal_nan=True):
                points["source_frame"] = whole_as_int(points["frame"])
                text = "points whose frames skip ahead after a pause (source_frame has the file's)"
                self.notes[text] = int((frame > points["frame"]).sum())
        else:
            unit_given = self.user.time_unit is not None
            frame, interval = timing.frames_from_times(points, times, self.notes, unit_given)
        points["frame"] = frame
        if self.stated.frame_interval is None and interval is not None:
            self.stated = self.stated._replace(frame_interval=interval, time_unit=times.unit)

    def to_tracks(self) -> Tracks:
        """The measured points, cut at divisions, in their final units but for the pixel size."""
        points, notes, roles = self.points, self.notes, self.roles
        if self.ends is not None:
            points = lineage.split_at_branches(points, self.ends, notes, self.name)
        if "z" in roles and self.table[roles["z"]].nunique() > 1:
            notes["points projected from 3D onto xy"] = len(points)
        with self._named_errors():
            return Tracks(without_flagged(points, notes))

    def checked(self, tracks: Tracks) -> Tracks:
        """`tracks` without lost points and seams, in their units. No tracks at all are refused."""
        self.notes += Counter(tracks.notes)
        if (lost := lost_points(tracks)).any():
            text = "points left out because a position such as (0, 0) stands for a lost cell"
            self.notes[text] = int(lost.sum())
            tracks = tracks.take(np.flatnonzero(~lost))
        motion = Motion(tracks)
        self._refuse_no_tracks(tracks, motion)
        if self.ends is None and len(seams := motion.seams()):
            table = tracks.to_frame()
            movie = np.searchsorted(seams, table["frame"], side="right") + 1
            tracks = Tracks(self._with_movies(table, movie))
            motion = Motion(tracks)
            text = "tracks kept apart where all cells jump at once, as another movie starts"
            self.notes[text] = tracks.n_tracks
        self.notes.update(motion.oddities())
        with self._named_errors():
            return self._calibrated(tracks)

    def _refuse_no_tracks(self, tracks: Tracks, motion: Motion) -> None:
        roles = self.roles
        if motion.is_still():
            raise InputError(
                f"{self.name}: no cell ever moves, so {roles['x']} and {roles['y']} cannot be the "
                f"positions of cells. Its columns are {list_columns(self.table)}"
            )
        disputed = self.notes[AMBIGUOUS] > 0.2 * len(self.table) and not self.format.lineages
        if (
            disputed
            and "track" not in self.columns
            and (label := linking_column(self.table, self.roles, self.points))
        ):
            problem = f"each {roles.get('track', 'track')} is in several places in one frame"
            raise unsettled(self.table, self.name, problem, {"track": label})
        if not joins_cells(tracks, motion, self._guessed_ids(), bool(self.movies)):
            return
        by = roles.get("track", "the order of its rows")
        problem = f"the steps that {by} makes jump across the field, from one cell to another"
        if (label := linking_column(self.table, self.roles, self.points)) is not None:
            raise unsettled(self.table, self.name, problem, {"track": label})
        raise InputError(
            f"{self.name}: {problem}. It seems that nothing was tracked, and that labels restart "
            "in each frame; link the spots with a tracker"
        )

    def _calibrated(self, tracks: Tracks) -> Tracks:
        unit_row = any(self.table.attrs.get("units", {}).values())
        unsure = self.format.calibrated and not unit_row
        scale, length_unit = length_scale(self.stated, self.user, unsure)
        interval, time_unit = time_scale(self.stated, self.user)
        seconds = in_seconds(self.stated)
        used = in_seconds(Calibration(time_unit=time_unit, frame_interval=interval))
        if seconds and used and not math.isclose(seconds, used, rel_tol=0.05):
            stated = f"{self.stated.frame_interval:g} {self.stated.time_unit}"
            text = (
                f"points whose frame interval, {stated} in the file, is replaced by the given one"
            )
            self.notes[text] = tracks.n_points
        tracks = calibrated(tracks, scale, length_unit, interval, time_unit)
        tracks.notes = {text: int(count) for text, count in (+self.notes).items()}
        return tracks

    @contextmanager
    def _named_errors(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            raise InputError(f"{self.name}: {error}") from None


def _other_columns(
    table: pd.DataFrame, roles: dict[str, Any], track: pd.Series
) -> tuple[pd.DataFrame, dict[Any, str]]:
    """The columns to carry along, with standard names for those that jaxmig knows."""
    known = {roles[role]: role for role in ("parent", "condition", "replicate") if role in roles}
    taken = {*REQUIRED, "parent", *known.values()}
    renamed = {label: f"source_{label}" for label in table.columns if label in taken} | known
    used = [roles[role] for role in REQUIRED if role in roles and roles[role] != roles.get("point")]
    others = table.drop(columns=used).rename(columns=renamed).reset_index(drop=True)
    others.attrs = {}
    if "parent" in others:
        # Trackers mark "no parent" with the track's own id, or with one that no track has.
        parent = whole_as_int(others["parent"]).astype(object)
        if (
            track.dtype.kind == "O"
            and others["parent"].dtype.kind in "if"
            and "labels" in table.attrs
        ):
            parent = text_column(table, roles["parent"]).reset_index(drop=True).astype(object)
        own = parent.astype(str) == track.astype(str)
        unknown = parent.isin([0, -1, "0", "-1"]) & ~parent.isin(track)
        others["parent"] = parent.where(~own & ~unknown)
    return others, renamed


def _length_unit(table: pd.DataFrame, roles: dict[str, Any], source: str) -> str | None:
    units = {column_unit(table, roles["x"]), column_unit(table, roles["y"])}
    for label in matching(flat_columns(table), "unit units"):
        units |= {CANONICAL.get(str(unit).casefold()) for unit in table[label].unique()}
    lengths = sorted(unit for unit in units if unit and unit not in SECONDS and unit != "frame")
    if len(lengths) > 1:
        raise InputError(f"{source} mixes positions in {' and '.join(lengths)}")
    return lengths[0] if lengths else None
