"""Read a table."""

import pandas as pd

from jaxmig.files.saved import StrPath


def read_table(path: StrPath) -> pd.DataFrame:
    """Read a comma-separated table."""
    return pd.read_csv(path)
