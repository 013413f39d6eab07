"""Intel's libraries: OpenVINO's fused RoPE, and the SinCos of MKL's vector mathematics."""

import ctypes
import platform
import sys
from importlib import metadata

import numpy as np
import pytest

import sinpe_fast as sp
from cases import ROPE, ROPE_START, THREADS, TIMESTEPS, TOKENS, embeddings, name, timesteps

pytestmark = pytest.mark.skipif(
    platform.machine() not in ("x86_64", "AMD64") or sys.platform == "darwin",
    reason="these peers are for x86-64 on Linux or Windows",
)
each_thread_count = pytest.mark.parametrize("threads", sorted({1, THREADS}))
VML_MODES = {"high accuracy": 2, "low accuracy": 1}  # VML_HA and VML_LA: within 1 and 4 ulps


@pytest.fixture
def openvino(monkeypatch):
    monkeypatch.setitem(sys.modules, "openvino_telemetry", None)  # so that it reports no usage
    import openvino.opset13

    return openvino


def rotate_half_model(openvino, shape):
    """Return the usual graph, x * cos + rotate_half(x) * sin."""
    ops, (batch, _, length, dim) = openvino.opset13, shape
    x = ops.parameter(shape, np.float32)
    cos, sin = (ops.parameter((batch, 1, length, dim), np.float32) for _ in range(2))
    first = ops.slice(x, [0], [dim // 2], [1], [3])
    second = ops.slice(x, [dim // 2], [np.iinfo(np.int64).max], [1], [3])
    rotated = ops.concat([ops.multiply(second, np.float32(-1)), first], -1)
    turned = ops.add(ops.multiply(x, cos), ops.multiply(rotated, sin))
    return openvino.Model([turned], [x, cos, sin])


@pytest.mark.parametrize("shape", [ROPE, *TOKENS], ids=name)
@each_thread_count
def test_openvino_rope(measure, openvino, shape, threads):
    """It has its tables ready, copies nothing in or out, and writes over its last result."""
    rope, x = sp.Rope(shape[-1]), embeddings(shape)
    ids = ROPE_START + 37 * np.arange(shape[0])[:, None] + np.arange(shape[2])
    inputs = [x, *(np.tile(table, 2)[:, None] for table in rope.tables(ids))]
    options = {
        "INFERENCE_NUM_THREADS": threads,
        "INFERENCE_PRECISION_HINT": "f32",
        "ENABLE_HYPER_THREADING": True,
        "ENABLE_CPU_PINNING": False,
    }
    compiled = openvino.Core().compile_model(rotate_half_model(openvino, shape), "CPU", options)
    layers = [op.rt_info["layerType"].astype(str) for op in compiled.get_runtime_model().get_ops()]
    assert "RoPE" in layers, "OpenVINO did not fuse the graph"
    request = compiled.create_infer_request()
    measure(
        f"{'token' if shape in TOKENS else 'rope'} {name(shape)}",
        f"OpenVINO t{threads}",
        lambda: request.infer(inputs, share_inputs=True, share_outputs=True)[0],
        rope(x.astype(np.float64), positions=ids),
    )


@pytest.fixture(scope="module")
def mkl():
    path = next(file for file in metadata.files("mkl") if "mkl_rt" in file.name).locate()
    library = ctypes.CDLL(str(path))
    library.vmsSinCos.argtypes = [ctypes.c_int, *[ctypes.c_void_p] * 3, ctypes.c_int64]
    library.vmsSinCos.restype = None
    return library


@pytest.mark.parametrize("shape", TIMESTEPS, ids=name)
@pytest.mark.parametrize("mode", VML_MODES)
@each_thread_count
def test_vml_timesteps(measure, mkl, shape, mode, threads):
    """It takes float32 angles, and writes a plane of sines and one of cosines, as suits it best."""
    t, pairs = timesteps(shape[0]), shape[1] // 2
    frequencies = (1e4 ** (-np.arange(pairs) / (pairs - 1))).astype(np.float32)
    mkl.MKL_Set_Num_Threads(threads)

    def call():
        sin, cos = planes = np.empty((2, len(t), pairs), np.float32)
        angles = np.multiply(t[:, None], frequencies, out=sin).ctypes.data
        mkl.vmsSinCos(sin.size, angles, angles, cos.ctypes.data, VML_MODES[mode])
        return planes

    exact = sp.encode(t, shape[1], preset="diffusers_timestep", dtype="float64")
    label = f"Intel VML, {mode} t{threads}"
    measure(f"timesteps {name(shape)}", label, call, np.stack(np.hsplit(exact, 2)))
