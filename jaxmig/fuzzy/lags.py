"""How many past values of each signal to try."""

import numpy as np

from jaxmig.fuzzy.consequents import cross_validate, on_one_blas_thread
from jaxmig.fuzzy.evidence import simplest
from jaxmig.fuzzy.panel import Lags, Panel, within
from jaxmig.fuzzy.training import MOST_REGRESSORS, Prepared

CLASSICAL_LAGS = 3
MOST_LAGS = 12
_SHORT_HISTORIES = (1, 2, 3, 5)
# A fifth of the frames, held out, must be longer than a history with frames to spare.
_FRAMES_PER_LAG = 6
_ROWS_PER_COEFFICIENT = 5


def longest_lags(panel: Panel, horizon: int, input_lags: int | None) -> Lags:
    """The longest histories that the windows' lengths, their gaps and the rows allow."""
    n_inputs = len(panel.values) - 1
    stretch = np.median(panel.before + panel.after + 1)

    def lags_up_to(count: int) -> Lags:
        own = max(1, min(count, MOST_REGRESSORS - n_inputs * (input_lags or 1)))
        shared = max(1, (MOST_REGRESSORS - own) // max(n_inputs, 1))
        return (own, *[input_lags or min(count, shared)] * n_inputs)

    most_rows = len(panel.origins(lags_up_to(1), horizon))
    for count in range(min(MOST_LAGS, int(np.ceil(stretch / _FRAMES_PER_LAG))), 1, -1):
        lags = lags_up_to(count)
        needed = max(most_rows / 2, _ROWS_PER_COEFFICIENT * (sum(lags) + 1))
        if len(panel.origins(lags, horizon)) >= needed:
            return lags
    return lags_up_to(1)


@on_one_blas_thread
def candidate_lags(data: Prepared, longest: Lags, fixed_inputs: bool) -> list[Lags]:
    """The best lags for one rule, and short ones: rules may need lags that a line cannot use."""
    free = [0] if fixed_inputs else list(range(len(longest)))
    short = [
        tuple(min(count, most) if i in free else most for i, most in enumerate(longest))
        for count in _SHORT_HISTORIES
    ]
    return list(dict.fromkeys([*short, _linear_lags(data, longest, free)]))


def _linear_lags(data: Prepared, longest: Lags, free: list[int]) -> Lags:
    """Shorten the history of each `free` signal in turn, twice over, as far as folds allow."""
    grams = data.grams(data.one_rule("gaussian"))

    def errors(lags: Lags) -> np.ndarray:
        kept = np.append(within(lags, longest), [True, True])  # the intercept and the target
        return cross_validate("global", 1, grams[:, kept][:, :, kept], np.zeros(1)).errors

    lags = longest
    for signal in 2 * free[::-1]:
        counts = range(1, longest[signal] + 1)
        options = [(*lags[:signal], count, *lags[signal + 1 :]) for count in counts]
        lags = options[simplest([errors(option) for option in options])]
    return lags
