import jax.numpy as jnp
import numpy as np
import pytest

import jaxmig as jm
from jaxmig.walk.laws import Gamma, Gaussian, Law

VALUES = {"mean_r": np.array([0.5, 3]), "sd_r": np.array([1, 0.005]), "kappa": np.array([0, 100.0])}


@pytest.fixture(autouse=True)
def forget_new_laws(monkeypatch):
    monkeypatch.setattr(Law, "_known", dict(Law._known))


def test_built_in_laws_are_normalised_at_their_extremes():
    Gamma().check_normalised(VALUES)
    Gamma().check_normalised(VALUES | {"kappa": np.array([-100, -0.5])})
    values = np.array([[0, 50], [1, 0.005], [3.5, 0.1]])
    Gaussian().check_normalised(dict(zip(["mu_r", "sigma_r", "sigma_theta"], values, strict=True)))


@pytest.mark.parametrize(
    ("method", "wrong"),
    [
        ("turn_density", lambda value: 2 * value),
        ("distance_log_density", lambda value: value + jnp.log(1.05)),
        ("distance_cdf", lambda value: value / 2),
    ],
)
def test_a_law_that_lacks_a_constant_is_not_compared(method, wrong):
    def changed(self, *arguments):
        return wrong(getattr(Gamma, method)(self, *arguments))

    law = type("Sloppy", (Gamma,), {"name": "sloppy", method: changed})
    with pytest.raises(jm.InputError, match=f"its {method} must"):
        Law.find(law).check_normalised(VALUES)


@pytest.mark.parametrize(
    ("base", "body", "cause"),
    [
        (Gamma, {}, "name of its own"),
        (jm.StepLaw, {"name": "mine"}, "needs parameters"),
        (Gamma, {"name": "mine", "parameters": (jm.Parameter("speed", 1, 2, (1, 2)),)}, "distinct"),
        (jm.StepLaw, {"name": "mine", "parameters": Gamma.parameters}, "incomplete"),
    ],
)
def test_an_unfinished_law_is_refused(base, body, cause):
    with pytest.raises(jm.InputError, match=cause):
        Law.find(type("Mine", (base,), body))
