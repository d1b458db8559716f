"""Keep compiled programs between runs of the command line."""

import os
import stat

_MOST_BYTES = 256 * 2**20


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
