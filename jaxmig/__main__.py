"""``python -m jaxmig``."""

from jaxmig.cli import main

raise SystemExit(main())
