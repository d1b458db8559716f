import jax
import numpy as np

import jaxmig as jm
from jaxmig.fitting.space import Space
from jaxmig.uncertainty.curvature import curvature
from jaxmig.walk.lanes import pack
from jaxmig.walk.observation import observe


def test_matches_the_normal_law_far_from_zero():
    """With μr ≫ σr and no outliers, lengths are a normal sample with a known information."""
    walk = jm.Walk(mu_r=10, sigma_r=1, sigma_theta=0.4)
    tracks, space = jm.simulate(walk, 5, 40), Space(walk.kind)
    observation = observe(tracks, outlier_rate=0)._replace(scale=1.0)
    with jax.enable_x64():
        kernel = jax.jit(curvature, static_argnums=(0, 3))
        found = kernel(
            space, space.coordinates(walk), pack(tracks.step_arrays(), observation)[0], 5
        )
    residual = tracks.steps().assign(e=lambda t: t["length"] - 10, e2=lambda t: t["e"] ** 2 - 1)
    by_track = residual.groupby("track")[["e", "e2"]].sum().to_numpy()
    # The coordinates are log(μr + 0.2) and log σr.
    np.testing.assert_allclose(np.asarray(found.scores)[:, :2], by_track * [10.2, 1], atol=0.01)
    expected = 2 * (residual["e"] ** 2).sum()
    np.testing.assert_allclose(np.asarray(found.information)[1, 1], expected, rtol=1e-4)
