"""Unit spellings, and how a file's calibration and the user's combine."""

import math
from typing import NamedTuple

from jaxmig.errors import InputError, check_positive

# Keys are canonical. Spellings are case-folded, which also turns the micro sign into Greek mu.
_SPELLINGS = {
    "px": "px pix pixel pixels",
    "nm": "nm nanometer nanometers nanometre nanometres",
    "µm": "μm um ?m âμm micron microns micrometer micrometers micrometre micrometres \\u00b5m",
    "mm": "mm millimeter millimeters millimetre millimetres",
    "cm": "cm centimeter centimeters centimetre centimetres",
    "m": "m meter meters metre metres",
    "inch": "inch inches",
    "frame": "frame frames",
    "ms": "ms msec millisecond milliseconds",
    "s": "s sec secs second seconds",
    "min": "min mins minute minutes",
    "h": "h hr hrs hour hours",
    "day": "day days",
}
CANONICAL = {word: unit for unit, words in _SPELLINGS.items() for word in words.split()}
MICROMETRES = {"nm": 1e-3, "µm": 1.0, "mm": 1e3, "cm": 1e4, "m": 1e6, "inch": 25400.0}
SECONDS = {"ms": 1e-3, "s": 1.0, "min": 60.0, "h": 3600.0, "day": 86400.0}


def normal_unit(unit: str) -> str:
    """The canonical spelling of `unit`. One that is not known is kept as written."""
    if not isinstance(unit, str) or not unit.strip():
        raise InputError(f"a unit must be a name such as 'µm' or 'min', not {unit!r}")
    return CANONICAL.get(unit.strip().casefold(), unit.strip())


class Calibration(NamedTuple):
    """What a file or a user says about units. None stands for not stated."""

    length_unit: str | None = None
    time_unit: str | None = None
    frame_interval: float | None = None
    pixel_size: float | None = None


def length_scale(file: Calibration, user: Calibration, calibrated: bool) -> tuple[float, str]:
    """The factor for a file's coordinates, and their unit after it.

    `calibrated` says that positions of no stated unit may well not be in pixels.
    """
    stated = normal_unit(file.length_unit or "px")
    if user.pixel_size is None:
        unit = stated if user.length_unit is None else normal_unit(user.length_unit)
        convertible = stated in MICROMETRES and unit in MICROMETRES
        return (MICROMETRES[stated] / MICROMETRES[unit] if convertible else 1.0), unit
    size = check_positive("pixel_size", user.pixel_size)
    if user.length_unit is not None:
        return size, normal_unit(user.length_unit)
    if calibrated and file.length_unit is None and size != 1:
        raise InputError(
            "positions are in the image's own unit, which the file does not state, so a pixel size "
            "could scale them twice. Give length_unit='µm' (--length-unit µm): alone if the image "
            "was calibrated in µm, or with the pixel size if it was in pixels"
        )
    if stated in MICROMETRES and not math.isclose(size, MICROMETRES[stated]):
        raise InputError(
            f"positions are already in {stated}, so a pixel size of {size:g} would scale them "
            "twice; leave it out or, if the file's unit is wrong, also give length_unit='µm' "
            "(--length-unit µm)"
        )
    return size, "µm"


def in_seconds(stated: Calibration) -> float | None:
    """The frame interval in seconds, if it and its unit are known."""
    unit = normal_unit(stated.time_unit or "frame")
    return (
        stated.frame_interval * SECONDS[unit] if stated.frame_interval and unit in SECONDS else None
    )


def _check_minutes(file: Calibration, interval: float) -> None:
    """Refuse a number of minutes that is the file's own interval in another unit."""
    seconds = in_seconds(file)
    for unit in ("ms", "s", "h"):
        if seconds and math.isclose(interval * SECONDS[unit], seconds, rel_tol=0.05):
            raise InputError(
                f"a frame interval of {interval:g} means minutes, but the file states "
                f"{seconds / SECONDS[unit]:g} {unit}; leave it out or, if the file is wrong, also "
                "give time_unit='min' (--time-unit min)"
            )


def time_scale(file: Calibration, user: Calibration) -> tuple[float, str]:
    """The frame interval and its unit."""
    unit = None if user.time_unit is None else normal_unit(user.time_unit)
    if user.frame_interval is not None:
        interval = check_positive("frame_interval", user.frame_interval)
        if unit is None:
            _check_minutes(file, interval)
        return interval, unit or "min"
    stated = normal_unit(file.time_unit or "frame")
    unit = unit or (stated if file.frame_interval else "frame")
    if unit == "frame":
        return 1.0, unit
    if not file.frame_interval:
        raise InputError(f"a time unit of {unit} needs frame_interval (--frame-interval) as well")
    convertible = stated in SECONDS and unit in SECONDS
    return file.frame_interval * (SECONDS[stated] / SECONDS[unit] if convertible else 1.0), unit
