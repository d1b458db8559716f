"""A check that keeps a damaged netCDF file from hanging the HDF5 library."""

import mmap
import re
import struct
from pathlib import Path

_HEAP = re.compile(rb"GCOL\x01\0\0\0")
_HEADER = struct.Struct("<H6xQ")  # of a global heap and of each object in it: index, size


def check_heaps(path: Path) -> None:
    """Raise `ValueError` unless the objects of each global heap fit in it.

    These heaps have no checksum, and HDF5 loops for ever on an object whose size is wrong.
    """
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        for start in [heap.start() for heap in _HEAP.finditer(data, 0, len(data) - 8)]:
            at = start + _HEADER.size
            end = min(start + _HEADER.unpack_from(data, start)[1], len(data))
            while at + _HEADER.size <= end:
                index, size = _HEADER.unpack_from(data, at)
                # Object 0 is the free space. The others' sizes leave out header and padding.
                length = _HEADER.size + -(-size // 8) * 8 if index else size
                if not 0 < length <= end - at:
                    raise ValueError("an HDF5 heap is broken")
                at += length
