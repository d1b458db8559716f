"""The analysis of Allen et al. (2020), from their public tracks."""

from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jaxmig import plot
from jaxmig.errors import InputError
from jaxmig.estimators.histogram import HistogramFit, fit_histogram
from jaxmig.files.saved import StrPath
from jaxmig.files.together import Content, write_together
from jaxmig.fitting.prediction import WINDOWS
from jaxmig.plot.style import grid_size
from jaxmig.report.page import Section, picture, provenance, write_page
from jaxmig.report.states import histograms
from jaxmig.shown import Shown
from jaxmig.tracks import Tracks, read_tracks
from jaxmig.uncertainty.profile import Profile, profile
from jaxmig.walk.model import Walk

SETTINGS: dict[str, Any] = {"chains": 100, "iterations": 4000, "points": 40, "resamples": 4000}
_PARAMETERS = ["weight", "mu_r", "sigma_r", "sigma_theta"]


class DataSet(NamedTuple):
    """The authors' calibration and binning, and a row of `_PARAMETERS` for each of their states."""

    pixel_size: float
    frame_interval: float
    bins: int
    max_step: float
    states: list[list[float]]

    def walk(self) -> Walk:
        weight, mu_r, sigma_r, sigma_theta = np.transpose(self.states)
        return Walk(weight=weight, mu_r=mu_r, sigma_r=sigma_r, sigma_theta=sigma_theta)


# The authors cut the MEF steps at 20 px, where a few lie exactly.
DATA_SETS = {
    "mef_control": DataSet(
        0.465, 10, 35, 9.29, [[0.120, 3.40, 0.53, 0.68], [0.880, 3.53, 3.08, 1.32]]
    ),
    "mef_rhog_kd": DataSet(
        0.465, 10, 35, 9.29, [[0.158, 0.40, 0.43, 0.91], [0.842, 3.37, 1.65, 1.08]]
    ),
    "HeLa_control_um": DataSet(
        1, 5, 120, 20, [[0.902, 0.12, 1.37, 0.72], [0.098, 1.36, 6.02, 3.26]]
    ),
    "HeLa_rac1_biosensor": DataSet(
        1, 5, 35, 20, [[0.193, 2.91, 3.58, 0.67], [0.807, 0.28, 0.59, 0.68]]
    ),
}


def read_data_sets(folder: StrPath) -> dict[str, Tracks]:
    """The four sets, in µm and minutes, from anywhere under `folder`."""
    found = {}
    for name, known in DATA_SETS.items():
        paths = [
            p
            for end in ("mat", "csv")
            for p in sorted(Path(folder).expanduser().rglob(f"{name}.{end}"))
        ]
        if not paths:
            raise InputError(
                f"{folder} has no {name}.mat; give the data folder of rallen81/CellTracking"
            )
        found[name] = read_tracks(paths[0], None, known.pixel_size, known.frame_interval)
    return found


def fit_as_published(name: str, tracks: Tracks, seed: int = 0) -> HistogramFit:
    """Anneal and refine with the authors' settings."""
    known, search = DATA_SETS[name], {key: SETTINGS[key] for key in ("chains", "iterations")}
    return fit_histogram(tracks, 2, known.bins, known.max_step, seed, **search)


def profile_as_published(fit: HistogramFit) -> Profile:
    """Profile the seven parameters against the SSE of resampled cells."""
    return profile(
        fit, _PARAMETERS, SETTINGS["points"], seed=fit.seed, resamples=SETTINGS["resamples"]
    )


def predict_as_published(fit: HistogramFit) -> pd.DataFrame:
    """A row per step, with its state by each window."""
    states = {f"state_window_{n}": fit.predict(window=n)["state"] for n in WINDOWS}
    return fit.tracks.steps()[["track", "frame"]].assign(**states)


@dataclass(frozen=True, eq=False, repr=False)
class PublishedAnalysis(Shown):
    """The result of `published_analysis`: `profiles` (each with its `fit`) and `states`, by set."""

    profiles: dict[str, Profile]
    states: dict[str, pd.DataFrame]

    def _beside(self, name: str) -> pd.DataFrame:
        ours, theirs = self.profiles[name], DATA_SETS[name].walk()
        table, stored = ours.intervals(), theirs.summary().stack()
        table["published"] = stored.loc[
            list(zip(table["state"], table["parameter"], strict=True))
        ].values
        fit: Any = ours.fit
        errors = {"parameter": "SSE", "estimate": fit.sse, "published": fit.sse_of(theirs)}
        table = pd.concat([table, pd.DataFrame([errors])], ignore_index=True)
        return table.astype({"state": "Int64"})

    @property
    def table(self) -> pd.DataFrame:
        """data, parameter, state, our estimate, lower and upper, and the `published` value."""
        parts = pd.concat({name: self._beside(name) for name in self.profiles}, names=["data"])
        return parts.reset_index(0).reset_index(drop=True)

    def shown(self) -> tuple[str, pd.DataFrame, list[str]]:
        head = "Two-state histogram fits beside those of Allen et al. (2020), in µm and radians"
        doubts = [
            f"{name}: {line}" for name, each in self.profiles.items() for line in each.warnings
        ]
        return head, self.table, doubts

    def _section(self, name: str) -> Section:
        found = self.profiles[name]
        fit, n_panels = found.fit, found.curves.groupby(["parameter", "state"]).ngroups
        pictures = [
            *histograms(fit),
            picture("Tracks, with each step in the colour of its state.", plot.tracks, fit),
            picture("The annealing chains.", plot.annealing, fit),
            picture("Profiles of the SSE.", plot.profiles, found, size=grid_size(n_panels, 4)),
        ]
        doubts = fit.warnings + found.warnings
        return Section(name, fit.header.splitlines(), doubts, [self._beside(name)], pictures)

    def _write_report(self, path: Path) -> None:
        seed = next(iter(self.profiles.values())).fit.seed
        sections = [*map(self._section, self.profiles), provenance(SETTINGS | {"seed": seed})]
        write_page(path, "The analysis of Allen et al. (2020)", sections)

    def files(self) -> dict[str, Content]:
        """What `save` writes, by name."""
        files: dict[str, Content] = {
            "comparison.csv": self.table,
            "report.html": self._write_report,
        }
        for name, found in self.profiles.items():
            contents = found.fit.save, found.curves, self.states[name]
            files |= zip(_files_of(name), contents, strict=True)
        return files

    def save(self, folder: StrPath) -> None:
        """Write comparison.csv and report.html, and for each set its fit, profiles and states."""
        write_together(folder, self.files())


def _files_of(data_set: str) -> list[str]:
    return [f"{data_set}/{name}" for name in ("fit.json", "profiles.csv", "states.csv")]


def file_names() -> list[str]:
    """The files that `PublishedAnalysis.save` writes."""
    return ["comparison.csv", "report.html", *chain.from_iterable(map(_files_of, DATA_SETS))]


def published_analysis(folder: StrPath, seed: int = 0) -> PublishedAnalysis:
    """Repeat the analysis of Allen et al. (2020) on their four data sets.

    Each gets 100 annealing chains of 4,000 iterations, refinement, 40-point profiles against
    4,000 resamples, and the states by windows of 1, 3 and 5 steps.

    Parameters
    ----------
    folder
        ``full_analysis/data`` of the GitHub repository rallen81/CellTracking.

    Examples
    --------
    >>> jm.published_analysis("CellTracking/full_analysis/data").save("published")
    """
    fits = {
        name: fit_as_published(name, tracks, seed)
        for name, tracks in read_data_sets(folder).items()
    }
    profiles = {name: profile_as_published(fit) for name, fit in fits.items()}
    return PublishedAnalysis(
        profiles, {name: predict_as_published(fit) for name, fit in fits.items()}
    )
