"""Atomic writes, and the versioned JSON envelope of saved results."""

import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version as installed_version
from pathlib import Path
from typing import Any

from jaxmig.errors import InputError

StrPath = str | os.PathLike[str]


def check_target(path: Any) -> Path:
    """`path`, if a file can be written there."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"expected the path of a file to write, not {path!r}")
    if (target := Path(path).expanduser()).is_dir():
        raise InputError(f"{path} is a folder; name a file in it")
    return target


@contextmanager
def atomic_path(path: StrPath) -> Iterator[Path]:
    """Yield a scratch path that replaces `path` once the block has written all of it."""
    target = check_target(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    scratch = target.with_name(f".{uuid.uuid4().hex[:12]}.partial{target.suffix}")
    try:
        yield scratch
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        scratch.replace(target)
    finally:
        scratch.unlink(missing_ok=True)


def write_text(text: str, path: StrPath) -> None:
    """Write `text` as UTF-8, atomically."""
    with atomic_path(path) as scratch:
        scratch.write_text(text, "utf-8", errors="backslashreplace")


def write_netcdf(arrays: Any, path: StrPath) -> None:
    """Write an xarray object atomically.

    It is encoded in memory, because HDF5 crashes the process if a write to its own file fails.
    """
    with atomic_path(path) as scratch:
        scratch.write_bytes(arrays.to_netcdf(engine="h5netcdf"))


def write_saved(path: StrPath, kind: str, version: int, content: dict[str, Any]) -> None:
    """Write `content`, which may hold NumPy values but no NaN or infinity, as standard JSON."""
    envelope = {
        "format": f"jaxmig.{kind}",
        "version": version,
        "jaxmig": installed_version("jaxmig"),
    }
    text = json.dumps(envelope | content, default=lambda value: value.tolist(), allow_nan=False)
    write_text(text, path)


def read_saved(path: StrPath) -> tuple[str, int, dict[str, Any]]:
    """Return the kind, format version and content of a file from `write_saved`."""
    try:
        content = json.loads(Path(path).expanduser().read_bytes())
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not a saved jaxmig result, or is cut short: {error}") from None
    if not (
        isinstance(content, dict)
        and str(content.get("format")).startswith("jaxmig.")
        and isinstance(content.get("version"), int)
    ):
        raise InputError(f"{path} is JSON, but not a saved jaxmig result")
    return content["format"].removeprefix("jaxmig."), content["version"], content
