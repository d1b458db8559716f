"""Links between spots, and the tracks of one cell each that they make."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from jaxmig.errors import InputError
from jaxmig.files.table import numeric_column
from jaxmig.tracks.experiments import label_columns
from jaxmig.tracks.names import ending_in, matching, name_words

_MISSING_SPOT = "links left out because a spot is missing"
_MOST_DAUGHTERS = 4


def linked_rows(
    spots: pd.Series, links: pd.DataFrame, notes: Counter[str], source: str
) -> np.ndarray:
    """`links`, two columns of ids among `spots`, as row positions of shape (links, 2)."""
    known = np.flatnonzero(spots.notna())
    index = pd.Index(spots.iloc[known])
    if not index.is_unique:
        raise InputError(f"{source}: spot id {index[index.duplicated()][0]} occurs twice")
    ends = np.stack([np.append(known, -1)[index.get_indexer(links[end])] for end in links], axis=1)
    found = (ends >= 0).all(axis=1)
    if 2 * found.sum() < len(ends):
        raise InputError(f"{source}: most links name spots that it lacks; are they of this movie?")
    notes[_MISSING_SPOT] += int((~found).sum())
    return ends[found]


def parent_rows(
    table: pd.DataFrame, roles: dict[str, Any], frame: np.ndarray, notes: Counter[str]
) -> np.ndarray | None:
    """The links, as `linked_rows` gives them, if the table names each spot's previous spot."""
    if found := ending_in(table.columns, "trackobjectsparentobjectnumber"):
        return _cellprofiler_rows(table, found, roles["x"], frame, notes)
    found = matching(table.columns, "parentid parentspotid parentnodeid previousid previd")
    found = found or ([] if "track" in roles else matching(table.columns, "parent"))
    if not found or "spot" not in roles or not table[roles["spot"]].is_unique:
        return None
    earlier = pd.Index(table[roles["spot"]]).get_indexer(table[found[0]])
    later = np.flatnonzero(earlier >= 0)
    children = np.bincount(earlier[later], minlength=1)
    if 3 * np.count_nonzero(children) <= len(table):
        return None  # the column names tracks
    later = later[children[earlier[later]] <= _MOST_DAUGHTERS]  # else that id means "none"
    return np.stack([earlier[later], later], axis=1)


def _cellprofiler_rows(
    table: pd.DataFrame, parents: list[Any], x: Any, frame: np.ndarray, notes: Counter[str]
) -> np.ndarray | None:
    """An object is known by its number and its image's. Without a parent, both are 0."""

    def numbers(labels: list[Any]) -> np.ndarray | None:
        # One table may hold nuclei and cells, whose columns start with those words.
        own = [label for label in labels if name_words(label)[0] == name_words(x)[0]] or labels
        return numeric_column(table, own[0]) if own and table[own[0]].notna().any() else None

    plain = [label for label in table.columns if "parent" not in name_words(label)]
    number, parent = numbers(ending_in(plain, "objectnumber")), numbers(parents)
    if number is None or parent is None:
        return None
    image = numbers(ending_in(plain, "imagenumber"))
    parent_image = numbers(ending_in(table.columns, "trackobjectsparentimagenumber"))
    if image is None or parent_image is None:
        image = frame if image is None else image
        parent_image = image - 1
    # Images may be counted anew in each labelled movie, or in each of several pasted tables.
    labelled = [table[label] for label in label_columns(table)]
    pasted = np.cumsum(np.diff(image, prepend=image[0]) < 0)
    for movie in [], labelled, [pasted]:
        objects = pd.MultiIndex.from_arrays([*movie, image, number])
        if objects.is_unique:
            break
    else:
        return None
    earlier = objects.get_indexer(pd.MultiIndex.from_arrays([*movie, parent_image, parent]))
    notes[_MISSING_SPOT] += int(((earlier < 0) & (parent > 0)).sum())
    later = np.flatnonzero((earlier >= 0) & (parent > 0))
    return np.stack([earlier[later], later], axis=1)


def lineage_ids(ends: np.ndarray, n_rows: int) -> pd.Series:
    """A number from 1 for each set of rows that links connect. A row without a link has none."""
    from scipy.sparse import coo_array, csgraph

    graph = coo_array((np.ones(len(ends), bool), tuple(ends.T)), shape=(n_rows, n_rows))
    family = pd.Series(csgraph.connected_components(graph, directed=False)[1])
    codes = pd.Series(pd.factorize(family.where(family.duplicated(keep=False)))[0] + 1)
    return codes.astype("Int64").mask(codes == 0)


def split_at_branches(
    points: pd.DataFrame, ends: np.ndarray, notes: Counter[str], source: str
) -> pd.DataFrame:
    """Relabel `points` so that each track is an unbranched chain of links.

    `ends` holds each link's two rows. Track 7 with one division becomes 7_1, 7_2 and 7_3. The
    result gains ``parent``, and ``lineage`` with the old ids.
    """
    frame, n = points["frame"].to_numpy(), len(points)
    ends = np.where((frame[ends[:, 0]] > frame[ends[:, 1]])[:, None], ends[:, ::-1], ends)
    ends = ends[frame[ends[:, 0]] < frame[ends[:, 1]]]
    earlier, later = np.divmod(np.unique(ends[:, 0] * n + ends[:, 1]), n)

    track = pd.factorize(points["track"])[0]
    if 2 * (track[earlier] != track[later]).sum() > len(earlier):
        raise InputError(f"{source}: most links join different tracks; are they of this movie?")
    divides, merges = np.bincount(earlier)[earlier] > 1, np.bincount(later)[later] > 1
    plain = ~divides & ~merges & (track[earlier] == track[later])
    notes["links at divisions or merges, where new tracks start"] += int((~plain).sum())
    head = np.arange(n)
    head[later[plain]] = earlier[plain]
    while not np.array_equal(head, head[head]):  # pointer doubling: log(length) passes
        head = head[head]

    pieces = points.assign(code=track).iloc[np.unique(head)].sort_values(["frame", "x", "y"])
    by_track = pieces.groupby("code")
    several = (by_track["frame"].transform("size") > 1) & (pieces["code"] >= 0)
    names = pieces["track"]
    if several.any():
        suffix = ("_" + (by_track.cumcount() + 1).astype(str)).where(several, "")
        names = (names.astype(str) + suffix).where(names.notna())
        points = points.assign(lineage=points["track"])
    names = names.astype(object)
    relabelled = points.assign(track=names.loc[head].to_numpy())
    born = ~plain & ~merges
    if born.any():
        mothers = pd.Series(names.loc[head[earlier[born]]].to_numpy(), later[born], dtype=object)
        relabelled["parent"] = mothers.reindex(head).to_numpy()
    return relabelled
