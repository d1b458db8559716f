"""Carry on when some of several files hold no tracks, as the export of an empty well does."""

import argparse
import re
from collections.abc import Callable, Sequence
from pathlib import Path

import jaxmig as jm
from jaxmig.cli.reading import tracks_from
from jaxmig.errors import InputError

NO_TRACKS = "the file holds no tracks"
# Any other refusal means that a file's tracks could not be read, and must stop the run.
_EMPTY = re.compile(
    r" is empty$| has no rows of data$| has no tracks, |^no track has \d+ steps"
    r"| has no tracked points$|: no usable points: [^;]* have no position$"
)


def _is_empty(args: argparse.Namespace, file: str) -> bool:
    try:
        tracks = tracks_from(args, file)
    except InputError as error:
        return bool(_EMPTY.search(str(error)))
    # Where no cell is seen twice, a file cannot tell its frame interval, and so matches no other.
    return tracks.n_points == tracks.n_tracks


def skipping_empty[T](
    args: argparse.Namespace, files: Sequence[str], read: Callable[[Sequence[str]], T]
) -> tuple[T, list[str]]:
    """`read` those of the `files` that hold tracks. Returns its result and the other files."""
    try:
        return read(files), []
    except InputError:
        if len(files) < 2:
            raise
        empty = [file for file in files if _is_empty(args, file)]
        if len(empty) in (0, len(files)):
            raise
    return read([file for file in files if file not in empty]), empty


def left_out(empty: Sequence[str]) -> str:
    """Name the `empty` files, without their folders, since reports are shared."""
    names = ", ".join(Path(file).name for file in empty)
    return f"files left out because they hold no tracks ({names})"


def read_files(args: argparse.Namespace) -> tuple[jm.Tracks, list[str]]:
    """The tracks of FILE..., and the empty files, which the tracks' notes name too."""
    one = len(args.files) == 1
    tracks, empty = skipping_empty(
        args, args.files, lambda files: tracks_from(args, files[0] if one else list(files))
    )
    if empty:
        tracks.notes[left_out(empty)] = len(empty)
    return tracks, empty
