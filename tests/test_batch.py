import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxmig.batch import run_batch
from jaxmig.plan import bucket


def kernel(power, item, offset):
    return {"value": item[0] ** power + item[1].sum() + offset}


@given(st.integers(9, 10**9))
def test_a_bucket_holds_its_size_with_under_half_to_spare(n):
    assert n <= bucket(n) < 1.45 * n
    assert bucket(bucket(n)) == bucket(n)


@pytest.mark.parametrize("backend", ["cpu", "gpu"])
@pytest.mark.parametrize("chunk", [1, 4, 50])
def test_results_keep_their_order_and_64_bits_on_either_path(monkeypatch, backend, chunk):
    monkeypatch.setattr(jax, "default_backend", lambda: backend)
    items = np.arange(11) + 1e-10, np.ones((11, 2))
    result = run_batch(kernel, items, 0.5, static=(2,), item_size=2**22, cpu_chunk=chunk)
    np.testing.assert_allclose(result["value"], items[0] ** 2 + 2.5, rtol=1e-14)
