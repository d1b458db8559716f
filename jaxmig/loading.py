"""Open any result that jaxmig saved."""

from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from jaxmig.errors import InputError
from jaxmig.files.saved import StrPath, read_saved

# Each class has FORMAT_VERSION and from_saved(content, version).
_KINDS = {
    "fuzzy_arx": "jaxmig.fuzzy.arx:FuzzyARX",
    "takagi_sugeno": "jaxmig.fuzzy.estimator:TakagiSugeno",
    "fit": "jaxmig.estimators.mle:Fit",
    "histogram_fit": "jaxmig.estimators.histogram:HistogramFit",
}


def load(path: StrPath) -> Any:
    """Open a result written by its ``save`` method.

    Parameters
    ----------
    path
        A JSON file such as ``fit.json``, or the draws of `sample` in a ``.nc`` file.
        Nothing in it is run as code.

    Examples
    --------
    >>> fit.save("fit.json")
    >>> jm.load("fit.json").summary()
    """
    if Path(path).suffix.lower() == ".nc":
        return resolve_name("jaxmig.posterior.output:read_posterior")(path)
    kind, version, content = read_saved(path)
    if kind not in _KINDS:
        raise InputError(f"{path} holds a {kind!r}, which this jaxmig cannot open; upgrade jaxmig")
    result_type = resolve_name(_KINDS[kind])
    if version > result_type.FORMAT_VERSION:
        raise InputError(f"{path} was saved by a newer jaxmig (format {version}); upgrade jaxmig")
    try:
        return result_type.from_saved(content, version)
    except (LookupError, TypeError, ValueError, AttributeError, OverflowError) as error:
        raise InputError(f"{path} is damaged: {type(error).__name__}: {error}") from None
