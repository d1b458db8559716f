"""What ``--by`` needs: a name for every group, and each group's status and warnings."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import jaxmig as jm
from jaxmig.cli.empty import NO_TRACKS

if TYPE_CHECKING:
    import pandas as pd

_BLANK = "(blank)"


def name_blanks(tracks: jm.Tracks, by: Sequence[str]) -> jm.Tracks:
    """Label the points that have no value in the columns `by`, so that they form a group."""
    from jaxmig.files.table import find_column

    table = tracks.to_frame()
    blank = [name for name in (find_column(table, name) for name in by) if table[name].hasnans]
    if not blank:
        return tracks
    for name in blank:
        # Whole numbers were read as floats because of the blanks.
        table[name] = table[name].convert_dtypes().astype(object).fillna(_BLANK)
    return jm.Tracks(
        table,
        length_unit=tracks.length_unit,
        time_unit=tracks.time_unit,
        frame_interval=tracks.frame_interval,
        notes=tracks.notes,
    )


def _labels(groups: "pd.DataFrame") -> "pd.DataFrame":
    return groups.iloc[:, : list(groups).index("status")]


def with_empty_files(
    groups: "pd.DataFrame", files: Sequence[str], empty: Sequence[str]
) -> "pd.DataFrame":
    """`GroupFits.groups` with a row for each `empty` file, if the groups are the `files`."""
    import pandas as pd

    label, *others = _labels(groups)
    if not empty or others or not groups[label].isin([Path(file).stem for file in files]).all():
        return groups
    rows = {label: [Path(file).stem for file in empty], "status": NO_TRACKS}
    return pd.concat([groups, pd.DataFrame(rows).assign(n_tracks=0, n_steps=0)], ignore_index=True)


def warning_lines(groups: "pd.DataFrame") -> list[str]:
    """The warnings in `GroupFits.groups`, each once, after the groups that it holds for."""
    names: dict[str, list[str]] = {}
    labels = _labels(groups).itertuples(index=False)
    for label, text in zip(labels, groups["warnings"], strict=True):
        if text:
            names.setdefault(text, []).append("/".join(map(str, label)))
    return [f"{', '.join(each)}: {text}" for text, each in names.items()]
