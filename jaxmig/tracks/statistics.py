"""Motility statistics that assume no model of states, per track and pooled."""

import numpy as np
import pandas as pd

from jaxmig.tracks.curves import fit_furth, msd
from jaxmig.tracks.table import Tracks, check_tracks


def _track_sums(tracks: Tracks) -> pd.DataFrame:
    steps = check_tracks(tracks).step_arrays()
    turned = ~np.isnan(steps.turn)
    terms = {
        "steps": None,
        "length": steps.length,
        "dx": steps.dx,
        "dy": steps.dy,
        "zero": steps.length == 0,
        "turns": turned,
        "cos": np.where(turned, np.cos(steps.turn), 0),
    }
    sums = {name: np.bincount(steps.track, term, tracks.n_tracks) for name, term in terms.items()}
    return pd.DataFrame(sums, tracks.ids).assign(net=np.hypot(sums["dx"], sums["dy"]))


def track_statistics(tracks: Tracks, max_lag: int = 20) -> pd.DataFrame:
    """Describe each track. Only steps count: a gap adds neither path, displacement nor time.

    Parameters
    ----------
    max_lag
        The last lag of the MSD, in frames, that the Fürth fit uses.

    Returns
    -------
    DataFrame
        Indexed by track: points, steps, path_length, displacement (the length of the summed
        steps), direction (its angle in radians), speed (length per time unit), persistence,
        straightness (displacement / path_length), and the columns of `fit_furth`. NaN where a
        track is too short or too still to have a value.

    Examples
    --------
    >>> jm.track_statistics(tracks)["speed"].median()
    """
    sums = _track_sums(tracks)
    columns = {
        "points": np.bincount(tracks.point_arrays()[0]),
        "steps": sums["steps"],
        "path_length": sums["length"],
        "displacement": sums["net"],
        "direction": np.arctan2(sums["dy"], sums["dx"]).where(sums["net"] > 0),
        "speed": sums["length"] / sums["steps"] / tracks.frame_interval,
        "persistence": sums["cos"] / sums["turns"],
        "straightness": sums["net"] / sums["length"],
    }
    furth = fit_furth(msd(tracks, max_lag, per_track=True)).reindex(tracks.ids)
    return pd.DataFrame(columns).assign(**furth)


def rayleigh_test(tracks: Tracks) -> pd.DataFrame:
    """Test for a preferred direction, which the walk model assumes there is not.

    Each track gives one direction, that of its summed steps. Steps of one cell are correlated, so
    a test on steps would find a direction in any persistent walk.

    Returns
    -------
    DataFrame
        One row: n (tracks that moved), direction (radians), resultant (0 to 1) and p_value.

    Examples
    --------
    >>> jm.rayleigh_test(tracks)["p_value"].item()
    """
    sums = _track_sums(tracks)
    moved = sums[sums["net"] > 1e-12 * sums["length"]]
    n = len(moved)
    mean = complex(*(moved[axis].div(moved["net"]).mean() for axis in ("dx", "dy")))
    # Zar's approximation: p = exp(√(1 + 4n + 4(n² − R²)) − (1 + 2n)), with R = n |mean|.
    p_value = np.exp(np.sqrt(1 + 4 * n + 4 * n**2 * (1 - abs(mean) ** 2)) - (1 + 2 * n))
    row = {"n": n, "direction": np.angle(mean), "resultant": abs(mean)}
    return pd.DataFrame([row | {"p_value": p_value if n > 1 else np.nan}])


def prefers_direction(tracks: Tracks) -> bool:
    """Whether `rayleigh_test` leaves no doubt of a preferred direction."""
    return bool(rayleigh_test(tracks)["p_value"].item() < 0.001)


def mean_reversal(tracks: Tracks) -> float:
    """The mean cosine of the turns if it is clearly negative, and otherwise 0."""
    turn = tracks.step_arrays().turn
    cosine = np.cos(turn[~np.isnan(turn)])
    clear = cosine.sum() < -max(0.05 * len(cosine), 4 * (len(cosine) / 2) ** 0.5)
    return float(cosine.mean()) if clear else 0.0


def split_tracks(tracks: Tracks, by: str | None) -> dict[object, Tracks]:
    """The tracks of each value of the column `by`, or all of them as "all"."""
    if by is None:
        return {"all": tracks}
    labels = tracks.labels(by)
    return {name: tracks.select(ids.index) for name, ids in labels.groupby(labels)}


def motility(tracks: Tracks, by: str | None = None, max_lag: int = 20) -> pd.DataFrame:
    """Describe all tracks together, or each group of them.

    Parameters
    ----------
    by
        A column that is constant within each track, such as "condition".
    max_lag
        The last lag of the MSD, in frames, that the Fürth fit uses.

    Returns
    -------
    DataFrame
        A row per group, or one called "all": tracks, steps, zero_step_share, speed and
        persistence (means over steps), straightness (mean over tracks), the columns of
        `fit_furth`, and direction and rayleigh_p from `rayleigh_test`.

    Examples
    --------
    >>> jm.motility(tracks, by="condition")
    """
    rows = {}
    for name, group in split_tracks(check_tracks(tracks), by).items():
        sums, rayleigh = _track_sums(group), rayleigh_test(group).iloc[0]
        total = sums.sum()
        steps, turns = total["steps"] or np.nan, total["turns"] or np.nan
        rows[name] = {
            "tracks": group.n_tracks,
            "steps": group.n_steps,
            "zero_step_share": total["zero"] / steps,
            "speed": total["length"] / steps / group.frame_interval,
            "persistence": total["cos"] / turns,
            "straightness": (sums["net"] / sums["length"]).mean(),
            **fit_furth(msd(group, max_lag)).iloc[0],
            "direction": rayleigh["direction"],
            "rayleigh_p": rayleigh["p_value"],
        }
    return pd.DataFrame(list(rows.values()), pd.Index(list(rows), name=by or "group"))
