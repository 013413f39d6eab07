"""Exported models run without this package, at any length and far out."""

import numpy as np
import pytest
import torch
from torch.export import Dim

import sinpe_fast as sp
import sinpe_fast.torch as st
from support import assert_same_bits, run_python

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")

FAR = 131_072


class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.sinusoid = st.SinusoidalEncoding(16, preset="whisper", x_scale=1.7)
        self.learned = st.LearnedEncoding(400, 16, init="sinusoidal")
        self.rotary = st.RotaryEmbedding(sp.Rope(16, base=5e5))
        self.axial = st.RotaryEmbedding(
            sp.Rope(16, rotary_dim=12, pairing="interleaved", gain=1.3, axes=[0, 1] * 3)
        )

    def forward(self, x, positions, mask, t):
        points = torch.stack([positions, positions // 3], -1)
        return (
            self.sinusoid(x, positions),
            self.sinusoid(x, mask=mask, start=FAR),
            self.sinusoid(x, start=positions[:, 0]),
            self.learned(x),
            self.learned(x, positions % 400, mask=mask),
            self.rotary(x, start=FAR),
            self.rotary(x, start=x.shape[2]),
            *self.rotary.qk(x, x[:, :1], positions),
            self.rotary.shift(x, -40),
            self.rotary(x.half(), positions).float(),
            self.axial(x, points=points, inverse=True),
            st.encode(t, 7, preset="flux_timestep"),
            st.encode(positions, 16),
        )


def inputs(batch, length, first):
    generator = torch.Generator().manual_seed(length)
    x = torch.randn(batch, 3, length, 16, generator=generator)
    positions = first + torch.arange(length) + 5 * torch.arange(batch)[:, None]
    mask = (torch.rand(batch, length, generator=generator) < 0.7).long()
    return x, positions, mask, torch.rand(batch, generator=generator)


BATCH, LENGTH = Dim("batch"), Dim("length")
SHAPES = {0: BATCH, 2: LENGTH}, {0: BATCH, 1: LENGTH}, {0: BATCH, 1: LENGTH}, {0: BATCH}
EXAMPLE = inputs(2, 8, 0)
CASES = [inputs(2, 1, FAR), inputs(1, 300, FAR), inputs(4, 4, 2**40)]


def with_export(path, strict=False):
    program = torch.export.export(Model(), EXAMPLE, dynamic_shapes=SHAPES, strict=strict)
    torch.export.save(program, path)
    return "import torch; model = torch.export.load(path).module()" + RUN_IN_TORCH


def with_trace(path):
    torch.jit.save(torch.jit.trace(Model(), EXAMPLE), path)
    return "import torch; model = torch.jit.load(path)" + RUN_IN_TORCH


def with_onnx(path):
    torch.onnx.export(Model().eval(), EXAMPLE, path, dynamic_shapes=SHAPES, dynamo=True)
    return RUN_IN_ONNX


def with_traced_onnx(path):
    names = ["x", "positions", "mask", "t"]
    axes = {n: {a: d.__name__ for a, d in s.items()} for n, s in zip(names, SHAPES, strict=True)}
    torch.onnx.export(Model(), EXAMPLE, path, input_names=names, dynamic_axes=axes, dynamo=False)
    return RUN_IN_ONNX


RUN_IN_TORCH = """
run = lambda arrays: [y.detach().numpy() for y in model(*map(torch.from_numpy, arrays))]
"""
RUN_IN_ONNX = """
import onnxruntime
session = onnxruntime.InferenceSession(path)
run = lambda arrays: session.run(None, {i.name: a for i, a in zip(session.get_inputs(), arrays)})
"""
EXPORTERS = {
    "export": with_export,
    "strict export": lambda path: with_export(path, strict=True),
    "trace": with_trace,
    "onnx": with_onnx,
    "traced onnx": with_traced_onnx,
}


@pytest.mark.parametrize("exporter", EXPORTERS)
def test_the_file_runs_without_the_package(exporter, tmp_path):
    path = str(tmp_path / ("model.onnx" if "onnx" in exporter else "model.pt2"))
    code = f"import sys, numpy; sys.modules['sinpe_fast'] = None; path = {path!r}\n"
    code += EXPORTERS[exporter](path)
    for i, case in enumerate(CASES):
        np.savez(tmp_path / f"in{i}.npz", *case)
        code += f"numpy.savez('out{i}.npz', *run(list(numpy.load('in{i}.npz').values())))\n"
    run_python(code, cwd=tmp_path)
    for i, case in enumerate(CASES):
        with np.load(tmp_path / f"out{i}.npz") as results, torch.no_grad():
            for j, (result, expected) in enumerate(
                zip(results.values(), Model()(*case), strict=True)
            ):
                if "onnx" in exporter:
                    np.testing.assert_allclose(result, expected, rtol=0, atol=1e-6, err_msg=str(j))
                else:
                    assert_same_bits(result, expected.numpy())


def test_what_the_kernels_refuse_gives_no_plausible_value():
    x, module = torch.ones(4, 16), st.SinusoidalEncoding(16)
    for positions in ([0, 2**53 + 1, -(2**63), 2**53], [0, torch.inf, 1e17, 2.0**53]):
        program = torch.export.export(module, (x, torch.tensor(positions) * 0)).module()
        assert program(x, torch.tensor(positions)).isnan().all(1).tolist() == [0, 1, 1, 0]
    program = torch.export.export(module, (x,), {"mask": torch.ones(4)}).module()
    assert program(x, mask=torch.tensor([1, 0, -1e9, 1])).isnan().all(1).tolist() == [0, 0, 1, 0]
    program = torch.export.export(st.LearnedEncoding(9, 16), (x, torch.arange(4))).module()
    for outside in (-1, 9):
        with pytest.raises(IndexError):
            program(x, torch.tensor([0, 1, 2, outside]))


def test_an_exported_program_keeps_its_derivatives():
    class Timesteps(torch.nn.Module):
        def forward(self, t):
            return st.encode(t, 2, frequencies=np.ones(1))

    program = torch.export.export(Timesteps(), (torch.zeros(1),)).module()
    _, tangent = torch.func.jvp(program, (torch.tensor([0.5]),), (torch.ones(1),))
    assert tangent[0].tolist() == pytest.approx([0.877583, -0.479426], abs=1e-6)


def test_an_exported_program_compiles_to_the_same_bits():
    module, example = st.RotaryEmbedding(sp.Rope(16)), (torch.randn(8, 16), 2**40 + torch.arange(8))
    compiled = torch.compile(torch.export.export(module, example).module())
    assert torch.equal(compiled(*example), module(*example))


def test_script_names_the_alternatives():
    for module in Model().children():
        with pytest.raises(TypeError, match="use torch.export.export"):
            torch.jit.script(torch.nn.Sequential(module))
    with pytest.raises(TypeError, match="cannot compile sinpe_fast"):
        torch.jit.script(st.alibi)
    with pytest.raises(Exception, match="use torch.export.export"):

        @torch.jit.script
        def embed(t):
            return st.encode(t, 8)
