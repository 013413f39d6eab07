import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster
from hypothesis import given
from hypothesis import strategies as st

import sinpe_fast as sp
from strategies import placements
from support import DTYPES, assert_same_bits, random_array

ROPE = sp.Rope(8, rotary_dim=6, gain=1.1)


def never_compute(*_, **__):
    raise AssertionError("the call was not lazy")


@given(placements(in_table=True), st.sampled_from(DTYPES), st.booleans(), st.data())
def test_any_chunking_gives_the_same_bits(placement, dtype, lazy_tokens, data):
    shape, keywords, _, _ = placement
    x, weights = random_array((*shape, 8), dtype), random_array((101, 8))

    def chunked(array):
        return da.from_array(
            array, [data.draw(st.integers(n // 3 + 1, n + 1)) for n in array.shape]
        )

    lazy = {
        k: chunked(v) if lazy_tokens and k in ("positions", "mask") else v
        for k, v in keywords.items()
    }
    calls = [
        lambda x, **k: sp.add(x, x_scale=3, preset="marian", **k),
        lambda x, **k: sp.learned.add(x, weights, **k),
    ]
    if "mask" not in keywords:
        calls += [ROPE, lambda x, **k: ROPE(x, inverse=True, **k)]
    for call in calls:
        with da.core.config.set(scheduler=never_compute):
            result = call(chunked(x), **lazy)
        assert (result.shape, result.dtype) == (x.shape, x.dtype)
        assert_same_bits(result.compute(scheduler="sync"), call(x, **keywords))


@pytest.mark.parametrize("shape", [(), (0,), (7,), (4, 5)])
def test_encode(shape):
    positions = random_array(shape) * np.float32(100)
    result = sp.encode(da.from_array(np.asarray(positions), 3), 5, dtype="float16")
    assert (result.shape, result.dtype) == ((*shape, 5), np.float16)
    assert_same_bits(result.compute(), sp.encode(positions, 5, dtype="float16"))


@pytest.mark.parametrize("chunks", [(0, 3), (2, 0, 1), (3, 0), (0, 1)])
def test_empty_chunks(chunks):
    x, mask = random_array((1, sum(chunks), 8)), np.ones((1, sum(chunks)), int)
    lazy_x, lazy_mask = (
        da.from_array(x, ((0, 1), chunks, (8,))),
        da.from_array(mask, ((1, 0), chunks)),
    )
    assert_same_bits(sp.add(lazy_x, mask=lazy_mask).compute(), sp.add(x))
    assert_same_bits(ROPE(lazy_x, positions=lazy_mask).compute(), ROPE(x, positions=mask))


def test_on_two_worker_processes():
    x, mask = random_array((4, 3000, 8)), random_array((4, 3000)) > 0
    lazy = da.from_array(x, (3, 700, 5))
    cluster = LocalCluster(n_workers=2, processes=True, host="127.0.0.1", dashboard_address=None)
    with cluster, Client(cluster) as client:
        assert [plan.threads for plan in client.run(sp.explain, 131072, 512).values()] == [1, 1]
        assert_same_bits(sp.add(lazy, mask=mask, start=5).compute(), sp.add(x, mask=mask, start=5))
        assert_same_bits(ROPE(lazy, start=2**40).compute(), ROPE(x, start=2**40))
        assert_same_bits(sp.encode(da.arange(3000, chunks=700), 8).compute(), sp.table(3000, 8))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: sp.add(x, out=x), "leave out unset"),
        (lambda x: sp.add(x, axis=-1), "channel axis"),
        (lambda x: sp.add(x, positions=da.arange(5)), "positions has shape"),
        (lambda x: sp.add(x, positions=[0, 1, np.nan]), r"positions\[2\] is nan"),
        (lambda x: sp.add(x, mask=da.ones(3), start=10**30), "start is 1000"),
        (lambda x: sp.add(x[x[:, 0] > 0]), "compute_chunk_sizes"),
        (lambda x: sp.add(x[:, x[0] > 0]), "compute_chunk_sizes"),
        (lambda x: sp.encode(x, 4, base=-1), "base must be positive"),
        (lambda x: ROPE(x), "head_dim=8"),
    ],
)
def test_mistakes_fail_before_any_work(call, message):
    with pytest.raises(ValueError, match=message):
        call(da.ones((3, 4), chunks=2))
