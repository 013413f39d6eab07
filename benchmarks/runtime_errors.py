"""Print the table of errors in docs/runtimes.md. It needs the `pipelines` dependency group."""

import sys

import jax
import numpy as np
import onnxruntime
from onnxconverter_common.float16 import convert_float_to_float16

import sinpe_fast as sp
import sinpe_fast.torch as st
import usual
from sinpe_fast import portable

sys.modules["openvino_telemetry"] = None  # so that it reports no usage
import openvino  # noqa: E402

ROPE = sp.Rope(128)
X = np.tile(np.float32([1, 0]).repeat(64), (4096, 1))  # it turns into cosines and sines


def in_onnx_runtime(model):
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return lambda ids: session.run(None, {"x": X, "positions": ids})[0]


def in_float16(model):
    return in_onnx_runtime(convert_float_to_float16(model, keep_io_types=True))


def in_openvino(model):
    core, options = openvino.Core(), {"INFERENCE_PRECISION_HINT": "f32"}
    compiled = core.compile_model(core.read_model(model.SerializeToString()), "CPU", options)
    return lambda ids: compiled((X, ids))[0]


def errors(call):
    found = []
    for limit in (2**17, 2**24):
        ids = np.random.default_rng(0).integers(limit, size=len(X))
        found.append(np.abs(call(ids) - ROPE(X.astype(float), positions=ids)).max())
    return ", ".join(f"{error:.0e}" for error in found)


def cell(load, model):
    try:
        return errors(load(model))
    except onnxruntime.capi.onnxruntime_pybind11_state.Fail:
        return "does not load"


def main():
    modules = usual.Rotary(128), *(st.RotaryEmbedding(ROPE, portable=p) for p in (False, None))
    models = [usual.exported(module, X.shape) for module in modules]
    theirs = jax.jit(lambda ids: usual.rotate(jax.numpy, X, ids, usual.frequencies(128)))
    ours = jax.jit(lambda ids: portable.rotate(ROPE, X, positions=ids))
    print(f"| JAX | {errors(theirs)} | | {errors(ours)} |")
    for title, load in [
        ("ONNX Runtime", in_onnx_runtime),
        ("OpenVINO", in_openvino),
        ("ONNX Runtime, converted to float16", in_float16),
    ]:
        print(f"| {title} |", " | ".join(cell(load, model) for model in models), "|")


if __name__ == "__main__":
    main()
