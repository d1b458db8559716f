"""Walks that many tests share."""

import jaxmig as jm
from jaxmig.fitting.options import Options
from jaxmig.walk.observation import observe

VALIDATION = {"mu_r": [1, 5], "sigma_r": [0.3, 1], "sigma_theta": [3, 0.5]}
"""The validation case of Allen et al. (2020), at equal weights."""
RAC1 = {"mu_r": [0.28, 2.91], "sigma_r": [0.59, 3.58], "sigma_theta": [0.68, 0.67]}
RAC1_WEIGHT = [0.807, 0.193]
RAC1_LASTING = [[1 - 0.1 * 0.193 / 0.807, 0.1 * 0.193 / 0.807], [0.1, 0.9]]
"""Those weights, with a fast state that lasts ten frames."""
STICKY = [[0.9, 0.1], [0.1, 0.9]]
PAPER = {"law": "gaussian", "pooling": False}
"""The options of the paper's model."""


def as_fit(walk, tracks, search=None, **how):
    """Present a known walk as if it had been fitted, which compiles no search."""
    options = Options.of(**PAPER | how).settled(walk.kind)
    return jm.Fit(walk, tracks, observe(tracks, **how), search, 0, 0.0, options)
