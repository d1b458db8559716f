import errno
import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import xarray as xr

import jaxmig as jm

GRID = {"mu_r_1": np.linspace(0.5, 2, 40), "mu_r_2": np.linspace(4, 6, 50)}
SCRIPT = """
import sys, numpy as np, jax, jaxmig as jm
from jaxmig.sweep.store import Store
assert jax.local_device_count() == 2
write, left = Store.write, [3]
def write_until_killed(*arguments):
    write(*arguments)
    left[0] -= 1
    if not left[0]:
        print(flush=True)
        sys.stdin.read()
Store.write = write_until_killed
chain = [[.9, .1], [.1, .9]]
walk = jm.Walk(mu_r=[1, 5], sigma_r=[.5, 1.5], sigma_theta=[1.5, .5], transition=chain)
grid = {"mu_r_1": np.linspace(0.5, 2, 40), "mu_r_2": np.linspace(4, 6, 50)}
jm.sweep_likelihood(jm.simulate(walk), walk, grid, out=sys.argv[1], chunk_size=333)
"""


@pytest.fixture(scope="module")
def undisturbed(walk, tracks):
    return jm.sweep_likelihood(tracks, walk, GRID)


def chunks(folder):
    return sorted((folder / "chunks").glob("[0-9]*.npz"))


def test_a_run_killed_on_two_devices_continues_on_one(walk, tracks, undisturbed, tmp_path):
    command, pipe = [sys.executable, "-c", SCRIPT, tmp_path], subprocess.PIPE
    env = os.environ | {"JAX_NUM_CPU_DEVICES": "2", "JAX_PLATFORMS": "cpu"}
    with subprocess.Popen(command, env=env, stdin=pipe, stdout=pipe) as process:
        process.stdout.readline()
        process.kill()
    kept = {path: path.stat().st_mtime_ns for path in chunks(tmp_path)}
    assert len(kept) == 3
    resumed = jm.sweep_likelihood(tracks, walk, GRID, out=tmp_path)
    xr.testing.assert_allclose(resumed, undisturbed, rtol=1e-12)
    assert len(chunks(tmp_path)) == 7
    assert kept == {path: path.stat().st_mtime_ns for path in kept}


def test_damaged_and_misplaced_chunks_are_computed_again(walk, tracks, undisturbed, tmp_path):
    jm.sweep_likelihood(tracks, walk, GRID, out=tmp_path, chunk_size=400)
    cut, flipped, empty, copied, sound = chunks(tmp_path)
    cut.write_bytes(cut.read_bytes()[:900])
    flipped.write_bytes(flipped.read_bytes()[:900] + b"12345678" + flipped.read_bytes()[908:])
    empty.write_bytes(b"")
    copied.write_bytes(sound.read_bytes())
    resumed = jm.sweep_likelihood(tracks, walk, GRID, out=tmp_path)
    xr.testing.assert_allclose(resumed, undisturbed, rtol=1e-12)


def test_a_full_disk_loses_no_finished_chunk(walk, tracks, undisturbed, tmp_path, monkeypatch):
    def until_full(path, savez=np.savez, **arrays):
        if len(chunks(tmp_path)) == 2:
            path.write_bytes(b"PK")
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        savez(path, **arrays)

    with monkeypatch.context() as patch:
        patch.setattr(np, "savez", until_full)
        with pytest.raises(OSError, match="finished chunks are kept"):
            jm.sweep_likelihood(tracks, walk, GRID, out=tmp_path, chunk_size=400)
    assert len(list((tmp_path / "chunks").iterdir())) == 2
    resumed = jm.sweep_likelihood(tracks, walk, GRID, out=tmp_path)
    xr.testing.assert_allclose(resumed, undisturbed, rtol=1e-12)


def test_a_folder_of_another_sweep_is_refused_and_left_alone(walk, tracks, tmp_path):
    jm.sweep_likelihood(tracks, walk, GRID, out=tmp_path)
    before = {path: path.read_bytes() for path in [*chunks(tmp_path), tmp_path / "sweep.json"]}
    others = {
        "tracks": lambda: jm.sweep_likelihood(jm.simulate(walk, seed=1), walk, GRID, out=tmp_path),
        "parameters": lambda: jm.sweep_likelihood(tracks, walk, {"mu_r_1": [1]}, out=tmp_path),
        "model": lambda: jm.sweep_likelihood(tracks, walk.rescaled(2), GRID, out=tmp_path),
        "outlier_rate": lambda: jm.sweep_likelihood(
            tracks, walk, GRID, outlier_rate=0, out=tmp_path
        ),
        "kind": lambda: jm.sweep_recovery(walk, out=tmp_path),
    }
    for name, other in others.items():
        with pytest.raises(jm.InputError, match=f"with other {name};"):
            other()
    assert before == {path: path.read_bytes() for path in before}


@pytest.mark.skipif(os.name != "posix", reason="kills a worker by signal")
def test_a_cluster_that_loses_a_worker_gives_the_local_result(
    walk, tracks, undisturbed, tmp_path, monkeypatch
):
    distributed = pytest.importorskip("distributed")
    from jaxmig.sweep.store import Store

    layout = {"n_workers": 2, "threads_per_worker": 1, "host": "127.0.0.1"}
    with distributed.Client(**layout, dashboard_address=None, silence_logs=60) as client:
        victims, write = list(client.run(os.getpid).values())[:1], Store.write

        def write_and_kill(*arguments):
            write(*arguments)
            if victims:
                os.kill(victims.pop(), signal.SIGKILL)
                time.sleep(0.1)

        monkeypatch.setattr(Store, "write", write_and_kill)
        address = client.scheduler.address
        found = jm.sweep_likelihood(tracks, walk, GRID, client=address, out=tmp_path, chunk_size=50)
        assert victims == []
        xr.testing.assert_allclose(found, undisturbed, rtol=1e-12)
        remote = jm.sweep_recovery(walk, repeats=3, client=client)
    xr.testing.assert_allclose(remote.runs, jm.sweep_recovery(walk, repeats=3).runs, rtol=1e-6)


def test_no_flipped_bit_changes_a_chunk_unnoticed(tmp_path):
    from jaxmig.sweep.store import Store

    store, items, values = Store(tmp_path, {}, lambda: 4096), range(4096), np.arange(4096.0)
    store.write(items, {"value": values})
    assert np.array_equal(store.read(items)["value"], values)
    (path,) = chunks(tmp_path)
    data = path.read_bytes()
    for at in [*range(200), *range(len(data) - 140, len(data))]:
        for bit in range(8):
            path.write_bytes(data[:at] + bytes([data[at] ^ 1 << bit]) + data[at + 1 :])
            found = store.read(items)
            assert found is None or np.array_equal(found["value"], values)
