"""Count and measure the foci of a biosensor in each frame of a stack."""

from collections.abc import Hashable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from jaxmig.errors import InputError, check_count, check_positive
from jaxmig.progress import progress_bar
from jaxmig.signal.extra import import_extra
from jaxmig.signal.segment import FOCUS_COLUMNS, Criteria, segment
from jaxmig.signal.stack import Stack, StackAxes, open_stack


@dataclass(frozen=True, repr=False, eq=False)
class FociFrame:
    """One frame and what was found in it. Each array has the shape (rows, columns).

    Attributes
    ----------
    frame
        The frame's number.
    image
        The frame as it was read.
    cell
        True inside the cell's edge. All false in a frame with no cell.
    labels
        The `focus` number of each pixel, as in `Foci.table`, and 0 elsewhere.
    """

    frame: int
    image: np.ndarray
    cell: np.ndarray
    labels: np.ndarray

    def __repr__(self) -> str:
        if not self.cell.any():
            return f"Frame {self.frame}: no cell"
        return f"Frame {self.frame}: a cell of {self.cell.sum():,} px; foci: {self.labels.max()}"


@dataclass(frozen=True)
class _Movie:
    """Images and their mask, which can be opened again to look at one frame."""

    images: Any
    mask: Any
    layout: StackAxes

    @contextmanager
    def open(self) -> Iterator[tuple[Stack, Stack | None]]:
        with ExitStack() as opened:
            images = opened.enter_context(open_stack(self.images, "images", self.layout))
            masks = None
            if self.mask is not None:
                masks = opened.enter_context(open_stack(self.mask, "mask", StackAxes(planes=True)))
                if masks.plane_shape != images.plane_shape or len(masks) not in (1, len(images)):
                    raise InputError(
                        f"the mask has {len(masks)} frame(s) of {masks.plane_shape} pixels, "
                        f"but the images have {len(images)} of {images.plane_shape}"
                    )
            yield images, masks


def _mask_at(masks: Stack | None, position: int) -> np.ndarray | None:
    if masks is None:
        return None
    plane = masks.plane(position)
    inside = plane > 0
    values = plane[inside]
    if values.size and values.min() != values.max():
        raise InputError(
            f"the mask holds several values ({values.min()} to {values.max()}); "
            "give one cell's mask, with zero outside it, such as labels == 3"
        )
    return inside


@dataclass(frozen=True, repr=False, eq=False)
class Foci:
    """The foci of one cell, from `find_foci`.

    Attributes
    ----------
    counts
        A row per frame: `frame`, `foci`, `cell_area` (px) and `cell_mean` (the image's unit).
        The last three are missing in a frame with no cell.
    table
        A row per focus: `frame`, `focus` (from 1 in each frame), `area` (px), its centre `x` and
        `y` (column and row, from 0), its mean `intensity`, the `ratio` of that to the cell's mean,
        and `edge_distance` (px; 1 where it touches the edge).
    """

    counts: pd.DataFrame
    table: pd.DataFrame
    _movie: _Movie
    _criteria: Criteria
    _frames: range

    def frame(self, frame: int | None = None) -> FociFrame:
        """Read one frame again (by default the first), with its cell mask and focus labels."""
        first, last = self._frames[0], self._frames[-1]
        frame = first if frame is None else check_count("frame", frame, first, last)
        with self._movie.open() as (images, masks):
            image = images.plane(frame - first)
            found = segment(image, _mask_at(masks, frame - first), self._criteria)
        cell, labels = np.zeros(image.shape, bool), np.zeros(image.shape, np.int32)
        if found is not None:
            cell[found.box], labels[found.box] = found.cell, found.labels
        return FociFrame(frame, image, cell, labels)

    def __repr__(self) -> str:
        foci = self.counts["foci"].dropna()
        frames = self._frames
        span = f"frame {frames[0]}" if len(frames) == 1 else f"frames {frames[0]} to {frames[-1]}"
        if foci.empty:
            return f"No cell was found in {span}, so no foci were counted."
        text = f"{len(self.table):,} {'focus' if len(self.table) == 1 else 'foci'} in {span}"
        if len(frames) > 1:
            text += f": {foci.mean():.2f} a frame, from {foci.min():.0f} to {foci.max():.0f}"
        if len(foci) < len(frames):
            text += f". No cell, and so no count, in {len(frames) - len(foci):,} of them"
        return text + "."


def find_foci(
    images: Any,
    *,
    mask: Any = None,
    min_ratio: float = 1.6,
    min_area: int = 100,
    max_edge_distance: float = 5.0,
    axes: str | None = None,
    channel: int | None = None,
    z: int | None = None,
    track: Hashable = None,
    first_frame: int = 0,
    progress: bool = True,
) -> Foci:
    """Find bright regions at the edge of a cell, in each frame of a biosensor stack.

    The thresholds default to those of Allen et al. (2020). Frames are read one at a time.

    Parameters
    ----------
    images
        A TIFF file, or an array of shape (frames, rows, columns) or (rows, columns), of integers
        or floats. Zero and NaN are background. The cell is the largest object in each frame.
    mask
        A TIFF file or array that is non-zero on the cell: one plane, or one for each frame.
    min_ratio
        A focus is at least this many times as bright as the cell's mean, after a 5 × 5 blur.
    min_area
        A focus has more pixels than this.
    max_edge_distance
        A focus has a point within this many pixels of the cell's edge.
    axes
        A letter for each axis, such as ``"TCYX"``, where the file names none or the wrong ones.
    channel, z
        The channel and the z plane to use, counted from 0, where there are several.
    track
        The cell's id in your tracks. It becomes a `track` column, for `state_association`.
    first_frame
        The number that your tracks give to the first image.
    progress
        Whether a long run shows a progress bar.

    Returns
    -------
    Foci
        Counts per frame, a table of each focus, and the masks of any frame.

    Examples
    --------
    >>> foci = jm.find_foci("cell_3.tif", track=3)
    >>> foci.table[["frame", "area", "edge_distance"]]
    >>> foci.frame(10).labels
    """
    criteria = Criteria(
        check_positive("min_ratio", min_ratio),
        check_count("min_area", min_area, 0),
        check_positive("max_edge_distance", max_edge_distance),
    )
    if min_ratio <= 1:
        raise InputError(f"min_ratio must be above 1 (1.6 is 60% over the mean), not {min_ratio}")
    first_frame = check_count("first_frame", first_frame, 0, 2**53)
    import_extra("skimage")  # Now, not at whichever frame first needs a threshold.

    movie = _Movie(images, mask, StackAxes(axes, channel, z))
    with movie.open() as (stack, masks), progress_bar(len(stack), "foci", progress, "frame") as bar:
        frames = range(first_frame, first_frame + len(stack))
        per_frame = np.full((len(stack), 3), np.nan)
        per_focus = [np.empty((0, len(FOCUS_COLUMNS)))]
        for position in range(len(stack)):
            found = segment(stack.plane(position), _mask_at(masks, position), criteria)
            if found is not None:
                per_frame[position] = len(found.foci), found.cell.sum(), found.cell_mean
                per_focus.append(found.foci)
            bar.update()

    counts = pd.DataFrame(per_frame, columns=["foci", "cell_area", "cell_mean"])
    counts = counts.astype({"foci": "Int64", "cell_area": "Int64"})
    counts.insert(0, "frame", frames)
    table = pd.DataFrame(np.concatenate(per_focus), columns=FOCUS_COLUMNS).astype({"area": int})
    table.insert(0, "frame", np.repeat(frames, counts["foci"].fillna(0).to_numpy(int)))
    table.insert(1, "focus", table.groupby("frame").cumcount() + 1)
    if track is not None:
        for rows in (counts, table):
            rows.insert(0, "track", [track] * len(rows))
    return Foci(counts, table, movie, criteria, frames)


def count_foci(images: Any, **options: Any) -> pd.DataFrame:
    """Count the foci in each frame of a biosensor stack.

    Parameters
    ----------
    images, **options
        As for `find_foci`, which also measures each focus.

    Returns
    -------
    pandas.DataFrame
        A row per frame: `frame`, `foci`, `cell_area` (px) and `cell_mean`, after `track` if one
        was given. A frame with no cell has a missing count.

    Examples
    --------
    >>> counts = jm.count_foci("cell_3.tif", track=3, first_frame=1)
    >>> jm.state_association(fit.predict(), value="foci", signal=counts)
    """
    return find_foci(images, **options).counts
