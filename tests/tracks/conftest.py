import pandas as pd
import pytest


@pytest.fixture
def write(tmp_path):
    """Save text, bytes or a table, and give its path."""

    def write(content, name="tracks.csv"):
        if isinstance(content, pd.DataFrame):
            content = content.to_csv(index=False)
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write
