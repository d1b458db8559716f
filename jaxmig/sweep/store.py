"""A folder of finished chunks, from which a sweep continues.

``sweep.json`` says what the sweep is. ``chunks/N.npz`` holds NumPy arrays for the items from N on.
"""

import hashlib
import io
import json
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
from filelock import FileLock

from jaxmig.errors import InputError
from jaxmig.files.saved import StrPath, atomic_path, read_saved, write_saved
from jaxmig.walk.laws import Law

Chunk = dict[str, np.ndarray]
"""Arrays whose first axis counts the items."""

FORMAT_VERSION = 1


def digest(arrays: Any) -> str:
    """A hash of the values in a pytree of arrays."""
    found = hashlib.sha256()
    for leaf in jax.tree.leaves(arrays):
        array = np.ascontiguousarray(leaf, "<f8")
        found.update(repr(array.shape).encode())
        found.update(array.data)
    return found.hexdigest()


def law_settings(law: Law) -> dict[str, Any]:
    """What tells a law of the user's from an edited one of the same name."""
    return {} if law.is_built_in else {"step law": law.fingerprint()}


def stored_settings(folder: StrPath | None) -> dict[str, Any]:
    """The settings of the sweep in `folder`, if there is one."""
    if folder is None or not (manifest := Path(folder).expanduser() / "sweep.json").is_file():
        return {}
    stored = read_saved(manifest)[2].get("settings")
    return stored if isinstance(stored, dict) else {}


class Store:
    """Open or start the sweep with these `settings`. Only a new one asks for its `chunk_size`."""

    def __init__(
        self, folder: StrPath, settings: dict[str, Any], chunk_size: Callable[[], int]
    ) -> None:
        self.folder = Path(folder).expanduser()
        text = json.dumps(settings, sort_keys=True, default=lambda value: value.tolist())
        self._stamp, settings = hashlib.sha256(text.encode()).hexdigest(), json.loads(text)
        manifest = self.folder / "sweep.json"
        if self.folder.is_file():
            raise InputError(f"{folder} is a file, not a folder")
        with FileLock(self.folder / ".sweep.lock"):  # it makes the folder
            if not manifest.exists():
                if (self.folder / "chunks").exists():
                    raise InputError(f"{folder} has chunks but no sweep.json; use a new folder")
                content = {"settings": settings, "chunk_size": chunk_size()}
                write_saved(manifest, "sweep", FORMAT_VERSION, content)
        self.chunk_size = self._check(manifest, settings)

    def _check(self, manifest: Path, settings: dict[str, Any]) -> int:
        kind, version, content = read_saved(manifest)
        stored, size = content.get("settings"), content.get("chunk_size")
        if version > FORMAT_VERSION:
            raise InputError(f"{self.folder} was made by a newer jaxmig; upgrade jaxmig")
        if kind != "sweep" or not isinstance(stored, dict) or not isinstance(size, int) or size < 1:
            raise InputError(f"{manifest} does not describe a sweep; use a new folder")
        other = [name for name in settings | stored if settings.get(name) != stored.get(name)]
        if other:
            differs = "kind" if "kind" in other else ", ".join(other)
            raise InputError(f"{self.folder} holds a sweep with other {differs}; use a new folder")
        return size

    def _path(self, first: int) -> Path:
        return self.folder / "chunks" / f"{first:09d}.npz"

    def _label(self, items: range) -> str:
        return f"{self._stamp} {items.start} {items.stop}"

    def read(self, items: range) -> Chunk | None:
        """The stored chunk, unless it is missing, damaged or another sweep's."""
        try:
            # Reading a member whole verifies its checksum, which NumPy's own reader can skip.
            with zipfile.ZipFile(self._path(items.start)) as archive:
                chunk = {
                    name.removesuffix(".npy"): np.load(io.BytesIO(archive.read(name)))
                    for name in archive.namelist()
                }
        except OSError, ValueError, EOFError, RuntimeError, zipfile.BadZipFile:
            return None
        return chunk if str(chunk.pop("_label", "")) == self._label(items) else None

    def write(self, items: range, chunk: Chunk) -> None:
        """Store a chunk whole or not at all."""
        arrays: dict[str, Any] = chunk | {"_label": np.array(self._label(items))}
        try:
            with atomic_path(self._path(items.start)) as scratch:
                np.savez(scratch, **arrays)
        except OSError as error:
            advice = "the finished chunks are kept, so run it again once there is room"
            raise OSError(error.errno, f"{error.strerror} in {self.folder}; {advice}") from None
