"""Keep the tracks of different movies apart."""

from typing import Any

import numpy as np
import pandas as pd

from jaxmig.errors import InputError
from jaxmig.tracks.formats import matching

# A cell cannot be in two of these, so an id that is belongs to two cells.
_EXPERIMENTS = (
    "condition treatment replicate experiment plate well wellid movie video fov site scene cid "
    "metadatawell metadatasite"
)
# These may also describe a frame or a state. They count only where ids clash without them.
_MAYBE_EXPERIMENTS = "file filename position pos field series sample dataset group cluster"


def naming_columns(table: pd.DataFrame) -> list[Any]:
    """The columns that may name a movie. In the others, 0.5 and 0.50 are one dose."""
    named = matching(table.columns, f"{_EXPERIMENTS} {_MAYBE_EXPERIMENTS}")
    return [name for name in named if not matching([name], "condition treatment position pos")]


def movie_columns(table: pd.DataFrame) -> list[Any]:
    """The columns that tell which movie a track is from."""
    named = matching(table.columns, f"{_EXPERIMENTS} {_MAYBE_EXPERIMENTS}")
    found = [name for name in named if not _varies(table["track"], table[name])]
    if table["track"].dtype.kind in "iuf":
        return found
    firsts = table.drop_duplicates("track")
    ids = [f"/{name}" for name in firsts["track"]]
    return found + [  # and those that `prefix_ids` has put before the ids
        name
        for name in firsts.columns.difference(found, sort=False)
        if all(map(str.__contains__, ids, "/" + joined(firsts[[name]]) + "/", strict=True))
    ]


def _varies(track: pd.Series, column: pd.Series) -> bool:
    pairs = pd.DataFrame({"track": track, "value": column}).dropna().drop_duplicates()
    return not pairs["track"].is_unique


def restarting_columns(
    points: pd.DataFrame, others: pd.DataFrame, lineages: bool, source: str, track: Any
) -> list[Any]:
    """The columns of `others` in each of whose values the track ids of `points` start again.

    With `lineages`, several spots of a track in one frame are daughters and need no explanation.
    `source` and `track`, the label of the id column, are for the error message.
    """
    if others.columns.empty:
        return []
    named = matching(others.columns, _EXPERIMENTS)
    found = [name for name in named if _varies(points["track"], others[name])]
    moment = points[["track", "frame"]]
    if not moment.duplicated().any():
        return found
    counted = ~points.duplicated() & points.notna().all(axis=1)

    def clashes(names: list[Any]) -> int:
        return int(pd.concat([moment, others[names]], axis=1)[counted].duplicated().sum())

    for name in matching(others.columns, _MAYBE_EXPERIMENTS):
        if clashes([*found, name]) < clashes(found):
            found.append(name)
    if not lineages and clashes(found) > 0.1 * len(points):
        for name in others.select_dtypes(exclude="float"):
            pieces = pd.concat([points["track"], others[name]], axis=1).astype(str)
            if 2 * len(pieces.drop_duplicates()) <= len(points) and not clashes([*found, name]):
                raise InputError(
                    f"{source}: track ids repeat for each {name}. If those are different cells, "
                    f'give columns={{"track": ["{name}", "{track}"]}} '
                    f"or --columns track={name},track={track}"
                )
    return found


def whole_as_int(labels: pd.Series) -> pd.Series:
    """Labels such as 3.0, from a column with empty cells or from NumPy, as integers."""
    if labels.dtype.kind != "f":
        return labels
    values = labels.to_numpy(float, na_value=np.nan)
    if (np.abs(values) >= 2**53).any() or (values - np.rint(values) != 0)[labels.notna()].any():
        return labels
    return labels.astype("Int64" if labels.hasnans else "int64")


def joined(parts: pd.DataFrame) -> pd.Series:
    """Each row's cells as one label, such as ``A1/3``."""
    codes = parts.groupby(list(parts), dropna=False, sort=False).ngroup().to_numpy()
    distinct = parts.iloc[np.unique(codes, return_index=True)[1]]
    cells = zip(*(whole_as_int(distinct[name]) for name in distinct), strict=True)
    # Doubling a slash inside a name keeps ("a/b", "c") apart from ("a", "b/c").
    labels = ["/".join(str(cell).replace("/", "//") for cell in row) for row in cells]
    return pd.Series(pd.Index(labels).take(codes), parts.index)


def prefix_ids(table: pd.DataFrame, parts: pd.DataFrame) -> pd.DataFrame:
    """Put `parts` before every track id and parent."""
    parts = parts.set_axis(range(parts.shape[1]), axis=1)
    names = [name for name in ("track", "parent") if name in table]
    return table.assign(
        **{name: joined(parts.assign(id=table[name])).where(table[name].notna()) for name in names}
    )
