import subprocess
import sys


def loaded_after(code):
    script = f"{code}\nimport sys\nprint(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, check=True
    )
    return set(done.stdout.split())


def test_help_loads_nothing_heavy():
    code = "import jaxmig.cli\ntry: jaxmig.cli.main(['--help'])\nexcept SystemExit: pass"
    assert not loaded_after(code) & {"jax", "pandas"}


def test_reading_tracks_does_not_load_jax():
    assert "jax" not in loaded_after("import jaxmig as jm; jm.read_tracks, jm.msd")


def test_fitting_changes_no_jax_setting_and_loads_no_sampler_or_plotter():
    code = """
import jax
before = dict(jax.config.values)
import jaxmig as jm
jm.fit(jm.simulate(jm.Walk(mu_r=1, sigma_r=1, sigma_theta=1)), n_states=1)
assert all(jax.config.values[name] == value for name, value in before.items())
"""
    assert not loaded_after(code) & {"numpyro", "arviz", "matplotlib"}
