"""The likelihood as a public JAX function, for ``jit``, ``grad``, ``vmap`` and NumPyro."""

from dataclasses import dataclass, field, replace

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import ArrayLike

from jaxmig.errors import InputError
from jaxmig.fitting.data import Data
from jaxmig.fitting.evaluation import Evaluation
from jaxmig.fitting.optimum import Optimum
from jaxmig.fitting.options import Choice, Options
from jaxmig.plan import track_slots
from jaxmig.tracks import Tracks
from jaxmig.walk import cells, likelihood
from jaxmig.walk.arrays import Numbers, Values, is_traced
from jaxmig.walk.integration import even_quadrature
from jaxmig.walk.lanes import MISLINKED, Lanes
from jaxmig.walk.laws import Autoregressive
from jaxmig.walk.model import Kind, Walk, check_walk

# Of cell_sd over the relative SD of a state's lengths, for which the even grid is fine enough.
_WIDEST = 3.0


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class TrackData:
    """Tracks as a pytree, whose likelihood is a pure JAX function of a `Walk`.

    Arrays over tracks follow ``tracks.ids``. Lengths are in the tracks' unit, and the precision
    is JAX's own: float32 unless 64-bit types are enabled.

    Examples
    --------
    >>> data = jm.TrackData.of(tracks)
    >>> def at(mu):
    ...     return data.log_likelihood(jm.Walk(mu_r=mu, sigma_r=1.0, sigma_theta=0.5))
    >>> jax.jit(jax.grad(at))(5.0)
    """

    lanes: Lanes
    scale: Numbers
    n_moves: Numbers  # (n_tracks,), the steps whose likelihood is a density of length
    step_weighting: Numbers
    kind: Kind = field(metadata={"static": True})
    longest: int = field(metadata={"static": True})  # steps of a track, rounded up

    @classmethod
    def of(
        cls,
        source: Tracks | Optimum,
        *,
        resolution: float | None = None,
        outlier_rate: float = 1e-3,
        mislinks: bool = False,
    ) -> TrackData:
        """The data of `Tracks`, with these options of `fit`; or those of a fit, as it saw them."""
        if isinstance(source, Optimum):
            if (resolution, outlier_rate, mislinks) != (None, 1e-3, False):
                raise InputError("a fit has its own resolution, outlier_rate and mislinks")
            data, kind = source.evaluation.data, source.model.kind
            return cls.packed(data, kind, kind.law.memory, source.model.step_weighting)
        if not isinstance(source, Tracks):
            raise InputError(
                f"expected Tracks or the result of jaxmig.fit, not {type(source).__name__}"
            )
        options = Options.of(resolution=resolution, outlier_rate=outlier_rate, mislinks=mislinks)
        return cls.packed(Data.to_fit(source, options), options.kinds[0], Autoregressive.memory)

    @classmethod
    def packed(
        cls, data: Data, kind: Kind, memory: int, step_weighting: Numbers = 1.0
    ) -> TrackData:
        # JAX keeps its own copy of an array that it has seen, in the precision of that time.
        lanes = jax.tree.map(np.array, data.packed(memory).lanes)
        n_moves = lanes.by_track(lanes.kind >= MISLINKED, data.n_tracks)
        longest = 1 << int(n_moves.max()).bit_length()
        return cls(lanes, np.array(data.observation.scale), n_moves, step_weighting, kind, longest)

    def padded(self) -> TrackData:
        """With empty tracks added, so that data of similar size share a compiled program."""
        more = track_slots(self.n_tracks) - self.n_tracks
        return replace(self, n_moves=np.pad(self.n_moves, (0, more)), longest=0)

    @property
    def n_tracks(self) -> int:
        """The length of arrays over tracks."""
        return len(self.n_moves)

    def walk(self, values: Values, chain: ArrayLike) -> Walk:
        """A walk with the law and switching of the fit that these data come from.

        `values` are the law's parameters, each (K,), and `chain` the transition matrix or weight.
        """
        given = values | {self.kind.rule.parameters[0].name: chain}
        kind = replace(self.kind, n_states=len(jnp.asarray(chain)), pooling=False)
        return Walk.traced(kind, given)

    def _scaled(self, walk: Walk, cell_speed: ArrayLike | None) -> tuple[Walk, Lanes, Array | None]:
        """The arguments of a kernel."""
        if check_walk(walk).law.memory >= max(len(self.lanes.history.vectors), 1):
            raise InputError(
                "this law has a memory that the fit's had not; use TrackData.of(tracks)"
            )
        lanes, factor = self.lanes, None if cell_speed is None else jnp.asarray(cell_speed)
        if factor is not None and factor.shape != (self.n_tracks,):
            raise InputError(
                f"cell_speed needs one value for each of the {self.n_tracks} tracks, "
                f"not the shape {factor.shape}"
            )
        if factor is None and walk.kind.pooling:
            grid = even_quadrature(_WIDEST * self.longest**0.5, self.n_tracks, walk.n_states)
            lanes = lanes._replace(quadrature=grid)
        walk, lanes = jax.tree.map(jnp.asarray, (walk.rescaled(1 / self.scale), lanes))
        return walk, lanes, factor

    def log_likelihood(self, walk: Walk, cell_speed: ArrayLike | None = None) -> Array:
        """Of all tracks. `cell_speed` (n_tracks,) multiplies the walk's lengths in each.

        Without it, the cell speeds of a walk that has a `cell_sd` are integrated out.
        """
        walk, lanes, factor = self._scaled(walk, cell_speed)
        if factor is None:
            total = cells.total_log_likelihood(walk, lanes)
        else:
            total = likelihood.total_log_likelihood(walk, lanes, factor)
        return total - jnp.log(self.scale) * self.n_moves.sum()

    def track_log_likelihood(self, walk: Walk, cell_speed: ArrayLike | None = None) -> Array:
        """Of each track: (n_tracks,)."""
        walk, lanes, factor = self._scaled(walk, cell_speed)
        if factor is None:
            terms = cells.track_log_likelihood(walk, lanes, self.n_tracks)
        else:
            terms = likelihood.track_log_likelihood(walk, lanes, self.n_tracks, factor)
        return terms - jnp.log(self.scale) * self.n_moves


def data_for(
    model: Walk, tracks: Tracks, resolution: float | None, outlier_rate: float, mislinks: Choice
) -> Data:
    """The steps of `tracks` as a `fit` of this kind of `model` sees them."""
    kind = {"law": check_walk(model).law, "pooling": model.kind.pooling}
    options = Options.of(
        **kind, resolution=resolution, outlier_rate=outlier_rate, mislinks=mislinks
    )
    return Data.to_fit(tracks, options)


def log_likelihood(
    model: Walk | Optimum,
    tracks: Tracks,
    *,
    resolution: float | None = None,
    outlier_rate: float = 1e-3,
    mislinks: Choice = "auto",
) -> float | Array:
    """The log-likelihood of `tracks` under a walk that you give, as `fit` computes it.

    The walk's lengths are per frame, in the tracks' unit. The options are those of `fit`, so a
    Gaussian walk of identical cells is the paper's model and counts no mislinks. Give a fit in
    place of its walk to count them as it did. Under ``jit``, ``grad`` or ``vmap`` it is a JAX
    function of the walk, in JAX's precision.

    Examples
    --------
    >>> jm.log_likelihood(jm.Walk(mu_r=5, sigma_r=1, sigma_theta=0.5), tracks)
    >>> jax.grad(lambda mu: jm.log_likelihood(jm.Walk(mu_r=mu, sigma_r=1, sigma_theta=1), tracks))
    """
    if isinstance(model, Optimum):
        mislinks = model.options.mislinks if mislinks == "auto" else mislinks
        model = model.model
    data = data_for(model, tracks, resolution, outlier_rate, mislinks)
    if is_traced(model):
        return TrackData.packed(data, model.kind, model.law.memory).log_likelihood(model)
    with jax.core.eval_context():
        return float(
            Evaluation(
                Walk.of(model.kind, jax.tree.map(np.float64, model.parameters)), data
            ).scores.sum()
        )
