"""Each preset and recipe against the function that it replaces."""

import importlib.util
import runpy
import types
from pathlib import Path

import numpy as np
import pytest
import torch
from diffusers.models import embeddings as diffusers
from huggingface_hub import hf_hub_download
from positional_encodings import torch_encodings
from safetensors import safe_open
from transformers.models.detr import modeling_detr
from transformers.models.distilbert import modeling_distilbert
from transformers.models.m2m_100.modeling_m2m_100 import M2M100SinusoidalPositionalEmbedding
from transformers.models.marian import modeling_marian
from transformers.models.musicgen.modeling_musicgen import MusicgenSinusoidalPositionalEmbedding
from transformers.models.vit_mae import modeling_vit_mae
from transformers.models.wav2vec2_conformer import modeling_wav2vec2_conformer as conformer
from transformers.models.whisper import modeling_whisper
from transformers.models.xlnet.modeling_xlnet import XLNetModel

import sinpe_fast as sp
from support import assert_same_bits, examples_in

LENGTH = 50
GRIDS = [(4, 4), (3, 7), (6, 2)]


def assert_matches(ours, theirs, float32_angles_up_to=None):
    """An original that computes in float32 is itself off in proportion to its angles."""
    tolerance = 1e-7 if float32_angles_up_to is None else 1e-6 + 2e-7 * float32_angles_up_to
    assert ours.shape == tuple(theirs.shape)
    np.testing.assert_allclose(ours, theirs.detach().numpy(), rtol=0, atol=tolerance)


@pytest.fixture(scope="module")
def recipes():
    names = {}
    exec(examples_in("docs/models.md"), names)
    return types.SimpleNamespace(**names)


@pytest.mark.parametrize("dim", [5, 64, 65])
def test_sequence_presets(dim):
    distilbert = torch.empty(LENGTH, dim)
    modeling_distilbert.create_sinusoidal_embeddings(LENGTH, dim, distilbert)
    assert_matches(sp.table(LENGTH, dim, preset="vaswani"), distilbert)
    marian = modeling_marian.MarianSinusoidalPositionalEmbedding(LENGTH, dim).create_weight()
    assert_matches(sp.table(LENGTH, dim, preset="marian"), marian)
    fairseq = M2M100SinusoidalPositionalEmbedding.get_embedding(LENGTH, dim)
    assert_matches(sp.table(LENGTH, dim, preset="fairseq"), fairseq, LENGTH)
    musicgen = MusicgenSinusoidalPositionalEmbedding.get_embedding(LENGTH, dim)
    assert_matches(sp.table(LENGTH, dim, preset="musicgen"), musicgen, LENGTH)
    package = torch_encodings.PositionalEncoding1D(dim)(torch.zeros(1, LENGTH, dim))[0]
    assert_matches(sp.table(LENGTH, dim, odd="round_up"), package, LENGTH)


def test_fairseq_padding():
    ids = torch.tensor([[1, 1, 7, 8, 9], [7, 8, 9, 1, 1]])
    theirs = M2M100SinusoidalPositionalEmbedding(20, 17, padding_idx=1)(ids)
    ours = sp.add(np.zeros((2, 5, 17), np.float32), preset="fairseq", mask=ids != 1, start=2)
    assert_matches(ours, theirs, 5)


def test_whisper_function():
    assert_matches(
        sp.table(1500, 384, preset="whisper"), modeling_whisper.sinusoids(1500, 384), 1500
    )


def test_whisper_checkpoint_exactly(build):
    with safe_open(hf_hub_download("openai/whisper-tiny", "model.safetensors"), "np") as weights:
        stored = weights.get_tensor("model.encoder.embed_positions.weight")
    ours = sp.table(1500, 384, preset="whisper", dtype="float16")
    assert_same_bits(ours.astype(stored.dtype), stored)


@pytest.mark.parametrize("dim", [7, 256, 321])
@pytest.mark.parametrize(
    ("options", "keywords", "largest"),
    [
        ({"preset": "diffusers_timestep"}, {}, 1000),
        ({"preset": "dit_timestep"}, {"flip_sin_to_cos": True, "downscale_freq_shift": 0}, 1000),
        ({"preset": "dit_timestep", "freq_shift": 1}, {"flip_sin_to_cos": True}, 1000),
        (
            {"preset": "flux_timestep"},
            {"flip_sin_to_cos": True, "downscale_freq_shift": 0, "scale": 1000},
            1,
        ),
    ],
)
def test_timestep_presets(dim, options, keywords, largest):
    t = torch.linspace(0, largest, 23)
    theirs = diffusers.get_timestep_embedding(t, dim, **keywords)
    assert_matches(sp.encode(t.numpy(), dim, **options), theirs, 1000)


@pytest.mark.parametrize("shape", [*GRIDS, (2, 3, 5)])
@pytest.mark.parametrize("dim", [7, 10, 48])
def test_default_grid(shape, dim):
    module = getattr(torch_encodings, f"PositionalEncoding{len(shape)}D")(dim)
    assert_matches(sp.grid(shape, dim), module(torch.zeros(1, *shape, dim)).reshape(-1, dim), 7)


@pytest.mark.parametrize("shape", GRIDS)
def test_image_presets(shape):
    mae = diffusers.get_2d_sincos_pos_embed(48, shape, True, 1, output_type="pt")
    ours = sp.grid(shape, 48, preset="mae", prefix=1, step=(16 / shape[0], 16 / shape[1]))
    assert_matches(ours, mae, 16)
    moco = modeling_vit_mae.build_2d_sinusoidal_position_embedding(*shape, 48, cls_token=True)
    assert_matches(sp.grid(shape, 48, preset="moco_v3", prefix=1), moco)


@pytest.mark.parametrize("shape", GRIDS)
def test_simple_vit(shape):
    # The package's __init__ imports torchvision, which this one file does not need.
    folder = Path(importlib.util.find_spec("vit_pytorch").origin).parent
    theirs = runpy.run_path(str(folder / "simple_vit.py"))["posemb_sincos_2d"](*shape, 48)
    assert_matches(sp.grid(shape, 48, preset="simple_vit"), theirs, 7)


@pytest.mark.parametrize(("height", "width"), GRIDS)
def test_cogvideox(height, width):
    theirs = diffusers.get_3d_sincos_pos_embed(96, (width, height), 3, 1.875, output_type="pt")
    ours = sp.grid((3, height, width), 96, preset="cogvideox", step=(1, 1 / 1.875, 1 / 1.875))
    assert_matches(ours, theirs.reshape(-1, 96), 7)


def test_conformer_recipe(recipes):
    config = types.SimpleNamespace(max_source_positions=100, hidden_size=32)
    theirs = conformer.Wav2Vec2ConformerRelPositionalEmbedding(config)(torch.zeros(1, LENGTH, 32))
    assert_matches(recipes.conformer(LENGTH, 32), theirs[0], LENGTH)


def test_transformer_xl_recipe(recipes):
    offsets = torch.arange(LENGTH - 1, -1, -1.0).clamp(max=40)
    theirs = XLNetModel.positional_embedding(offsets, 1 / 10000 ** (torch.arange(0, 32, 2.0) / 32))
    assert_matches(recipes.transformer_xl(LENGTH, 32, clamp=40), theirs[:, 0], LENGTH)


def test_detr_recipe(recipes):
    valid = torch.ones(2, 5, 7, dtype=torch.bool)
    valid[1, 3:] = valid[1, :, 4:] = False
    module = modeling_detr.DetrSinePositionEmbedding(16, normalize=True)
    theirs = module(torch.Size((2, 32, 5, 7)), "cpu", torch.float32, valid)
    assert_matches(recipes.detr(valid.numpy(), 32), theirs, 7)
