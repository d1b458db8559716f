"""Keep the tracks of different movies apart."""

from typing import Any

import numpy as np
import pandas as pd

from jaxmig.files.table import flat_columns
from jaxmig.tracks.names import matching

# A cell cannot be in two of these, so an id that is belongs to two cells.
EXPERIMENTS = (
    "condition treatment replicate experiment plate well wellid movie video fov site scene cid "
    "metadatawell metadatasite groupnumber donor patient mouse animal"
)
# These may also describe a frame or a state. They count only where ids clash without them.
MAYBE_EXPERIMENTS = "file filename position pos field series sample dataset group cluster"
_PLATE_COLUMNS = 48  # of a plate with 1536 wells


def label_columns(table: pd.DataFrame) -> list[Any]:
    """The columns whose names say that they label a movie or a group."""
    return matching(flat_columns(table), f"{EXPERIMENTS} {MAYBE_EXPERIMENTS}")


def naming_columns(table: pd.DataFrame) -> list[Any]:
    """The columns that may name a movie. In the others, 0.5 and 0.50 are one dose."""
    named = label_columns(table)
    return [name for name in named if not matching([name], "condition treatment position pos")]


def movie_columns(table: pd.DataFrame) -> list[Any]:
    """The columns that tell which movie a track is from."""
    named = label_columns(table)
    found = [name for name in named if not varies(table["track"], table[name])]
    if table["track"].dtype.kind in "iuf":
        return found
    firsts = table[flat_columns(table)].drop_duplicates("track")
    ids = [f"/{name}" for name in firsts["track"]]
    return found + [  # and those that `prefix_ids` has put before the ids
        name
        for name in firsts.columns.difference(found, sort=False)
        if all(map(str.__contains__, ids, "/" + joined(firsts[[name]]) + "/", strict=True))
    ]


def varies(track: pd.Series, column: pd.Series) -> bool:
    """Whether any track id goes with several values of `column`."""
    ids, values = pd.factorize(track)[0], pd.factorize(column)[0]
    known = (ids >= 0) & (values >= 0)
    if not known.all():
        ids, values = ids[known], values[known]
    any_value = np.zeros(ids.max(initial=0) + 1, values.dtype)
    any_value[ids] = values
    return bool((any_value[ids] != values).any())


def plate_columns(table: pd.DataFrame) -> list[Any]:
    """Row and Column, if they name the wells of a plate and are not an image's coordinates."""
    found = matching(flat_columns(table), "row col column")
    if len(found) != 2:
        return []
    wells = table[found].dropna().drop_duplicates()
    numbers = wells.select_dtypes("number").to_numpy(float)
    on_plate = np.isin(numbers, np.arange(_PLATE_COLUMNS + 1)).all()
    return found if on_plate and 2 * len(wells) <= len(table) else []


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
