"""``python -m jaxmig``."""

from jaxmig.cli import program

raise SystemExit(program())
