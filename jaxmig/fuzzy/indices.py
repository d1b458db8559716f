"""The paper's error indices."""

from typing import Any

import numpy as np

from jaxmig.errors import InputError


def error_indices(measured: Any, predicted: Any) -> dict[str, float]:
    """Return J1 to J5 over the pairs in which both values are present.

    J1 is the error in the peak, in percent; J2 the mean of measured − predicted; J3 the MSE; J4 the
    RMSE; J5 R². J1 is NaN if the measured peak is 0, and J5 if `measured` is constant.

    Examples
    --------
    >>> jm.fuzzy.error_indices(table["velocity"], model.predict(table))["J5"]
    """
    y, guess = np.asarray(measured, float), np.asarray(predicted, float)
    if y.shape != guess.shape:
        raise InputError(f"measured has shape {y.shape}, but predicted has {guess.shape}")
    present = ~np.isnan(y - guess)
    if not present.any():
        raise InputError("no row has both a measured and a predicted value")
    y, guess = y[present], guess[present]
    mse = float(np.mean((y - guess) ** 2))
    return {
        "J1": float(100 * (y.max() - guess.max()) / y.max()) if y.max() else np.nan,
        "J2": float(np.mean(y - guess)),
        "J3": mse,
        "J4": mse**0.5,
        "J5": float(1 - mse / y.var()) if np.ptp(y) else np.nan,
    }
