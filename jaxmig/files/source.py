"""Open a user's file: the size limit, what kind it is, and its text."""

import bz2
import gzip
import lzma
import re
import warnings
import zipfile
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import IO

from jaxmig.errors import InputError
from jaxmig.files.saved import StrPath

MAX_BYTES = 2 * 10**9
_GLANCE = 256  # bytes that may be read of a file past the limit, to see what kind it is
HDF5, ZIP = b"\x89HDF", b"PK\x03\x04"
_COMPRESSED = {rb"\x1f\x8b": gzip, rb"\xfd7zXZ": lzma, rb"BZh\d1AY": bz2}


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


def _unpacked(path: StrPath, stream: IO[bytes], stack: ExitStack) -> IO[bytes]:
    """`stream`, or the one file that it holds if it is compressed."""
    start = stream.read(8)
    stream.seek(0)
    for magic, codec in _COMPRESSED.items():
        if re.match(magic, start):
            return stack.enter_context(codec.open(stream))
    if not start.startswith(ZIP):
        return stream
    archive = stack.enter_context(zipfile.ZipFile(stream))
    # macOS and others add hidden files.
    names = [name for name in archive.namelist() if not re.search(r"(^|/)\.|/$", name)]
    if "[Content_Types].xml" in names:  # a workbook
        stream.seek(0)
        return stream
    if len(names) != 1:
        raise InputError(f"{path} holds {len(names)} files; unpack it and name those to read")
    return stack.enter_context(archive.open(names[0]))


def read_blocks(path: StrPath, size: int = 2**22) -> Generator[bytes]:
    """The bytes of a regular file, unpacked if it is gz, xz, bz2 or zip, up to the size limit.

    A negative `size` is for a caller that wants them all at once.
    """
    file = Path(path).expanduser()
    with ExitStack() as stack:
        try:
            on_disk = file.stat().st_size
            if not file.is_file():
                kind = "a folder; name the files in it" if file.is_dir() else "not a regular file"
                raise InputError(f"{path} is {kind}")
            stream: IO[bytes] = stack.enter_context(file.open("rb"))
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from None
        if size < 0 or size > _GLANCE:
            check_size(path, on_disk)
        with library_errors(path, "a compressed file or workbook"):
            content = _unpacked(path, stream, stack)
        if content is stream and size < 0:
            yield stream.read()
        total = 0
        while True:
            with library_errors(path, "a compressed file"):
                block = content.read(size if size > 0 else 2**24)
            if not block:
                return
            check_size(path, total := total + len(block))
            yield block


def read_bytes(path: StrPath, count: int = -1) -> bytes:
    """The first `count` bytes, or all, of what `read_blocks` gives."""
    with closing(read_blocks(path, count)) as blocks:
        data = b"".join(blocks) if count < 0 else next(blocks, b"")
    if not data:
        raise InputError(f"{path} is empty")
    return data


def read_utf8(path: StrPath) -> bytes:
    """The text of a UTF-8, UTF-16 or Windows Latin-1 file, as UTF-8."""
    data = read_bytes(path)
    if data.startswith(HDF5):
        raise InputError(f"{path} is an HDF5 file; export the table as CSV")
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


def companion(path: Path, word: str, other: str) -> Path | None:
    """The path with `other` for the last `word` in its name, whatever the case of either."""
    before, found, after = path.name.lower().rpartition(word)
    siblings = path.expanduser().parent.iterdir() if found else []
    return next((each for each in siblings if each.name.lower() == before + other + after), None)
