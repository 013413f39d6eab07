"""Train a small Transformer with each of the four encodings. Needs torch.

The task is to name the token two places back, which attention cannot do well without positions.
"""

import torch
from torch import nn
from torch.nn.functional import cross_entropy, scaled_dot_product_attention

import sinpe_fast as sp
import sinpe_fast.torch as st

WORDS, LENGTH, DIM, HEADS, STEPS = 16, 24, 48, 4, 200


class Layer(nn.Module):
    def __init__(self, encoding):
        super().__init__()
        self.has_bias = encoding == "ALiBi"
        self.rotary = st.RotaryEmbedding(sp.Rope(DIM // HEADS)) if encoding == "RoPE" else None
        self.to_heads = nn.Sequential(nn.LayerNorm(DIM), nn.Linear(DIM, 3 * DIM))
        self.from_heads = nn.Linear(DIM, DIM)
        self.mlp = nn.Sequential(
            nn.LayerNorm(DIM), nn.Linear(DIM, 2 * DIM), nn.GELU(), nn.Linear(2 * DIM, DIM)
        )

    def forward(self, x):
        q, k, v = self.to_heads(x).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        if self.rotary:  # RoPE turns the queries and keys
            q, k = self.rotary.qk(q, k)
        # ALiBi is added to the scores. Steep slopes suit so short a sequence.
        bias = st.alibi(HEADS, LENGTH, causal=True, max_bias=1)[None] if self.has_bias else None
        mixed = scaled_dot_product_attention(q, k, v, bias, is_causal=bias is None)
        x = x + self.from_heads(mixed.transpose(1, 2).flatten(2))
        return x + self.mlp(x)


def make_model(encoding):
    added = {  # these two are added to the embeddings
        "sinusoidal": st.SinusoidalEncoding(DIM),
        "learned": st.LearnedEncoding(LENGTH, DIM, init="sinusoidal"),
    }.get(encoding, nn.Identity())
    layers = Layer(encoding), Layer(encoding)
    return nn.Sequential(nn.Embedding(WORDS, DIM), added, *layers, nn.Linear(DIM, WORDS))


def predict(model, samples):
    tokens = torch.randint(WORDS, (samples, LENGTH))
    return model(tokens)[:, 2:].flatten(0, 1), tokens[:, :-2].flatten()


for encoding in ("none", "sinusoidal", "learned", "RoPE", "ALiBi"):
    torch.manual_seed(0)
    model = make_model(encoding)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    for _ in range(STEPS):
        optimizer.zero_grad()
        cross_entropy(*predict(model, 16)).backward()
        optimizer.step()
    logits, answers = predict(model, 256)
    print(f"{encoding:12}{(logits.argmax(1) == answers).float().mean():5.0%} right")
