"""Past a limit, a call is refused at once, under a cap on memory and on CPU time."""

import sys

import pytest

import sinpe_fast as sp
from support import assert_same_bits, run_python

CAPPED = """
import functools, itertools, resource, signal, numpy as np, sinpe_fast as sp
import sinpe_fast._configs
from decimal import Decimal
[getattr(sp, name) for name in sp.__all__]
read, huge = sp.Rope.from_config, functools.partial(np.broadcast_to, np.float32(1))
yarn = {"max_position_embeddings": 9, "rope_scaling": {"type": "yarn", "factor": 2}}
x, ids = huge((10**11, 8)), np.broadcast_to(1, 10**11)
loop = {}
loop["text_config"] = loop
def nested(levels, copies=1):
    return functools.reduce(lambda inner, _: [inner] * copies, range(levels), [1])
def file(data, size=None):
    with open("config.json", "wb") as config:
        config.write(data)
        config.truncate(size)
    return "config.json"

with open("/proc/self/statm") as status:
    mapped = int(status.read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (mapped + (200 << 20),) * 2)
signal.setitimer(signal.ITIMER_PROF, 1)  # ends the process after a second of CPU time
try:
    CALL
except (TypeError, ValueError, MemoryError) as error:
    print(error)
"""
WIDTH, AXES = "limit of 1048576", "limit of 65536"
MEMORY = "more than this machine can give"


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc and resource limits")
@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("sp.table(1, 10**8)", f"dim is 100000000, past the {WIDTH}"),
        ("sp.table(0, 10**5000)", WIDTH),
        ("sp.encode([], 10**8)", WIDTH),
        ("sp.encode(range(10**8), 10**8)", WIDTH),
        ("sp.explain(1, 10**8)", WIDTH),
        ("sp.save_table('t.npy', 1, 10**8)", WIDTH),
        ("sp.add(huge((1, 10**8)))", WIDTH),
        ("sp.grid((1, 1), 10**8)", WIDTH),
        ("sp.encode_points([0], 10**8)", WIDTH),
        ("sp.analysis.wavelengths(10**8)", WIDTH),
        ("sp.Rope(10**8)", f"head_dim is 100000000, past the {WIDTH}"),
        ("sp.table(1, 4, frequencies=range(10**9))", "limit of 524288"),
        ("sp.alibi_slopes(10**8)", f"heads is 100000000, past the {WIDTH}"),
        ("sp.alibi(10**8, 1, view=True)", WIDTH),
        ("sp.grid([1] * 100, 4)", "the number of axes in shape is 100, past the limit"),
        ("sp.grid(itertools.count(), 4)", AXES),
        ("sp.grid((2, 2), 4, order=range(10**12))", AXES),
        ("sp.encode_points(huge(10**8), 4)", AXES),
        ("sp.encode(nested(5000), 4)", "nested deeper"),
        ("read(yarn | {'head_dim': 10**12})", WIDTH),
        ("read(yarn | {'qk_rope_head_dim': 10**12})", WIDTH),
        ("read(yarn | {'hidden_size': 10**400, 'n_head': 1})", WIDTH),
        ("read(file(b'{}', 10**10))", "limit of 33554432 bytes"),
        ("read(file(b'[' * 10**6))", "limit of 64 levels"),
        ("read({'rope_ratio': nested(99)})", "limit of 64 levels"),
        ("read(loop)", "limit of 64 levels"),
        ("read({'rope_ratio': nested(40, 10)})", f"{WIDTH} values"),
        ("sp.Rope(8).shift(x, 1)", MEMORY),
        ("sp.Rope(8).qk(x, x, positions=ids)", MEMORY),
        ("sp.Rope.axial((4, 4))(x, points=x[:, :2])", MEMORY),
        ("sp.add(x, mask=ids)", MEMORY),
        ("sp.periodic(ids, 24)", MEMORY),
        ("sp.periodic(np.broadcast_to(np.datetime64(1, 's'), 10**11), 'day')", MEMORY),
        ("sp.periodic(ids, 24, out=np.ones(2, 'f4'))", "out has shape"),
        ("sp.periodic(range(10**12), 24)", "values is range"),
        ("sp.periodic([Decimal('1e-99999999')], 24)", "limit of 5000"),
        ("sp.periodic([Decimal('0e-99999999'), Decimal('1e99999999')], 24)", "limit of 5000"),
        ("sp.periodic([1], Decimal('1e-99999999'))", "limit of 5000"),
        ("sp.periodic([1], 24, origin=Decimal('1e99999999'))", "limit of 5000"),
        ("sp.learned.add(x, np.ones((4, 8)), positions=ids)", MEMORY),
        ("sp.positions_from_lengths(ids)", MEMORY),
        ("sp.analysis.similarity(ids, 8)", MEMORY),
        ("sp.encode(np.broadcast_to([1, np.inf], (10**11, 2)), 0)", "positions[0, 1] is inf"),
        ("sp.encode(range(10**12), 4)", "positions is range(0, 1000000000000), whose"),
        ("sp.encode([range(10**30)], 4)", "positions[0] is range"),
        # Cheap checks come before the costly frequencies, and messages stay short.
        ("sp.table(1, 2**20, start=0.5)", "start must be an integer"),
        ("sp.table(1, 2**20, out=np.empty(3))", "out has shape"),
        ("sp.table(1, 4, layout='x' * 10**7)", "unknown layout"),
        ("sp.table(list(range(10**5)), 4)", "length must be an integer"),
        ("read({'head_dim': 8, 'rope_ratio': [1] * 10**5})", "rope_ratio"),
    ],
)
def test_refusals_are_quick_and_short(call, message, tmp_path):
    printed = run_python(CAPPED.replace("CALL", call), cwd=tmp_path)
    assert message in printed
    assert len(printed) < 300


def test_sizes_far_above_real_use_work():
    assert sp.table(1, 2**16).shape == sp.alibi_slopes(2**16)[None].shape == (1, 2**16)
    assert sp.grid([1] * 31, 62).shape == (1, 62)


@pytest.mark.parametrize("positions", [range(2000), range(2**53, -(2**53), -(2**43) - 1)])
def test_a_long_range_is_read_as_its_list(positions):
    assert_same_bits(sp.encode(positions, 4), sp.encode(list(positions), 4))
