"""Track ids and labels, as trackers write them and as people type them."""

from collections import Counter
from typing import Any

import numpy as np
import pandas as pd

from jaxmig.files.table import exact_labels
from jaxmig.tracks.experiments import whole_as_int

# What trackers give a spot that is in no track. TrackMate's ø may have passed a wrong encoding.
_NO_TRACK = {"-1", "-1.0", "−1", "ø", "ã¸", "?", "none", "null", "nan", ""}


def track_ids(table: pd.DataFrame, label: Any) -> pd.Series:
    """The ids in a column, missing for a spot that is in no track."""
    ids = whole_as_int(exact_labels(table, label)).reset_index(drop=True)
    if ids.dtype.kind in "if":
        # Among other negative ids, -1 is one more.
        if len(known := ids.dropna()) and known.min() == -1:
            ids = ids.astype("Int64" if ids.dtype.kind == "i" else float).mask(ids == -1)
        return ids
    codes, names = pd.factorize(ids)
    if isinstance(names, pd.CategoricalIndex):
        names = names.astype(names.categories.dtype)
    texts = pd.Series(names).astype(str).str.strip()
    marks = texts.str.lower().isin(_NO_TRACK).to_numpy()
    whole = marks.any() and texts[~marks].str.fullmatch(r"0|[1-9][0-9]{0,17}").all()
    if whole and texts.is_unique:
        numbers = texts.mask(marks).astype("Int64").array
        return pd.Series(numbers.take(codes, allow_fill=True))
    if marks.any():
        codes = np.where(np.append(marks, True)[codes], -1, codes)
    # As a category, text is compared once and not at every stage of reading.
    return pd.Series(pd.Categorical.from_codes(codes, names))


def filled_down(points: pd.DataFrame, labels: list[Any], notes: Counter[str]) -> pd.DataFrame:
    """`points` with ids, and `labels`, that only a cell's first row holds in its other rows too."""
    blank = [name for name in ("track", *labels) if points[name].hasnans]
    if not blank:
        return points
    points = points.copy(deep=False)
    rises = np.diff(points["frame"].ffill(), prepend=np.inf) > 0
    typed = points["track"].notna().to_numpy()
    located = (points["x"].notna() & points["frame"].notna()).to_numpy()
    codes = pd.factorize(points["track"])[0]
    # Spots that are in no track have no id either, but they do not follow one another in time.
    if "track" in blank and not typed[1:][codes[1:] == codes[:-1]].any():
        below = ~typed & located
        follows = rises | ~np.roll(located, 1)
        heads = typed[: located.argmax() + 1].any() and 2 * below.sum() >= typed.sum()
        if heads and follows[below].mean() > 0.95:
            points["track"] = whole_as_int(points["track"].ffill())
            notes["points given the id in their track's first row"] = int(below.sum())
    codes = pd.factorize(points["track"])[0]
    begins = (np.diff(codes, prepend=-2) != 0) | ~rises
    for name in blank[blank[0] == "track" :]:
        typed = points[name].notna().to_numpy()
        if typed[0] and begins[typed].all() and 2 * begins.sum() <= len(points):
            points[name] = whole_as_int(points[name].ffill())
    return points


def in_one_case(points: pd.DataFrame, labels: list[Any], notes: Counter[str]) -> pd.DataFrame:
    """`points` with an id or label that was typed once in another case spelt as elsewhere."""
    points = points.copy(deep=False)
    for name in ("track", *labels):
        if points[name].dtype.kind != "O":
            continue
        if _folded(pd.Series(points[name].unique()).dropna()).is_unique:
            continue
        counts = points[name].value_counts()
        spellings = pd.Series([each for each, n in counts.items() if n and isinstance(each, str)])
        usual = spellings.groupby(_folded(spellings)).transform("first")
        for rare, common in zip(
            spellings[spellings != usual], usual[spellings != usual], strict=True
        ):
            rows = points[name].isin([rare])
            if _is_slip(points, name, rows, points[name].isin([common]), labels):
                points[name] = points[name].mask(rows, common)
                notes[f"points whose {name} {rare!r} was read as {common!r}"] = int(rows.sum())
            elif name != "track":
                notes[f"points whose {name} {rare!r} is kept apart from {common!r}"] = int(
                    rows.sum()
                )
    return points


def _folded(labels: pd.Series) -> pd.Series:
    return labels.astype(str).str.lower().str.replace(" ", "")


def _is_slip(
    points: pd.DataFrame, name: Any, rare: pd.Series, common: pd.Series, labels: list[Any]
) -> bool:
    """Whether two spellings are one name. Genotypes such as Aa and aa are not."""
    moment = points[[each for each in ("track", "frame", *labels) if each != name]]
    if rare.sum() >= common.sum() or len(moment[rare].merge(moment[common].drop_duplicates())):
        return False
    if name == "track":
        return bool(rare.sum() == 1)
    tracks = points["track"][rare]
    return tracks.nunique() == 1 or bool(tracks.isin(points["track"][common]).all())


def restarting_frames(frame: np.ndarray) -> pd.Series | None:
    """Ids from 1 for a table that lists cell after cell, or None if its rows are not in runs."""
    begins = ~(np.diff(pd.Series(frame).ffill(), prepend=np.inf) > 0) & ~np.isnan(frame)
    return pd.Series(np.cumsum(begins)) if 3 * begins.sum() <= len(frame) else None
