"""The published estimator: `fit_histogram` and its result."""

import numpy as np
import pandas as pd

from jaxmig.errors import InputError, check_count, check_level, check_seed
from jaxmig.fitting.histogram import (
    Histogram,
    HistogramOptimum,
    checked_binning,
    histogram_problem,
    kept_components,
)
from jaxmig.fitting.options import check_states
from jaxmig.fitting.search import Schedule, Task, search_all
from jaxmig.plan import plan
from jaxmig.tracks import Tracks
from jaxmig.uncertainty.bootstrap import bootstrap
from jaxmig.walk.observation import observe


class HistogramFit(HistogramOptimum):
    """The result of `fit_histogram`. Its settings are `bins`, `max_step` and `both`."""

    def intervals(self, level: float = 0.95, unit: str | None = None) -> pd.DataFrame:
        """Intervals from 200 bootstrap refits, called like `Fit.intervals`.

        The SSE is too far from a parabola for its curvature to give them.
        """
        level = check_level(level)
        return bootstrap(self, 200, self.seed, unit=unit).intervals(level)


def fit_histogram(
    tracks: Tracks,
    n_states: int = 2,
    bins: int = 35,
    max_step: float | None = None,
    seed: int = 0,
    *,
    both: bool = False,
    chains: int = 48,
    iterations: int = 200,
    progress: bool = True,
) -> HistogramFit:
    """Fit the histogram of Δx∥ by the procedure of Allen et al. (2020).

    Use it to reproduce or extend published work. `fit` is the more precise estimator.

    Parameters
    ----------
    tracks
        From `read_tracks` or `simulate`.
    n_states
        From 1 to 10. States are drawn afresh at every frame.
    bins
        The number of bins from the least to the greatest Δx∥. The estimates move with it.
    max_step
        Leave out steps whose |Δx∥| or |Δy⊥| is at least this, in the tracks' unit.
    seed
        The same seed gives the same answer.
    both
        Add the squared error of the histogram of Δy⊥, which is otherwise only a check.
    chains, iterations
        The annealing. The authors ran 100 chains of 4,000 iterations.
    progress
        Whether a long fit shows a progress bar.

    Examples
    --------
    >>> jm.fit_histogram(tracks, n_states=2, bins=35, max_step=9.29).summary()
    """
    seed, observation = check_seed(seed), observe(tracks)
    settings = checked_binning(bins, max_step, both)
    chains, iterations = (
        check_count("chains", chains, 1, 10_000),
        check_count("iterations", iterations, 1, 10**8 // chains // 10),
    )
    components = kept_components(tracks, max_step)[0] / observation.scale
    n_states = check_states(n_states, int(components.any(0).sum()))
    exact = histogram_problem(components, n_states, bins, both)
    filled = np.count_nonzero(exact.data[0].density)
    if filled <= exact.space.size:
        raise InputError(
            f"only {filled} bins hold steps, too few for {exact.space.size} parameters; "
            "raise bins, cut long jumps with max_step, or fit fewer states"
        )
    # The lowest minimum often has a small basin, so every chain is refined.
    schedule = Schedule(chains, iterations, hot=3e-3, cold=1e-5, confirmations=chains)
    dtype = plan().annealing_dtype
    rough = tuple(Histogram(*(np.asarray(part, dtype) for part in h)) for h in exact.data)
    task = Task(exact._replace(data=rough), exact, schedule, np.random.default_rng(seed), 1e-7)
    z, _, how = search_all([task], progress)[0]
    model = exact.space.walk(z).rescaled(observation.scale).slowest_first()
    return HistogramFit(model, tracks, observation, how, seed, **settings)
