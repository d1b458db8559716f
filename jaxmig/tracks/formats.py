"""What trackers call their columns. A new layout of a long table is an entry in `_FORMATS`.

Names are written as `name_key` writes them. Each role has groups of names, and the first group
with a match decides. ``*name`` may follow any prefix that keeps its meaning, as in
``Nuclei - Centroid X``. ``+name`` is too short for that, and may follow only a word for a cell or
a prefix that the table's other roles share.
"""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from jaxmig.tracks.names import ending_in, endings, matching, name_words


def _numbered(*stems: str) -> str:
    return " ".join(s + end for s in stems for end in ["", "id", "n", "no", "nr", "num", "number"])


def _marked(mark: str, keys: str) -> str:
    return " ".join(mark + key for key in keys.split())


def _axis(axis: str) -> list[str]:
    words = "position pos centroid center centre coord coordinate location locationcenter"
    keys = " ".join(f"{word}{axis} {axis}{word}" for word in words.split())
    return [axis, keys, f"{axis}m", f"*locationcenter{axis}", _marked("*", keys), f"+{axis}"]


def _positions(**last_resorts: str) -> dict[str, list[str]]:
    return {axis: [*_axis(axis)[:2], keys] for axis, keys in last_resorts.items()}


_TRACK = [
    _numbered("track") + " idoftrack",
    _numbered("particle", "trajectory", "traj", "tracklet") + " trackindex trackname tid",
    "*trackobjectslabel",
    "*trackid *trackingid *tracknumber *trackingnumber *tracklabel *trackinglabel *trackedid "
    "*trackerid *trackletid *trajectoryid +track +particle",
]
# These name the track in some tools, and in others each single spot.
VAGUE_IDS = ["id", "object objectid label"]
NAMES: dict[str, list[str]] = {
    "track": [*_TRACK, _numbered("cell") + " cellname", *VAGUE_IDS],
    "frame": [
        _numbered("frame") + " frames frameindex",
        "timeindex timepoint timestep",
        "+frame +framenumber +timepoint",
    ],
    "time": [
        "t time positiont",
        "timestamp elapsedtime seconds minutes hours",
        "timepoint +t +time",
    ],
    "x": [*_axis("x"), "cellcol col column"],
    "y": [*_axis("y"), "cellrow row"],
    "z": _axis("z"),
    "spot": ["spotid nodeid", "id"],
    "parent": ["parenttrackid parenttrack", "parent"],
    "condition": ["condition"],
    "replicate": ["replicate"],
}
# A slice is a frame only where nothing else tells the time; otherwise it is a depth.
LAST_RESORT_FRAME = [_numbered("slice"), "imagenumber"]
_CELL_WORDS = "cell cells nucleus nuclei nuc spot spots object objects particle point"
# After one of these words, a name means something else: "Parent track ID", "Start position X".
_OTHER_MEANINGS = (
    "parent mother daughter child root previous prev next source target start end first last "
    "initial final min max mean median std sd delta diff d relative rel normalized normalised "
    "stage well field image box bbox ellipse edge track of"
)


class Format(NamedTuple):
    """A tracker's table, known by the columns of its `signature`."""

    name: str
    signature: str
    names: Mapping[str, list[str]] = {}  # replaces the usual names of these roles
    lineages: bool = False  # daughters keep their mother's track id
    calibrated: bool = False  # positions are in the image's unit, stated or not
    refusal: str = ""  # for a table that holds no positions


_FORMATS = [
    Format(
        "edges",
        "spotsourceid spottargetid",
        refusal="is a TrackMate edge table; read the spot table, and give this one as edges= "
        "(--edges)",
    ),
    Format(
        "Mastodon links",
        "*sourcespotid *targetspotid",
        refusal="is a Mastodon link table; read the spot table, and give this one as edges= "
        "(--edges)",
    ),
    Format(
        "TrackMate tracks",
        "trackid numberspots",
        refusal="is TrackMate's track table, which holds no positions; give the spot table",
    ),
    Format(
        "Imaris",
        "positionx category",
        {
            "track": ["trackid", "parent"],
            "frame": ["timeindex", "time"],
            "time": [*NAMES["time"], "birth"],
            "parent": [],
        },
    ),
    Format(
        "Imaris statistic",
        "unit category id",
        refusal="is an Imaris table with no positions; read the Position table, with its Time "
        "table beside",
    ),
    Format(
        "TrackMate",
        "positionx positiont",
        {"track": NAMES["track"][: -len(VAGUE_IDS)]},
        lineages=True,
        calibrated=True,
    ),
    Format("Mastodon", "spotframe spottrackid", lineages=True),
    Format(
        "CellProfiler",
        "*trackobjectsparentobjectnumber",
        {"track": _TRACK, "frame": [*NAMES["frame"][:2], "*imagenumber", "*groupindex"]},
        lineages=True,
    ),
    Format("Livecyte", "trackingid lineageid", {"parent": ["parentid"]}),
    Format(
        "ilastik",
        "labelimageid",
        {
            axis: [*_axis(axis)[:2], f"objectcenter{i}", f"centeroftheobject{i}"]
            for i, axis in enumerate("xyz")
        },
    ),
    Format("MTrackJ", "tid pid", {"point": ["pid"]}),
    Format(
        "napari 3D",
        "axis0 axis1 axis2 axis3",
        {"frame": ["frame", "axis0"], **_positions(z="axis1", y="axis2", x="axis3")},
    ),
    Format(
        "napari",
        "axis0 axis1 axis2",
        {"frame": ["frame", "axis0"], **_positions(y="axis1", x="axis2")},
    ),
    Format(
        "scikit-image 3D",
        "centroid0 centroid2",
        _positions(z="centroid0", y="centroid1", x="centroid2"),
    ),
    Format("scikit-image", "centroid0", _positions(y="centroid0", x="centroid1")),
    Format("plain", ""),
]


def find_format(labels: Iterable[Any]) -> Format:
    """The first format whose signature is among `labels`."""
    labels = list(labels)

    def has(key: str) -> bool:
        return bool(ending_in(labels, key[1:]) if key[0] == "*" else matching(labels, key))

    return next(each for each in _FORMATS if all(map(has, each.signature.split())))


def named(labels: list[Any], group: str) -> list[Any]:
    """The labels that have one of the names in `group`."""
    keys, cells = set(group.split()), set(_CELL_WORDS.split())
    others = set(_OTHER_MEANINGS.split())
    clocks = ending_in(labels, "frame t time") if "+" in group else []
    tracks = ending_in(labels, "track trackid particle y") if clocks else []
    shared = {name_words(label)[:-1] for label in clocks}
    shared &= {prefix for label in tracks for prefix, _ in endings(label)}

    def fits(prefix: tuple[str, ...], key: str) -> bool:
        if not prefix:
            return bool(keys & {key, f"*{key}"})
        if f"+{key}" in keys and (prefix in shared or set(prefix) <= cells):
            return True
        return f"*{key}" in keys and not others.intersection(prefix)

    return [label for label in labels if any(fits(*cut) for cut in endings(label))]


def has_positions(labels: list[Any]) -> bool:
    """Whether these are the column names of a table of positions."""
    names = NAMES | dict(find_format(labels).names)
    return all(named(labels, " ".join(names[axis])) for axis in "xy")
