"""When held-out errors show that a larger model is needed. Each argument has an error per fold."""

from collections.abc import Sequence

import numpy as np
from scipy.special import stdtrit

# Ratios of squared errors.
TIE = 1.005
WORTH_A_RULE = 1.02
_MOST_LOST_TO_DOUBT = 1.03
_ROUNDING = 1e-9  # in standard units, an error that rounding alone can make
_CONFIDENCE = 0.95
_CONFIDENCE_IN_RULES = 0.98  # higher, because many sets of rules are tried


def ratio(errors: np.ndarray, reference: np.ndarray) -> float:
    """The total of `errors` over that of `reference`."""
    return float((errors.sum() + _ROUNDING) / (reference.sum() + _ROUNDING))


def consistently_lower(
    errors: np.ndarray, reference: np.ndarray, confidence: float = _CONFIDENCE
) -> bool:
    """A one-sided paired t-test, across the folds, of the log of the ratio."""
    gains = np.log((reference + _ROUNDING) / (errors + _ROUNDING))
    if len(gains) < 2:
        return False
    margin = stdtrit(len(gains) - 1, confidence) * gains.std(ddof=1) / len(gains) ** 0.5
    return bool(gains.mean() > margin)


def needs_rules(errors: np.ndarray, linear: np.ndarray) -> bool:
    """Whether rules with these `errors` beat the `linear` model surely, and by enough to matter."""
    surely = consistently_lower(errors, linear, _CONFIDENCE_IN_RULES)
    return surely and ratio(linear, errors) > WORTH_A_RULE


def simplest(errors: Sequence[np.ndarray]) -> int:
    """Among models in order of size, the first that ties with the best, or nearly and in doubt."""
    best = min(errors, key=np.sum)
    return next(
        i
        for i, own in enumerate(errors)
        if ratio(own, best) <= TIE
        or (ratio(own, best) <= _MOST_LOST_TO_DOUBT and not consistently_lower(best, own))
    )
