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


def length_scale(file: Calibration, user: Calibration) -> tuple[float, str]:
    """The factor for a file's coordinates, and their unit after it."""
    stated = normal_unit(file.length_unit or "px")
    if user.pixel_size is None:
        unit = stated if user.length_unit is None else normal_unit(user.length_unit)
        convertible = stated in MICROMETRES and unit in MICROMETRES
        return (MICROMETRES[stated] / MICROMETRES[unit] if convertible else 1.0), unit
    size = check_positive("pixel_size", user.pixel_size)
    if user.length_unit is not None:
        return size, normal_unit(user.length_unit)
    if stated in MICROMETRES and not math.isclose(size, MICROMETRES[stated]):
        raise InputError(
            f"positions are already in {stated}, so a pixel size of {size:g} would scale them "
            "twice; leave it out or, if the file's unit is wrong, also give length_unit='µm' "
            "(--length-unit µm)"
        )
    return size, "µm"


def time_scale(file: Calibration, user: Calibration) -> tuple[float, str]:
    """The frame interval and its unit."""
    unit = None if user.time_unit is None else normal_unit(user.time_unit)
    if user.frame_interval is not None:
        return check_positive("frame_interval", user.frame_interval), unit or "min"
    stated = normal_unit(file.time_unit or "frame")
    unit = unit or (stated if file.frame_interval else "frame")
    if unit == "frame":
        return 1.0, unit
    if not file.frame_interval:
        raise InputError(f"a time unit of {unit} needs frame_interval (--frame-interval) as well")
    convertible = stated in SECONDS and unit in SECONDS
    return file.frame_interval * (SECONDS[stated] / SECONDS[unit] if convertible else 1.0), unit
