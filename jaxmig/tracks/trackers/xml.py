"""The XML files of TrackMate, Icy and the ISBI 2012 challenge, streamed."""

import math
from array import array
from collections import Counter
from xml.sax import SAXParseException
from xml.sax.handler import ContentHandler
from xml.sax.xmlreader import AttributesImpl

import numpy as np
import pandas as pd
from defusedxml import DefusedXmlException
from defusedxml.expatreader import create_parser

from jaxmig.errors import InputError
from jaxmig.files.saved import StrPath
from jaxmig.files.source import read_blocks
from jaxmig.tracks.placeholders import PREDICTED
from jaxmig.tracks.spots import Spots
from jaxmig.tracks.units import Calibration

# Element: the attributes to keep.
_KEPT = {
    "Spot": ("ID", "FRAME", "POSITION_X", "POSITION_Y", "POSITION_Z", "POSITION_T"),
    "Edge": ("SPOT_SOURCE_ID", "SPOT_TARGET_ID"),
    "TrackID": ("TRACK_ID",),
    "detection": ("t", "x", "y", "z", "type"),
    "particle": ("nSpots",),
}
_OPTIONAL = ("POSITION_Z", "POSITION_T", "z", "nSpots", "type")
_ROOTS = ("TrackMate", "Tracks", "root", "TrackContestISBI2012")
_SETTINGS = (*_ROOTS, "Model", "ImageData", "FilteredTracks")
_VIRTUAL = 2  # Icy's type for a detection that bridges a gap


class _Handler(ContentHandler):
    """Keeps a few numbers of each element, with the track it lies in, and builds no tree."""

    def __init__(self) -> None:
        self.values = {tag: array("d") for tag in _KEPT}
        self.settings: dict[str, dict[str, str]] = {}
        self.track = -1.0
        self.icy_ids: list[str] = []

    def startElement(self, name: str, attrs: AttributesImpl) -> None:
        if not self.settings and name not in _ROOTS:
            raise ValueError(f"<{name}> starts none of the XML files of TrackMate, Icy or ISBI")
        if name in _SETTINGS:
            self.settings[name] = dict(attrs.items())
        elif name == "Track":
            self.track = _number(attrs, "TRACK_ID")
        elif name == "track":
            self.track += 1
            self.icy_ids.append(attrs.get("id", ""))
        elif name in _KEPT:
            self.track += name == "particle"
            self.values[name].extend([self.track, *(_number(attrs, key) for key in _KEPT[name])])

    def table(self, tag: str) -> pd.DataFrame:
        columns = ["track", *_KEPT[tag]]
        return pd.DataFrame(np.reshape(self.values[tag], (-1, len(columns))), columns=columns)

    def interval(self, tag: str, key: str) -> float | None:
        try:
            value = float(self.settings[tag][key])
        except KeyError, ValueError:
            return None
        return value if 0 < value < math.inf else None

    def unit(self, tag: str, key: str) -> str | None:
        return self.settings.get(tag, {}).get(key, "").strip() or None


def _number(attrs: AttributesImpl, key: str) -> float:
    text = attrs.get(key, "nan" if key in _OPTIONAL else "missing")
    try:
        return float(text)
    except ValueError:
        raise ValueError(f"{key} is {text[:60]!r}, which is not a number") from None


def read_xml(path: StrPath) -> Spots:
    """Read a TrackMate model, its Tracks export, or the tracks of Icy or ISBI."""
    handler, parser = _Handler(), create_parser()
    parser.setContentHandler(handler)
    try:
        for block in read_blocks(path, 2**20):
            parser.feed(block)
        parser.close()
    except InputError:
        raise
    except SAXParseException as error:
        raise InputError(
            f"{path}, line {error.getLineNumber()}: the XML is cut short or damaged "
            f"({error.getMessage()})"
        ) from None
    except DefusedXmlException:
        raise InputError(f"{path} declares XML entities, which are not expanded") from None
    except (ValueError, LookupError) as error:
        raise InputError(f"{path}, line {parser.getLineNumber()}: {error}") from None
    read = {"TrackMate": _model, "Tracks": _export}.get(next(iter(handler.settings)), _detections)
    spots = read(handler, str(path))
    spots.table.attrs["path"] = str(path)
    return spots


def _model(handler: _Handler, name: str) -> Spots:
    table, edges = handler.table("Spot").drop(columns="track"), handler.table("Edge")
    notes: Counter[str] = Counter()
    ends = list(_KEPT["Edge"])
    track_of = edges.melt("track", ends).drop_duplicates("value").set_index("value")["track"]
    table["track"] = table["ID"].map(track_of)
    if "FilteredTracks" in handler.settings:
        shown = handler.table("TrackID")["TRACK_ID"]
        hidden = edges["track"][~edges["track"].isin(shown)].unique()
        notes["tracks left out by TrackMate's track filter"] = len(hidden)
        table, edges = table[~table["track"].isin(hidden)], edges[~edges["track"].isin(hidden)]
    if edges.empty:
        raise InputError(f"{name} has no tracks, or its track filter hides them all")
    time_unit = handler.unit("Model", "timeunits")
    table.attrs["units"] = {"POSITION_T": time_unit or ""}
    interval = handler.interval("ImageData", "timeinterval")
    calibration = Calibration(handler.unit("Model", "spatialunits"), time_unit, interval)
    return Spots(name, table, edges[ends], calibration, notes)


def _export(handler: _Handler, name: str) -> Spots:
    table = handler.table("detection").rename(columns={"t": "frame"}).drop(columns="type")
    stated = handler.table("particle").set_index("track")["nSpots"]
    # The export writes one spot per frame, from any branch, and does not say where the branches
    # were. No link of such a track is certain, and a cut by length would bias the steps.
    flattened = table["track"].map(stated) > table.groupby("track")["x"].transform("size")
    if len(table) and flattened.all():
        raise InputError(
            f"{name}: every track divides or merges, and the Tracks export mixes their branches; "
            "read the XML that TrackMate's Save button writes"
        )
    text = "tracks left out because the export mixes their branches (TrackMate's own XML does not)"
    calibration = Calibration(
        handler.unit("Tracks", "spaceUnits"),
        handler.unit("Tracks", "timeUnits"),
        handler.interval("Tracks", "frameInterval"),
    )
    notes = Counter({text: table["track"][flattened].nunique()})
    return Spots(name, table[~flattened], None, calibration, notes)


def _detections(handler: _Handler, name: str) -> Spots:
    table = handler.table("detection").rename(columns={"t": "frame"})
    virtual = table.pop("type") == _VIRTUAL
    ids = pd.Series(handler.icy_ids, dtype=str)
    if len(ids) and ids.is_unique and ids.str.fullmatch(r"-?[0-9]{1,15}").all():
        table["track"] = table["track"].map(ids.astype(int))
    return Spots(name, table[~virtual], notes=Counter({PREDICTED: int(virtual.sum())}))
