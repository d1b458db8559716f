"""Cell tracks: the table, its readers and its motility statistics. NumPy and pandas, no JAX."""

from jaxmig.tracks.reading import read_tracks
from jaxmig.tracks.steps import StepArrays
from jaxmig.tracks.table import Tracks

__all__ = ["StepArrays", "Tracks", "read_tracks"]
