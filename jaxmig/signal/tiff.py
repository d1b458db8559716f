"""A TIFF file as an array whose pages are read only when they are indexed."""

import logging
import math
import re
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from jaxmig.errors import InputError
from jaxmig.files.saved import StrPath
from jaxmig.signal.extra import import_extra

_LOST_PAGES = re.compile("invalid page offset|corrupted|are missing|failed to read")


@contextmanager
def _reading(path: StrPath) -> Iterator[None]:
    """Turn tifffile's errors, and the losses that it only logs, into an `InputError`."""
    losses: list[str] = []

    def keep(record: logging.LogRecord) -> bool:
        if _LOST_PAGES.search(record.getMessage()):
            losses.append("it is damaged or cut short")
        return not losses and not silenced

    logger = logging.getLogger("tifffile")
    level, silenced = logger.level, not logger.isEnabledFor(logging.WARNING)
    if silenced:
        logger.setLevel(logging.WARNING)
    logger.addFilter(keep)
    try:
        yield
    except InputError:
        raise
    except Exception as error:  # Each codec raises its own type.
        losses.append(getattr(error, "strerror", None) or str(error))
    finally:
        logger.removeFilter(keep)
        if silenced:
            logger.setLevel(level)
    if losses:
        raise InputError(f"cannot read {path} as a TIFF image: {losses[0]}")


class TiffArray:
    """The image in an open TIFF file, with its `shape`, `dtype` and the `axes` that it declares."""

    def __init__(self, file: Any, path: StrPath) -> None:
        self._file, self._path = file, path
        if not file.series:
            raise InputError(f"{path} holds no image")
        first, *others = file.series
        self.shape, self.axes, self.dtype = first.shape, first.axes, first.dtype
        self._pages, self._offset = first, first.dataoffset
        self._page_size = first.keyframe.size
        if others:
            # A program that appends frame after frame leaves one series for each.
            if file.is_ome or any(s.shape != first.shape or s.ndim != 2 for s in others):
                raise InputError(
                    f"{path} holds {len(file.series)} separate images or positions; "
                    "save the one to count as a stack of its own"
                )
            self.shape, self.axes = (len(file.series), *first.shape), "IYX"
            self._pages, self._offset = [series[0] for series in file.series], None
        # The leading axes run over pages, and the others within a page.
        self._leading = next(
            n for n in range(len(self.shape) + 1) if math.prod(self.shape[n:]) <= self._page_size
        )

    def _page(self, number: int) -> np.ndarray:
        if self._offset is None:
            return self._pages[number].asarray()
        # ImageJ lists only the first page of a stack over 4 GB; the others follow it in the file.
        self._file.filehandle.seek(self._offset + number * self._page_size * self.dtype.itemsize)
        return self._file.filehandle.read_array(
            self._file.byteorder + self.dtype.char, self._page_size
        )

    def __getitem__(self, index: tuple[int | slice, ...]) -> np.ndarray:
        n = self._leading
        numbers = np.arange(math.prod(self.shape[:n])).reshape(self.shape[:n])[index[:n]]
        with _reading(self._path):
            pages = np.stack([self._page(int(number)) for number in np.ravel(numbers)])
        return pages.reshape(np.shape(numbers) + self.shape[n:])[(..., *index[n:])]


@contextmanager
def open_tiff(path: StrPath) -> Iterator[TiffArray]:
    """Open the TIFF file at `path` for the length of the block."""
    tifffile = import_extra("tifffile")
    with ExitStack() as opened:
        with _reading(path):
            array = TiffArray(
                opened.enter_context(tifffile.TiffFile(Path(path).expanduser())), path
            )
        yield array
