import pickle
import re

import dask.array as da
import numpy as np
import pytest
from distributed import Client, LocalCluster
from hypothesis import given
from hypothesis import strategies as st

import sinpe_fast as sp
from strategies import as_points, placements
from support import DTYPES, assert_same_bits, random_array

ROPE = sp.Rope(8, rotary_dim=6, gain=1.1, axes=[0, 1, 0])
ONE_AXIS = sp.Rope(8, rotary_dim=6, gain=1.1)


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
        calls += [ONE_AXIS, lambda x, **k: ONE_AXIS(x, inverse=True, **k)]
        calls += [
            lambda x, **k: ONE_AXIS.qk(x, -x, **k)[1],
            lambda x, axis, **_: ROPE.shift(x, 2.5, axis=axis),
        ]
    if keywords.keys() == {"positions", "axis"}:
        calls += [
            lambda x, positions, axis: ROPE.shift(x, positions, axis=axis),
            lambda x, positions, axis: ROPE(x, points=as_points(positions, 2), axis=axis),
        ]
    for call in calls:
        with da.core.config.set(scheduler=never_compute):
            result = call(chunked(x), **lazy)
        assert (result.shape, result.dtype) == (x.shape, x.dtype)
        assert_same_bits(result.compute(scheduler="sync"), call(x, **keywords))


def test_no_samples_of_many_points():
    lazy = ROPE(da.zeros((0, 5000, 8), chunks=-1), points=np.zeros((0, 5000, 2)))
    assert lazy.compute().shape == (0, 5000, 8)


def test_rope_tables_at_points():
    points = random_array((4, 5, 2))
    with da.core.config.set(scheduler=never_compute):
        tables = pickle.loads(pickle.dumps(ROPE.tables(points=da.from_array(points, (3, 2, 1)))))
    assert_same_bits(np.stack(da.compute(*tables)), np.stack(ROPE.tables(points=points)))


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
        (lambda x: sp.add(x, start=da.ones(2, dtype=int)), "start has shape"),
        (lambda x: sp.encode_points(x, 8, order=[0]), "order is"),
        (lambda x: sp.positions_from_mask(x, start=[1, 2]), "start has shape"),
        (lambda x: ROPE(x), "head_dim=8"),
    ],
)
def test_mistakes_fail_before_any_work(call, message):
    with pytest.raises(ValueError, match=message):
        call(da.ones((3, 4), chunks=2))


INTEGERS = np.arange(24).reshape(2, 4, 3)
ENCODINGS = sp.encode(INTEGERS, 8)
LAZY_CALLS = {
    "encode": lambda lazy: sp.encode(lazy(INTEGERS), 5),
    "encode_points": lambda lazy: sp.encode_points(lazy(INTEGERS), 10, order=(2, 0, 1)),
    "one point": lambda lazy: sp.encode_points(lazy(INTEGERS[1, 1]), 12, dtype="float16"),
    "positions_from_mask": lambda lazy: sp.positions_from_mask(lazy(INTEGERS % 2), start=4),
    "starts": lambda lazy: sp.positions_from_mask(lazy(INTEGERS > 4), start=lazy(INTEGERS[..., 0])),
    "add": lambda lazy: sp.add(lazy(ENCODINGS), start=lazy(np.array([3, 9])), mask=[0, 1, 1]),
    "one start": lambda lazy: ROPE(lazy(ENCODINGS), start=lazy(np.array(3))),
    "learned": lambda lazy: sp.learned.add(lazy(ENCODINGS), ENCODINGS[0, 0]),
    "cos": lambda lazy: ONE_AXIS.tables(lazy(INTEGERS))[0],
    "sin": lambda lazy: ONE_AXIS.tables(lazy(INTEGERS), dtype="float64")[1],
}


@pytest.mark.parametrize("name", LAZY_CALLS)
def test_calls_stay_lazy_and_pickle_by_public_modules(name):
    with da.core.config.set(scheduler=never_compute):
        result = LAZY_CALLS[name](lambda array: da.from_array(array, 2))
    expected, stored = LAZY_CALLS[name](np.asarray), pickle.dumps(result)
    assert (result.shape, result.dtype) == (expected.shape, expected.dtype)
    assert not re.search(rb"sinpe_fast[.\w]*\._", stored)
    assert_same_bits(pickle.loads(stored).compute(), expected)


@pytest.mark.parametrize(
    "call",
    [
        lambda x, masked: sp.add(x, positions=masked, mask=np.ones((2, 3))),
        lambda x, masked: sp.add(x, mask=masked),
        lambda x, masked: ROPE(x, positions=masked),
        lambda x, masked: ROPE(x, start=masked[:2]),
        lambda x, masked: sp.add(x.compute(), positions=masked),
        lambda x, masked: sp.encode(masked, 4),
        lambda x, masked: sp.encode_points(masked, 6),
        lambda x, masked: sp.positions_from_mask(masked),
        lambda x, masked: sp.positions_from_lengths(masked),
    ],
)
def test_masked_values_are_refused(call):
    masked = da.ma.masked_equal(da.from_array(np.array([1, 0, 1]), 2), 0)
    with pytest.raises(ValueError, match="has masked elements"):
        np.asarray(call(da.ones((2, 3, 8), chunks=2), masked))


def test_a_graph_keeps_the_arguments_of_its_moment():
    order, frequencies = [1, 0, 2], np.array([1.0, 0.5])
    x, lazy = random_array((3, 4)), da.from_array(INTEGERS)

    def results(points, x):
        yield sp.encode_points(points, 12, order=order, widths=iter([4] * 3))
        yield sp.encode(points, 4, frequencies=frequencies)
        yield sp.add(x, frequencies=memoryview(frequencies))

    pairs = list(zip(results(lazy, da.from_array(x)), results(INTEGERS, x), strict=True))
    order.reverse()
    frequencies *= 2
    for result, expected in pairs:
        assert_same_bits(result.compute(), expected)


def test_unknown_chunks_and_out_make_these_calls_compute_at_once():
    points = da.from_array(INTEGERS[0], 2)
    kept, out = points[points[:, 0] > 0], np.empty((4, 6), np.float32)
    assert_same_bits(sp.encode_points(kept, 6), sp.encode_points(INTEGERS[0, 1:], 6))
    assert_same_bits(ROPE.tables(kept)[0], ROPE.tables(INTEGERS[0, 1:])[0])
    assert sp.positions_from_mask(kept > 3).tolist() == [[0, 0, 1], [0, 1, 2], [0, 1, 2]]
    assert_same_bits(sp.encode_points(points, 6, out=out), sp.encode_points(INTEGERS[0], 6))


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_a_block_of_a_float_mask_may_be_all_pads_but_not_the_whole(dtype):
    x, mask = random_array((2, 4, 8)), np.array([[0, 0, 0, 0], [0, 0, 1, 1]]).astype(dtype)
    lazy_x, lazy = da.from_array(x, (1, 2, 8)), da.from_array(mask, (1, 2))
    assert_same_bits(sp.add(lazy_x, mask=lazy).compute(), sp.add(x, mask=mask))
    zeros = da.from_array(np.zeros((2, 4), dtype), (1, 2))
    for result in (sp.add(lazy_x, mask=zeros), sp.positions_from_mask(zeros)):
        with pytest.raises(ValueError, match="additive mask"):
            result.compute()


def test_a_block_may_have_a_sample_for_each_coordinate():
    x, ids = random_array((4, 2, 5, 8)), np.arange(40).reshape(4, 2, 5)
    lazy_x, lazy = da.from_array(x, 2), da.from_array(ids, 2)
    for chunked, positions in ((ids[:, 0], ids[:, 0]), (lazy, ids)):
        assert_same_bits(ROPE(lazy_x, positions=chunked).compute(), ROPE(x, positions=positions))
    assert_same_bits(ROPE.tables(lazy)[1].compute(), ROPE.tables(ids)[1])
    with pytest.raises(ValueError, match="pass points="):
        ROPE(lazy_x[:2], positions=lazy[:2])


def test_fourier_features_stay_lazy():
    points, frequencies = random_array((4, 9, 3)), np.array([1.0, 7.0])
    keywords = {"phases": [0.5, 1], "channels": "wave axis band", "inputs": "last", "dtype": "f2"}
    expected, chunked = (
        sp.fourier(points, frequencies, **keywords),
        da.from_array(points, (3, 4, 2)),
    )
    lazy = sp.fourier(chunked, frequencies, **keywords)
    frequencies[0] = 99  # the graph holds a copy
    assert (lazy.shape, lazy.dtype) == (expected.shape, expected.dtype)
    assert_same_bits(pickle.loads(pickle.dumps(lazy)).compute(), expected)
    with pytest.raises(ValueError, match="frequencies has shape"):
        sp.fourier(chunked, np.ones((2, 2)))
    with pytest.raises(ValueError, match="leave out unset"):
        sp.fourier(chunked, frequencies, out=expected, **keywords)
