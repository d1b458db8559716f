"""Printing that cannot fail, whatever the console's encoding and whoever reads it."""

import codecs
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import Any, TextIO

_PLAIN = {"µ": "u", "μ": "u", "²": "2", "×": "x", "−": "-", "–": "-", "±": "+/-"}


def _plainly(error: UnicodeError) -> tuple[str, int]:
    """Spell units in ASCII. Other characters become escapes, so that labels stay distinct."""
    assert isinstance(error, UnicodeEncodeError)
    text = error.object[error.start : error.end].translate(str.maketrans(_PLAIN))
    return text.encode("ascii", "backslashreplace").decode(), error.end


codecs.register_error("jaxmig.plainly", _plainly)


class Console:
    """A text stream that discards what it cannot write, and keeps the error for `check`."""

    def __init__(self, stream: TextIO | None) -> None:
        self._stream = stream or io.StringIO()  # None, if the process was started without one
        self._failure: OSError | None = None
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="jaxmig.plainly")

    def write(self, text: str) -> int:
        with self._guarded():
            self._stream.write(text)
        return len(text)

    def flush(self) -> None:
        with self._guarded():
            self._stream.flush()

    def check(self) -> None:
        """Raise if text was lost, unless its reader chose to stop, as ``head`` does."""
        self.flush()
        if self._failure and not isinstance(self._failure, BrokenPipeError):
            raise OSError(f"cannot print the results: {self._failure.strerror}")

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            self._failure = self._failure or error
            # Python flushes the stream again as it exits, and would report the same error.
            with suppress(OSError), open(os.devnull, "wb") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def safe_printing() -> Iterator[Console]:
    """Put a `Console` around standard output and standard error, and yield the first."""
    out, err = Console(sys.stdout), Console(sys.stderr)
    with redirect_stdout(out), redirect_stderr(err):
        try:
            yield out
        finally:
            out.flush()
            err.flush()
