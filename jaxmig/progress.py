"""The progress bar, for terminals and notebooks."""

import sys
import warnings
from typing import Any

_QUIET_SECONDS = 2.0


def progress_bar(total: int, description: str, show: bool = True, unit: str = "it") -> Any:
    """Return a tqdm bar that appears once the work proves long, and never in a log file."""
    with warnings.catch_warnings():
        # Without ipywidgets tqdm warns, then draws a text bar, which is all that is needed.
        warnings.filterwarnings("ignore", message="IProgress not found")
        from tqdm import auto

    in_notebook = "ipykernel" in sys.modules
    hidden = None if show and not in_notebook else not show  # None: hidden unless on a terminal
    return auto.tqdm(
        total=total, desc=description, unit=unit, delay=_QUIET_SECONDS, leave=False, disable=hidden
    )
