"""Maximum likelihood: `fit` and its result."""

from functools import cached_property

import pandas as pd

from jaxmig.evidence.support import Support, check_support
from jaxmig.fitting.optimum import Optimum
from jaxmig.fitting.options import Choice, Options
from jaxmig.tracks import Tracks
from jaxmig.uncertainty.local import sandwich_tables
from jaxmig.walk.laws import Law
from jaxmig.walk.switching import Switching


class Fit(Optimum):
    """The result of `fit`.

    Attributes
    ----------
    model, tracks, observation, search
        The fitted `Walk`; the data; their resolution and outlier share; how the search went.
    log_likelihood
        At the optimum, for lengths in the tracks' unit and turns in radians.
    options
        The arguments of `fit` that give it again, with each "auto" settled.
    """

    def intervals(self, level: float = 0.95, unit: str | None = None) -> pd.DataFrame:
        """Sandwich intervals for everything in `summary`, which allow for cells that differ.

        Parameters
        ----------
        level
            The coverage.
        unit
            What is independent: "cell", "lineage", "stretch", "step", or a column that labels
            tracks, such as "replicate". By default the cell, or its lineage if cells divide; with
            one or two cells, stretches of their tracks.

        Returns
        -------
        DataFrame
            parameter, state, estimate, lower, upper. An end that the data do not set is that of
            the parameter's range, such as 0 or inf. ``attrs`` has the `unit` and `n_units`.

        Examples
        --------
        >>> fit.intervals().query("parameter == 'speed'")
        """
        return sandwich_tables([self], level, unit)[0]

    @cached_property
    def support(self) -> Support:
        """A quick check of whether the data need this many states. It runs when first asked for."""
        return check_support(self)

    @property
    def header(self) -> str:
        return f"{super().header}\n{self.support}".rstrip()


def fit(
    tracks: Tracks,
    n_states: int = 2,
    switching: str | Switching = "markov",
    seed: int = 0,
    *,
    heading: str = "displacement",
    law: str | Law = "auto",
    pooling: Choice = "auto",
    mislinks: Choice = "auto",
    resolution: float | None = None,
    outlier_rate: float = 1e-3,
    chains: int | None = None,
    progress: bool = True,
) -> Fit:
    """Find the migration states that make the steps of `tracks` most likely.

    Many annealing chains search for the optimum, so no starting values are needed.

    Parameters
    ----------
    tracks
        From `read_tracks` or `simulate`.
    n_states
        From 1 to 10.
    switching : {"markov", "independent", "never"} or Switching
        States persist from frame to frame; are drawn afresh at each; or each cell keeps one.
    seed
        The same seed gives the same answer.
    heading : {"displacement", "polarity"}
        Whether a turn is measured from the last displacement, or from a polarity that survives a
        backward step.
    law : {"auto", "gaussian", "gamma", "autoregressive"} or StepLaw
        "auto" takes the likelier of the Gaussian and the gamma law.
    pooling : {"auto", True, False}
        Whether each cell has a speed of its own. "auto" gives them one if the data need it.
        ``law="gaussian", pooling=False`` is the model of Allen et al. (2020).
    mislinks : {"auto", True, False}
        Whether to look for a tracker's out-and-back jumps, and keep them out of the states.
        "auto" does, except in the paper's model.
    resolution
        Shorter steps count as zero, and no state's spread of lengths is smaller. In the tracks'
        unit; by default found from the data: on a pixel lattice, about half a pixel.
    outlier_rate
        The fixed share of steps that are taken to be mislinked jumps. 0 turns this off.
    chains
        The number of annealing chains; by default 16 for each state.
    progress
        Whether a long fit shows a progress bar.

    Examples
    --------
    >>> fit = jm.fit(jm.read_tracks("spots.csv"), n_states=2)
    >>> fit.summary()[["weight", "speed", "persistence", "dwell_time"]]
    """
    options = Options.of(
        n_states=n_states,
        switching=switching,
        seed=seed,
        heading=heading,
        law=law,
        pooling=pooling,
        mislinks=mislinks,
        resolution=resolution,
        outlier_rate=outlier_rate,
        chains=chains,
    )
    return Fit.find(tracks, options, progress)
