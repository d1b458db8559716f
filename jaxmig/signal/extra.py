"""Import the packages of the ``images`` extra."""

from importlib import import_module
from typing import Any

from jaxmig.errors import InputError


def import_extra(name: str) -> Any:
    """Return the module `name`, or say in one line how to install it."""
    try:
        return import_module(name)
    except ImportError:
        raise InputError(
            f'counting foci needs {name.partition(".")[0]}: pip install "jaxmig[images]"'
        ) from None
