"""Cut tracks that divide or merge into pieces that follow one cell each."""

from collections import Counter

import numpy as np
import pandas as pd

from jaxmig.errors import InputError


def split_at_branches(
    points: pd.DataFrame, spots: pd.Series, links: pd.DataFrame, notes: Counter[str], source: str
) -> pd.DataFrame:
    """Relabel `points` so that each track is an unbranched chain of `links`.

    `spots` holds each point's id and `links` two columns of such ids. Track 7 with one division
    becomes 7_1, 7_2 and 7_3. The result gains ``parent``, and ``lineage`` with the old ids.
    """
    known = np.flatnonzero(spots.notna())
    index = pd.Index(spots.iloc[known])
    if not index.is_unique:
        raise InputError(f"{source}: spot id {index[index.duplicated()][0]} occurs twice")
    ends = np.stack([np.append(known, -1)[index.get_indexer(links[end])] for end in links], axis=1)
    found = (ends >= 0).all(axis=1)
    if 2 * found.sum() < len(ends):
        raise InputError(f"{source}: most links name spots that it lacks; are they of this movie?")
    notes["links left out because a spot is missing"] += int((~found).sum())
    frame, n = points["frame"].to_numpy(), len(points)
    ends = ends[found]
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
