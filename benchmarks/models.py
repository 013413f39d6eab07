"""Two small Transformers, each with our position encoding or with the usual code."""

import torch
from torch import nn
from torch.nn.functional import scaled_dot_product_attention, silu

import sinpe_fast as sp
import sinpe_fast.torch as st

WIDTH, HEADS, VOCABULARY, CONTEXT = 288, 6, 256, 256
HEAD = WIDTH // HEADS


class UsualRotary(nn.Module):
    """Looks its rows up once for each step, as transformers does, in a table that it keeps."""

    def __init__(self):
        super().__init__()
        cos, sin = sp.Rope(HEAD).tables(torch.arange(CONTEXT))
        self.register_buffer("cos", cos.repeat(1, 2))
        self.register_buffer("sin", sin.repeat(1, 2))

    def forward(self, ids):
        return self.cos[ids], self.sin[ids]

    def qk(self, q, k, angles):
        cos, sin = angles
        half = HEAD // 2
        return [x * cos + torch.cat((-x[..., half:], x[..., :half]), -1) * sin for x in (q, k)]


class NoRotary(nn.Module):
    """Turns nothing, which shows the most that any RoPE could save."""

    def forward(self, ids):
        return None

    def qk(self, q, k, angles):
        return q, k


class DecoderLayer(nn.Module):
    def __init__(self):
        super().__init__()
        self.before, self.after = nn.RMSNorm(WIDTH), nn.RMSNorm(WIDTH)
        self.qkv, self.mix = nn.Linear(WIDTH, 3 * WIDTH, False), nn.Linear(WIDTH, WIDTH, False)
        self.up, self.down = nn.Linear(WIDTH, 2 * 768, False), nn.Linear(768, WIDTH, False)
        self.register_buffer("keys", torch.zeros(1, HEADS, CONTEXT, HEAD))
        self.register_buffer("values", torch.zeros(1, HEADS, CONTEXT, HEAD))

    def forward(self, x, ids, mask, rotary, angles):
        q, k, v = self.qkv(self.before(x)).unflatten(-1, (3, HEADS, HEAD)).permute(2, 0, 3, 1, 4)
        q, k = rotary.qk(q, k, angles)
        self.keys[:, :, ids], self.values[:, :, ids] = k, v
        attended = scaled_dot_product_attention(q, self.keys, self.values, mask)
        x = x + self.mix(attended.transpose(1, 2).flatten(2))
        gate, up = self.up(self.after(x)).chunk(2, -1)
        return x + self.down(silu(gate) * up)


class Decoder(nn.Module):
    """A Llama of bytes, with a cache of fixed size. A step takes tokens and their positions."""

    def __init__(self, rotary, embedding, layers, head):
        super().__init__()
        self.rotary, self.embedding, self.layers, self.head = rotary, embedding, layers, head
        self.is_ours = isinstance(rotary, st.RotaryEmbedding)

    def forward(self, tokens, ids):
        x, mask = self.embedding(tokens), torch.arange(CONTEXT) <= ids[:, None]
        angles = ids if self.is_ours else self.rotary(ids)
        for layer in self.layers:
            x = layer(x, ids, mask, self.rotary, angles)
        return self.head(x)


def decoders(layers):
    """Return ours, the usual one, and one without RoPE.

    They share their weights, since where those lie in memory sways a step more than RoPE does.
    """
    torch.manual_seed(0)
    blocks = nn.ModuleList(DecoderLayer() for _ in range(layers))
    shared = nn.Embedding(VOCABULARY, WIDTH), blocks, nn.Linear(WIDTH, VOCABULARY)
    rotaries = st.RotaryEmbedding(sp.Rope(HEAD)), UsualRotary(), NoRotary()
    return [Decoder(rotary, *shared) for rotary in rotaries]


class UsualEncoding(nn.Module):
    """Adds rows of a table that it keeps."""

    def __init__(self, dim, x_scale):
        super().__init__()
        self.x_scale = x_scale
        self.register_buffer("table", torch.from_numpy(sp.table(2048, dim)))

    def forward(self, x, ids=None):
        rows = self.table[: x.size(1)] if ids is None else self.table[ids]
        return (x if self.x_scale == 1 else x * self.x_scale) + rows


def encoders(layers):
    """Return encoders of bytes, of width 128, as `decoders` does."""
    torch.manual_seed(0)
    embedding = nn.Embedding(VOCABULARY, 128)
    blocks = [nn.TransformerEncoderLayer(128, 4, 512, batch_first=True) for _ in range(layers)]
    encodings = [kind(128, x_scale=128**0.5) for kind in (st.SinusoidalEncoding, UsualEncoding)]
    return [nn.Sequential(embedding, each, *blocks).eval() for each in (*encodings, nn.Identity())]
