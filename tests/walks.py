"""Walks that many tests share."""

VALIDATION = {"mu_r": [1, 5], "sigma_r": [0.3, 1], "sigma_theta": [3, 0.5]}
"""The validation case of Allen et al. (2020), at equal weights."""
RAC1 = {"mu_r": [0.28, 2.91], "sigma_r": [0.59, 3.58], "sigma_theta": [0.68, 0.67]}
RAC1_WEIGHT = [0.807, 0.193]
RAC1_LASTING = [[1 - 0.1 * 0.193 / 0.807, 0.1 * 0.193 / 0.807], [0.1, 0.9]]
"""Those weights, with a fast state that lasts ten frames."""
STICKY = [[0.9, 0.1], [0.1, 0.9]]
