"""The published estimator: least squares between the histogram of Δx∥ and its density."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array

from jaxmig.errors import InputError, check_choice, check_count, check_positive
from jaxmig.fitting.estimate import Estimate
from jaxmig.fitting.prediction import carried_components
from jaxmig.fitting.search import Problem
from jaxmig.fitting.space import Space
from jaxmig.tracks import Tracks
from jaxmig.walk.arrays import Numbers, namespace
from jaxmig.walk.components import (
    gaussian_values,
    parallel_pdf,
    perpendicular_cdf,
    perpendicular_pdf,
)
from jaxmig.walk.laws import Gaussian
from jaxmig.walk.model import Kind, Walk, check_walk
from jaxmig.walk.switching import Independent

COMPONENTS = ("parallel", "perpendicular")
_DENSITIES = parallel_pdf, perpendicular_pdf
# The density diverges at 0, so the zero bin takes its mean at these shares of the bin's width.
_ZERO_POINTS = np.array([-0.5, -0.01, 0.01, 0.5])


class Histogram(NamedTuple):
    """Equal bins, one of them centred on 0. The end bins take the tails."""

    centres: Numbers
    density: Numbers
    width: Numbers

    @classmethod
    def of(cls, values: np.ndarray, bins: int) -> Histogram:
        centres, width = np.linspace(values.min(), values.max(), bins, retstep=True)
        if width <= 1e-9 * np.abs(values).max():
            raise InputError("the steps are all alike, so they have no histogram")
        empty = cls(centres - centres[np.abs(centres).argmin()], None, width)
        if centres[0] > width / 2 or centres[-1] < -width / 2:
            # No step is near 0. Shifting the nearest centre there would leave the steps behind.
            empty = empty._replace(
                centres=centres - centres[0] + width * np.round(centres[0] / width)
            )
        return empty._replace(
            density=np.bincount(empty.bin(values), minlength=bins) / (len(values) * width)
        )

    def bin(self, values: np.ndarray) -> np.ndarray:
        """The bin of each value, counted from 0."""
        return np.searchsorted(self.centres[:-1] + self.width / 2, values)


def histogram_values(walk: Walk) -> list[Numbers]:
    """The parameters that the histogram's density takes, if `walk` is of the paper's kind."""
    values = gaussian_values(walk, "the histogram's density")
    if walk.kind.pooling:
        raise InputError("the histogram's density is that of identical cells; use pooling=False")
    return values


def binned_density(walk: Walk, histogram: Histogram, component: int) -> Numbers:
    """Each state's weighted density (state, bin) as the histogram would show it. NumPy or JAX."""
    xp = namespace(histogram.centres)
    near_zero = xp.asarray(_ZERO_POINTS, histogram.centres.dtype) * histogram.width
    points = xp.concatenate([near_zero, histogram.centres])[None]
    values = (value[:, None] for value in histogram_values(walk))
    density = walk.weight[:, None] * _DENSITIES[component](points, *values)
    return xp.where(
        histogram.centres[None] == 0, density[:, :4].mean(1, keepdims=True), density[:, 4:]
    )


def squared_error(walk: Walk, histograms: tuple[Histogram, ...]) -> Numbers:
    """The SSE over the histograms of Δx∥ and, if there is a second, Δy⊥. NumPy or JAX."""
    return sum(
        ((binned_density(walk, histogram, component).sum(0) - histogram.density) ** 2).sum()
        for component, histogram in enumerate(histograms)
    )


def relative_error(space: Space, z: Array, histograms: tuple[Histogram, ...]) -> Array:
    """The SSE as a share of that of a density of zero."""
    return squared_error(space.walk(z), histograms) / sum(jnp.sum(h.density**2) for h in histograms)


def kept_components(tracks: Tracks, max_step: float | None) -> tuple[np.ndarray, np.ndarray]:
    """Δx∥ and Δy⊥ (2, step) of the steps that the histograms count, and which steps those are."""
    components = np.array(carried_components(tracks.step_arrays()))
    kept = np.abs(components).max(0) < (np.inf if max_step is None else max_step)
    return components[:, kept], kept


def histogram_problem(components: np.ndarray, n_states: int, bins: int, both: bool) -> Problem:
    """The problem of fitting the histograms of `components` (2, step), in median steps."""
    space = Space(Kind(Gaussian(), Independent(), n_states))
    histograms = tuple(Histogram.of(values, bins) for values in components[: 1 + both])
    box = space.box(histograms[0].width / 5)
    lengths = np.hypot(*components)
    size = 160 * n_states * bins
    return Problem(relative_error, space, histograms, box, size, lengths[lengths > 0])


@dataclass(frozen=True, eq=False, repr=False)
class HistogramOptimum(Estimate):
    """A walk fitted to the histogram of Δx∥.

    Attributes
    ----------
    bins, max_step, both
        The settings of the fit.
    """

    KIND: ClassVar[str] = "histogram_fit"
    _PREDICTION: ClassVar[str] = "window"

    bins: int
    max_step: float | None
    both: bool

    @cached_property
    def _components(self) -> np.ndarray:
        return kept_components(self.tracks, self.max_step)[0]

    @cached_property
    def problem(self) -> Problem:
        return histogram_problem(
            self._components / self.observation.scale, self.model.n_states, self.bins, self.both
        )

    @cached_property
    def sse(self) -> float:
        """The summed squared error that was minimised, in the tracks' length unit to the −2."""
        return self.sse_of(self.model)

    def sse_of(self, model: Walk) -> float:
        """The SSE of another Gaussian walk, such as a published one, on the same histogram."""
        model, scale = check_walk(model), self.observation.scale
        return float(squared_error(model.rescaled(1 / scale), self.problem.data)) / scale**2

    def histogram(self, component: str = "parallel") -> pd.DataFrame:
        """The histogram of Δx∥, or with "perpendicular" of Δy⊥, beside the fitted density.

        Returns
        -------
        DataFrame
            A row per bin: centre, observed, fitted, and its parts state_1 .. state_K.
        """
        check_choice("component", component, COMPONENTS)
        which, scale = COMPONENTS.index(component), self.observation.scale
        histogram = Histogram.of(self._components[which] / scale, self.bins)
        parts = binned_density(self.model.rescaled(1 / scale), histogram, which) / scale
        columns = {
            "centre": histogram.centres * scale,
            "observed": histogram.density / scale,
            "fitted": parts.sum(0),
        }
        return pd.DataFrame(columns | {f"state_{k + 1}": part for k, part in enumerate(parts)})

    @cached_property
    def perpendicular_mismatch(self) -> float:
        """The consistency check: the share of Δy⊥ that the fit puts in other bins than the data do.

        It runs from 0 to 1. What sampling alone would give is subtracted.
        """
        model, values = self.model, self._components[1]
        if not np.ptp(values) > 1e-9 * self.observation.scale:
            return 1.0
        histogram = Histogram.of(values, self.bins)
        reach = self.max_step or np.inf
        edges = np.clip(
            [-np.inf, *(histogram.centres[:-1] + histogram.width / 2), np.inf], -reach, reach
        )
        expected = np.diff(
            perpendicular_cdf(edges[:, None], model.mu_r, model.sigma_r, model.sigma_theta)
            @ model.weight
        )
        expected = expected.clip(0) / expected.sum()
        noise = np.sqrt(2 / np.pi * expected * (1 - expected) / len(values))
        return max(
            0.0, float((np.abs(histogram.density * histogram.width - expected) - noise).sum() / 2)
        )

    @property
    def warnings(self) -> list[str]:
        found = super().warnings
        if self.perpendicular_mismatch > 0.1 and not self.both:
            found.append(
                "The fit does not reproduce the perpendicular steps; try fitting both components."
            )
        return found

    def _headline(self) -> str:
        n, unit = self.model.n_states, self.tracks.length_unit
        cut = "" if self.max_step is None else f" under {self.max_step:g} {unit}"
        return (
            f"Histogram fit of {n} state{'s' * (n > 1)}: {self._components.shape[1]:,} steps"
            f"{cut} in {self.bins} bins; SSE {self.sse:.4g}; "
            f"perpendicular mismatch {self.perpendicular_mismatch:.1%}"
        )

    def _own_fields(self) -> dict[str, Any]:
        return {"bins": self.bins, "max_step": self.max_step, "both": self.both}

    @classmethod
    def _read_own_fields(cls, content: dict[str, Any], model: Walk) -> dict[str, Any]:
        return checked_binning(content["bins"], content["max_step"], content["both"])


def checked_binning(bins: object, max_step: object, both: object) -> dict[str, Any]:
    """The settings of a histogram by name, if they are usable."""
    max_step = None if max_step is None else check_positive("max_step", max_step)
    return {"bins": check_count("bins", bins, 5, 2000), "max_step": max_step, "both": bool(both)}
