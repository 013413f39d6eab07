"""Exported modules in other people's runtimes, most of which have no float64."""

import sys

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
import transformers
from torch.export import Dim

import sinpe_fast as sp
import sinpe_fast.torch as st
from portable_suite import BOUND, LIMIT

pytestmark = pytest.mark.filterwarnings("ignore")

ROPE = sp.Rope(128)
IDS = np.r_[0:4, -300, 131_071, 1 - LIMIT, LIMIT - 1, 1:LIMIT:16_411]


class Pairs(torch.nn.Module):
    """Returns cosines and sines, by way of each module."""

    def __init__(self, portable):
        super().__init__()
        self.rotary = st.RotaryEmbedding(ROPE, portable=portable)
        self.sinusoid = st.SinusoidalEncoding(128, layout="cos_sin", portable=portable)
        self.eval()

    def forward(self, x, ids):
        return torch.stack([self.rotary(x, ids), self.sinusoid(x * 0, ids)])


def inputs(ids):
    return np.tile(np.float32([1, 0]).repeat(64), (len(ids), 1)), ids


def errors(result, ids):
    """Return the largest error of each token."""
    return np.abs(result - np.hstack(ROPE.tables(ids, dtype="float64"))).max((0, 2))


EXAMPLE = tuple(map(torch.from_numpy, inputs(np.arange(4))))
SHAPES = ({0: (length := Dim("length"))}, {0: length})


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    paths = {form: tmp_path_factory.mktemp("onnx") / "model.onnx" for form in (False, None)}
    for portable, path in paths.items():
        torch.onnx.export(
            Pairs(portable), EXAMPLE, path, dynamic_shapes=SHAPES, external_data=False
        )
    return paths


@pytest.fixture
def openvino(monkeypatch):
    """Return a function that runs a model there."""
    monkeypatch.setitem(sys.modules, "openvino_telemetry", None)  # so that it reports no usage
    import openvino as ov

    def run(model, arrays, **options):
        precision = {"INFERENCE_PRECISION_HINT": "f32"}  # on some CPUs the default is bfloat16
        return ov.compile_model(ov.convert_model(model, **options), "CPU", precision)(arrays)[0]

    return run


def in_onnx_runtime(model, arrays):
    session = onnxruntime.InferenceSession(model.SerializeToString())
    return session.run(None, dict(zip(("x", "ids"), arrays, strict=True)))[0]


def test_onnx_runtime(files):
    model, outside = onnx.load(files[None]), np.array([LIMIT, -LIMIT, 2**32 + 1, -(2**63)])
    assert errors(in_onnx_runtime(model, inputs(IDS)), IDS).max() < BOUND
    assert np.isnan(in_onnx_runtime(model, inputs(outside))).all()
    assert files[None].stat().st_size < 1 << 20


def test_onnx_runtime_after_a_conversion_to_float16(files):
    from onnxconverter_common import float16

    model = float16.convert_float_to_float16(onnx.load(files[None]), keep_io_types=True)
    assert 1e-5 < errors(in_onnx_runtime(model, inputs(IDS)), IDS).max() < 2e-3


@pytest.mark.parametrize("portable", [False, None])
@pytest.mark.parametrize("way", ["onnx", "export", "trace"])
def test_openvino(files, openvino, way, portable):
    if way == "onnx":
        result = openvino(files[portable], inputs(IDS))
    elif way == "export":
        program = torch.export.export(Pairs(portable), EXAMPLE, dynamic_shapes=SHAPES)
        result = openvino(program, inputs(IDS))
    else:
        result = openvino(Pairs(portable), inputs(IDS), example_input=EXAMPLE)
    # The float64 graph is computed in float32 there, and so errs as a float32 angle does.
    assert (errors(result, IDS) < BOUND + (portable is False) * 2**-22 * np.abs(IDS)).all()


@pytest.mark.parametrize("way", ["export", "trace"])
def test_openvino_after_its_default_save(openvino, way, tmp_path):
    """That stores constants in float16, which keeps a cosine but would lose a frequency."""
    import openvino as ov

    class Timesteps(Pairs):
        def forward(self, x, ids):
            return torch.cat([super().forward(x, ids), timesteps(ids)[None]])

    def timesteps(ids):
        return st.encode(ids / 4096, 128, scale=4096, layout="cos_sin")

    model = Timesteps(None)
    if way == "export":
        converted = ov.convert_model(torch.export.export(model, EXAMPLE, dynamic_shapes=SHAPES))
    else:
        converted = ov.convert_model(model, example_input=EXAMPLE)
    ov.save_model(converted, tmp_path / "model.xml")
    compiled = ov.compile_model(tmp_path / "model.xml", "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    ids = np.r_[1000, 4095, IDS]
    assert errors(compiled(inputs(ids))[0], ids).max() < 2e-3


class Features(torch.nn.Module):
    """Has learned frequencies, and constant ones that neither float32 nor float16 holds."""

    def __init__(self, portable=None):
        super().__init__()
        self.frequencies = torch.nn.Parameter(10 ** -torch.linspace(0, 9, 40))
        self.phases, self.portable = torch.nn.Parameter(torch.linspace(-3, 3, 40)), portable
        self.eval()

    def forward(self, x, ids):
        learned = st.fourier(x, self.frequencies, phases=self.phases, portable=self.portable)
        fixed = st.fourier(ids[:, None], np.pi / 3.0 ** np.arange(5), portable=self.portable)
        return torch.cat([learned, fixed], -1)


TIMES = np.linspace(0, 3e6, 999, dtype=np.float32)[:, None], np.arange(999) * 3001
SHORT_TIMES = torch.ones(4, 1), torch.arange(4)


def fourier_error(result):
    return np.abs(result - Features()(*map(torch.from_numpy, TIMES)).detach().numpy()).max()


@pytest.mark.parametrize("portable", [None, False])
def test_fourier_in_onnx_runtime(portable):
    program = torch.onnx.export(Features(portable), SHORT_TIMES, dynamic_shapes=SHAPES)
    assert fourier_error(in_onnx_runtime(program.model_proto, TIMES)) < 1e-6


def test_float64_keeps_its_accuracy_in_onnx_runtime():
    class Wide(torch.nn.Module):
        def forward(self, x, ids):
            features = st.fourier(x, [0.1, 3], phases=[1e9, 0.3], dtype="float64")
            return torch.cat([features, st.encode(ids, 8, dtype="float64")], -1)

    given = 1e6 * TIMES[0].astype(np.float64), 10**9 * TIMES[1]
    tensors = tuple(map(torch.from_numpy, given))
    found = in_onnx_runtime(torch.onnx.export(Wide().eval(), tensors).model_proto, given)
    assert np.abs(found - Wide()(*tensors).numpy()).max() < 5e-16


def test_fourier_in_openvino(openvino, tmp_path):
    import openvino as ov

    program = torch.export.export(Features(), SHORT_TIMES, dynamic_shapes=SHAPES)
    assert fourier_error(openvino(program, TIMES)) < 1e-6
    ov.save_model(ov.convert_model(program), tmp_path / "model.xml", compress_to_fp16=False)
    compiled = ov.compile_model(tmp_path / "model.xml", "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    assert fourier_error(compiled(TIMES)[0]) < 1e-6


@pytest.mark.parametrize("way", ["export", "trace"])
def test_constant_frequencies_survive_openvinos_default_save(openvino, way, tmp_path):
    import openvino as ov

    class Constants(torch.nn.Module):
        def forward(self, x):
            return st.fourier(x, np.pi * 7.0 ** np.arange(-9, 3), phases=[0, 1e3 + 0.1] * 6)

    model, x = Constants(), torch.from_numpy(TIMES[0] / 100)
    program = torch.export.export(model, (x,)) if way == "export" else model
    ov.save_model(ov.convert_model(program, example_input=(x,)), tmp_path / "model.xml")
    compiled = ov.compile_model(tmp_path / "model.xml", "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
    assert np.abs(compiled(x.numpy())[0] - model(x).numpy()).max() < 1e-6


def test_a_row_past_a_learned_table_is_nan_in_openvino(openvino):
    example = torch.ones(3, 4), torch.arange(3)
    program = torch.export.export(st.LearnedEncoding(8, 4, portable=False), example)
    result = openvino(program, (example[0].numpy(), np.array([7, 8, -1])))
    assert np.isnan(result).all(1).tolist() == [False, True, True]


class Logits(torch.nn.Module):
    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, ids, positions):
        return self.model(ids, position_ids=positions, use_cache=False).logits


@pytest.mark.parametrize(("portable", "first"), [(False, 0), (None, 1_000_000)])
def test_a_patched_model_in_openvino(openvino, portable, first):
    torch.manual_seed(0)
    sizes = {"hidden_size": 64, "intermediate_size": 32, "vocab_size": 99, "num_attention_heads": 2}
    config = transformers.LlamaConfig(**sizes, num_hidden_layers=2, initializer_range=0.2)
    model = Logits(transformers.LlamaForCausalLM(config)).eval().requires_grad_(False)
    ids, positions = torch.randint(99, (1, 8)), first + torch.arange(8)[None]
    with st.patch(model.model):
        exact = model(ids, positions)
    st.patch(model.model, portable=portable)
    program = torch.export.export(model, (ids, torch.arange(8)[None]))
    result = openvino(program, (ids.numpy(), positions.numpy()))
    np.testing.assert_allclose(result, exact, rtol=0, atol=5e-5)


class EveryForm(torch.nn.Module):
    def __init__(self):
        super().__init__()
        rope = sp.Rope(8, rotary_dim=4, pairing="interleaved", gain=1.3, axes=[0, 1])
        self.rotary = st.RotaryEmbedding(rope)
        self.sinusoid = st.SinusoidalEncoding(8, x_scale=2)
        self.learned = st.LearnedEncoding(9, 8)

    def forward(self, x, ids):
        points = torch.stack([ids, ids], -1)
        x = self.learned(self.sinusoid(x, mask=ids), ids)
        x = self.rotary(self.rotary(x, start=ids[:, 0]), points=points)
        x = self.sinusoid(x, mask=ids.float()) + st.encode(ids / 4, 8, scale=1000)
        x = x + st.fourier(points / 4, [1, 0.1], phases=[0.5, 1])
        return x + st.encode_points(points / 4, 8, preset="mae")


def test_core_ml_converts_the_program():
    import coremltools

    example = torch.ones(2, 4, 8), torch.ones(2, 4, dtype=torch.int32)
    program = torch.export.export(EveryForm().eval(), example).run_decompositions({})
    converted = coremltools.convert(program, convert_to="milinternal")
    assert converted.functions["main"].outputs[0].shape == (2, 4, 8)
