"""The batches and layouts that a GPU gets, run on whatever device is here."""

import jax
import numpy as np
import pytest
from walks import STICKY, VALIDATION

import jaxmig as jm


def results():
    walk = jm.Walk(**VALIDATION, transition=STICKY)
    table = jm.simulate(walk, 12, 40).to_frame()
    tracks = jm.Tracks(table.assign(well=table["track"] % 2))
    fit, edge = jm.fit(tracks, chains=8), jm.fuzzy.simulate_protrusion(10, 60)
    return [
        fit.summary(),
        jm.bootstrap(fit, 20).samples,
        jm.fit_groups(tracks, "well", chains=8).groups["log_likelihood"],
        jm.sweep_likelihood(tracks, walk, {"mu_r_2": [4, 5, 6]}),
        jm.parallel_pdf(np.linspace(-9, 9, 1000), 5, 1, 0.5),
        jm.FuzzyARX("velocity", ["actin"]).fit(edge).predict(edge, "free"),
    ]


def test_wide_batches_give_what_a_cpus_small_pieces_give(monkeypatch):
    usual = results()
    other = "gpu" if jax.default_backend() == "cpu" else "cpu"
    monkeypatch.setattr(jax, "default_backend", lambda: other)
    jax.clear_caches()  # the layout is chosen when a kernel is traced
    try:
        for ours, theirs in zip(results(), usual, strict=True):
            assert np.asarray(ours) == pytest.approx(np.asarray(theirs), rel=1e-3, nan_ok=True)
    finally:
        jax.clear_caches()
