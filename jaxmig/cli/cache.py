"""Keep compiled programs between runs of the command line."""

import os
import re
import stat
import warnings
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

_MOST_BYTES = 256 * 2**20
_TROUBLE = re.compile(r"Error (reading|writing) persistent compilation cache entry for '([^']*)'")


def _heal(folder: Path) -> None:
    """Delete entries that JAX cannot read, so that it stores them again in the same run.

    JAX neither checks nor replaces an entry: one cut short by a full disk would cost a warning and
    a compilation in every later run, and one with a changed byte would be run as it is.
    """
    with suppress(ImportError):  # without zstd, JAX uses zlib, which always has a checksum
        from compression import zstd

        from jax._src import compilation_cache

        checked = {int(zstd.CompressionParameter.checksum_flag): 1}
        vars(compilation_cache)["compress_executable"] = partial(zstd.compress, options=checked)
    show = warnings.showwarning

    def handle(message: Warning | str, *where: Any, **more: Any) -> None:
        if not (trouble := _TROUBLE.match(str(message))):
            show(message, *where, **more)
        elif trouble[1] == "reading":
            # The warning names the program, but not which of its entries.
            for entry in folder.glob(f"{trouble[2]}-*-cache"):
                with suppress(OSError):
                    entry.unlink()

    warnings.filterwarnings("always", _TROUBLE.pattern)
    warnings.showwarning = handle


def enable_compilation_cache() -> None:
    """Point JAX at a bounded cache in the user's cache folder, unless they have chosen their own.

    Whoever can write to the cache can run code, so a folder that is not private is not used.
    """
    import jax
    from platformdirs import user_cache_path

    if jax.config.values["jax_compilation_cache_dir"] is None:
        folder = user_cache_path("jaxmig") / "compiled"
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            found = folder.stat()
        except OSError:
            return
        if os.name == "posix" and (
            found.st_uid != os.getuid() or stat.S_IMODE(found.st_mode) & 0o77
        ):
            return
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_compilation_cache_max_size", _MOST_BYTES)
    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    _heal(Path(jax.config.values["jax_compilation_cache_dir"]))
