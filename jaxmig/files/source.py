"""Open a user's file: the size limit, what kind it is, and its text."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from jaxmig.errors import InputError
from jaxmig.files.saved import StrPath

MAX_BYTES = 2 * 10**9
_REFUSED = {
    b"\xd0\xcf\x11\xe0": "an old .xls workbook or a protected one; save it as .xlsx or CSV",
    b"\x1f\x8b": "compressed; unpack it first",
    b"\x89HDF": "an HDF5 file; export the table as CSV",
}


@contextmanager
def library_errors(path: StrPath, kind: str) -> Iterator[None]:
    """Report whatever a library raises on a damaged file, which is open-ended, as bad input."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except InputError:
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:200] or type(error).__name__
        raise InputError(f"{path} is damaged, cut short or not {kind}: {cause}") from None


def check_size(path: StrPath, size: int) -> None:
    """Refuse a file that holds, or unpacks to, more than the limit."""
    if size > MAX_BYTES:
        raise InputError(
            f"{path} holds {size / 1e9:.1f} GB, over the limit of {MAX_BYTES / 1e9:g} GB; split it"
        )


def read_bytes(path: StrPath, count: int = -1) -> bytes:
    """The first `count` bytes, or all, of a regular file within the size limit."""
    file = Path(path).expanduser()
    try:
        check_size(path, file.stat().st_size)
        if not file.is_file():
            kind = "a folder; name the files in it" if file.is_dir() else "not a regular file"
            raise InputError(f"{path} is {kind}")
        with file.open("rb") as stream:
            data = stream.read(count)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if not data:
        raise InputError(f"{path} is empty")
    for magic, kind in _REFUSED.items():
        if data.startswith(magic):
            raise InputError(f"{path} is {kind}")
    return data


def read_utf8(path: StrPath) -> bytes:
    """The text of a UTF-8, UTF-16 or Windows Latin-1 file, as UTF-8."""
    data = read_bytes(path)
    if not data.isascii() or b"\0" in data[:2]:
        from charset_normalizer import from_bytes

        matches = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10)
        # Its own ranking can take a short UTF-8 name for two Latin-1 letters.
        match = min(matches, key=lambda each: each.encoding != "utf_8", default=None)
        data = b"\1" if match is None else str(match).removeprefix("\ufeff").encode()
    head = data[:8192]
    controls = len(head) - len(head.translate(None, bytes(range(1, 9))))
    if controls * 200 > len(head) or head.count(0) * 4 > len(head) or not head:
        raise InputError(
            f"{path}, line 1: binary data, or text in an unknown encoding; save it as UTF-8"
        )
    return data
