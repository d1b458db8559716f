"""Reading a million rows against bare pandas, and the MSD against trackpy.

Usage: python benchmarks/reading.py [ROWS]
"""

import sys
import tempfile
import tracemalloc
from pathlib import Path

import numpy as np
import pandas as pd
import trackpy
from timing import data_folder, report, seconds

import jaxmig as jm

FRAMES = 100


def random_walks(rows: int) -> pd.DataFrame:
    track, frame = np.divmod(np.arange(rows), FRAMES)
    x, y = 500 + np.random.default_rng(0).normal(size=(2, rows)).cumsum(axis=1)
    return pd.DataFrame({"track": track, "frame": frame, "x": x, "y": y})


def compare_reading(name: str, table: pd.DataFrame, path: Path) -> None:
    table.to_csv(path, index=False)

    def ours() -> pd.DataFrame:
        return jm.read_tracks(path).steps()

    def bare() -> pd.DataFrame:
        return pd.read_csv(path).sort_values(["track", "frame"])

    moves = bare().groupby("track")[["x", "y"]].diff().dropna()
    np.testing.assert_allclose(ours()["length"], np.hypot(moves["x"], moves["y"]), atol=1e-9)
    work = f"{len(table):,} rows to steps, {name}"
    report(work, seconds(ours), "`read_csv` and sort, no steps", seconds(bare), 0.67)


def compare_msd() -> None:
    tracks = jm.read_tracks(data_folder() / "tracks" / "bt549.csv")
    table = tracks.to_frame().rename(columns={"track": "particle"})

    def ours() -> pd.DataFrame:
        return jm.msd(tracks, 100, per_track=True)

    def theirs() -> pd.DataFrame:
        return trackpy.imsd(table, mpp=1, fps=1, max_lagtime=100)

    wide = ours().pivot(index="lag", columns="track", values="msd")
    np.testing.assert_allclose(wide, theirs(), rtol=1e-6)
    report("MSD of each track, `bt549.csv`", seconds(ours), "trackpy `imsd`", seconds(theirs), 10)


def table_memory(table: pd.DataFrame, path: Path) -> None:
    """The bytes per row that NumPy and Python take at the peak should not grow with the rows."""
    for rows in len(table) // 10, len(table):
        table[:rows].assign(time_s=table["frame"] * 30, well="A1").to_csv(path, index=False)
        tracemalloc.start()
        jm.read_tracks(path)
        print(f"{rows:,} rows read in {tracemalloc.get_traced_memory()[1] / rows:.0f} bytes a row")
        tracemalloc.stop()


def xml_memory(table: pd.DataFrame, path: Path) -> None:
    """A model with 30 features a spot, as TrackMate writes, is read in less than its size."""
    features = " ".join(f'FEATURE_{i}="{np.pi}"' for i in range(30))
    with path.open("w") as file:
        file.write("<TrackMate><Model>")
        for i, _, frame, x, y in table.itertuples():
            file.write(
                f'<Spot ID="{i}" FRAME="{frame}" POSITION_X="{x}" POSITION_Y="{y}" {features}/>'
            )
        for track, spots in table.groupby("track").groups.items():
            edges = (f'<Edge SPOT_SOURCE_ID="{i - 1}" SPOT_TARGET_ID="{i}"/>' for i in spots[1:])
            file.write(f'<Track TRACK_ID="{track}">{"".join(edges)}</Track>')
        file.write("</Model></TrackMate>")
    tracemalloc.start()
    tracks = jm.read_tracks(path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert tracks.n_steps == len(table) - table["track"].nunique()
    print(f"\nXML of {path.stat().st_size / 1e6:.0f} MB read in {peak / 1e6:.0f} MB at the peak")


if __name__ == "__main__":
    walks = random_walks(int(sys.argv[1]) if len(sys.argv) > 1 else 10**6)
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder) / "tracks"
        compare_reading("by track", walks, scratch)
        compare_reading("by track, 3 decimals", walks.round(3), scratch)
        compare_reading("shuffled", walks.sample(frac=1, random_state=0), scratch)
        compare_msd()
        table_memory(walks, scratch)
        xml_memory(walks[: len(walks) // 10], scratch)
