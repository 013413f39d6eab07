"""Train a tiny byte-level language model with each encoding, and score it on longer texts.

The text is the documentation strings of Python's standard library. With the defaults, this takes
about 20 minutes on two cores, and rewrites the table and the plot in docs/choosing.md.
"""

import argparse
import ast
import functools
import itertools
import math
import multiprocessing
import platform
import sysconfig
import tokenize
import zlib
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure
from torch import nn
from torch.nn import functional

import sinpe_fast as sp
import sinpe_fast.torch as st
from report import ROOT, splice, table

ENCODINGS = ("sinusoidal", "learned", "RoPE", "ALiBi")
LENGTH, MULTIPLES = 64, (1, 2, 4, 8)
WIDTH, HEADS, LAYERS, BATCH = 96, 4, 2, 32
HEAD = WIDTH // HEADS
LEFT_OUT = {"site-packages", "dist-packages", "test", "tests", "idlelib", "lib2to3", "encodings"}


def docstrings(path):
    with tokenize.open(path) as file:
        nodes = ast.walk(ast.parse(file.read()))
    kinds = ast.Module, ast.ClassDef, ast.FunctionDef
    return filter(None, (ast.get_docstring(node) for node in nodes if isinstance(node, kinds)))


def corpus():
    """Return training and held-out bytes. They share no file, and no string occurs twice."""
    library, seen, parts = Path(sysconfig.get_path("stdlib")), set(), ([], [])
    names = sorted(path.relative_to(library) for path in library.rglob("*.py"))
    for name in (name for name in names if LEFT_OUT.isdisjoint(name.parts)):
        is_held_out = zlib.crc32(name.as_posix().encode()) % 10 == 0
        new = [text for text in dict.fromkeys(docstrings(library / name)) if text not in seen]
        seen.update(new)
        parts[is_held_out].extend(new)
    return ["\n\n".join(part).encode(errors="replace") for part in parts]


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.qkv = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 3 * WIDTH))
        self.mix = nn.Linear(WIDTH, WIDTH)
        self.mlp = nn.Sequential(
            nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH)
        )

    def forward(self, x, rotary, bias):
        q, k, v = self.qkv(x).unflatten(-1, (3, HEADS, HEAD)).permute(2, 0, 3, 1, 4)
        if rotary:
            q, k = rotary.qk(q, k)
        heads = functional.scaled_dot_product_attention(q, k, v, bias, is_causal=bias is None)
        x = x + self.mix(heads.transpose(1, 2).flatten(2))
        return x + self.mlp(x)


class Model(nn.Module):
    def __init__(self, encoding):
        super().__init__()
        self.embed = nn.Embedding(256, WIDTH)
        self.blocks = nn.ModuleList(Block() for _ in range(LAYERS))
        self.predict = nn.Sequential(nn.LayerNorm(WIDTH), nn.Linear(WIDTH, 256))
        self.add, self.alibi = nn.Identity(), encoding == "ALiBi"
        self.rotary = st.RotaryEmbedding(sp.Rope(HEAD)) if encoding == "RoPE" else None
        if encoding == "sinusoidal":
            self.add = st.SinusoidalEncoding(WIDTH)
        if encoding == "learned":
            self.add = st.LearnedEncoding(LENGTH, WIDTH)
            nn.init.normal_(self.add.weight)  # as large as the bytes' embeddings

    def forward(self, windows):
        """Return the mean loss, in nats, of predicting each byte from those before it."""
        x = self.add(self.embed(windows[:, :-1]))
        bias = sp.alibi(HEADS, x.shape[1], causal=True)[None] if self.alibi else None
        for block in self.blocks:
            x = block(x, self.rotary, bias if bias is None else torch.from_numpy(bias))
        return functional.cross_entropy(self.predict(x).flatten(0, 1), windows[:, 1:].flatten())


def train(model, text, steps, seed):
    optimiser = torch.optim.AdamW(model.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 6e-3, total_steps=steps + 1)
    windows, order = text.unfold(0, LENGTH + 1, 1), torch.Generator().manual_seed(seed)
    for _ in range(steps):
        optimiser.zero_grad()
        model(windows[torch.randint(len(windows), (BATCH,), generator=order)]).backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        schedule.step()


def bits_per_byte(model, text, multiple):
    batches = text.unfold(0, multiple * LENGTH + 1, multiple * LENGTH).split(16)
    return np.average(
        [model(b).item() for b in batches], weights=list(map(len, batches))
    ) / math.log(2)


def yarn(multiple):
    scaling = {"rope_type": "yarn", "factor": multiple, "original_max_position_embeddings": LENGTH}
    return sp.Rope.from_config({"head_dim": HEAD, "rope_theta": 1e4, "rope_scaling": scaling})


@torch.no_grad()
def scores(model, encoding, text):
    """Yield a label, a multiple of the training length, and the score there."""
    trained = model.add.weight.detach() if encoding == "learned" else None
    for multiple in MULTIPLES:
        if encoding == "learned":  # it has no rows past its length, so stretch it
            model.add.weight = nn.Parameter(sp.learned.resize(trained, LENGTH, multiple * LENGTH))
        yield encoding, multiple, bits_per_byte(model, text, multiple)
    for multiple in MULTIPLES if encoding == "RoPE" else ():
        model.rotary = st.RotaryEmbedding(yarn(multiple))
        yield "RoPE with YaRN", multiple, bits_per_byte(model, text, multiple)


def experiment(texts, steps, encoding, seed):
    torch.set_num_threads(1)  # so small a model runs best with a process for each core
    torch.manual_seed(seed)
    training, held_out = (torch.tensor(np.frombuffer(text, np.uint8)).long() for text in texts)
    train(model := Model(encoding), training, steps, seed)
    return list(scores(model, encoding, held_out))


def plot(results, path):
    figure = Figure((7, 4), layout="constrained")
    axes = figure.subplots()
    for (label, runs), marker in zip(results.items(), "os^vD", strict=True):
        (line,) = axes.plot(MULTIPLES, runs.mean(1), marker=marker, label=label)
        axes.fill_between(MULTIPLES, runs.min(1), runs.max(1), color=line.get_color(), alpha=0.2)
    axes.set_xscale("log", base=2)
    axes.set_xticks(MULTIPLES, [f"{multiple}×" for multiple in MULTIPLES])
    axes.set(xlabel=f"length, over the {LENGTH} bytes of training", ylabel="bits per byte")
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(path, dpi=100)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=2000, help="of training, for each model")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--held-out", type=int, default=1 << 16, help="bytes to score")
    parser.add_argument("--page", type=Path, default=ROOT / "docs/choosing.md")
    options = parser.parse_args()

    training, held_out = corpus()
    longest = MULTIPLES[-1] * LENGTH
    held_out = held_out[: (min(options.held_out, len(held_out) - 1)) // longest * longest + 1]
    run = functools.partial(experiment, (training, held_out), options.steps)
    runs, found = list(itertools.product(ENCODINGS, range(options.seeds))), {}
    with ProcessPoolExecutor(2, multiprocessing.get_context("spawn")) as workers:
        for rows in workers.map(run, *zip(*runs, strict=True)):
            for label, multiple, score in rows:
                print(f"{label} at {multiple}×: {score:.3f}", flush=True)
                found.setdefault(label, {}).setdefault(multiple, []).append(score)

    results = {label: np.array(list(by_length.values())) for label, by_length in found.items()}
    rows = [
        [label, *(f"{seeds.mean():.2f} ± {np.ptp(seeds) / 2:.2f}" for seeds in runs)]
        for label, runs in results.items()
    ]
    header = ["bits per byte", *(f"{multiple}× ({multiple * LENGTH})" for multiple in MULTIPLES)]
    note = (
        f"The mean of {options.seeds} seeds, ± half their range; lower is better. Each model took "
        f"{options.steps} steps on {len(training) / 1e6:.1f} MB\nfrom Python "
        f"{platform.python_version()}, and scored {len(held_out) - 1:,} held-out bytes."
    )
    plot(results, options.page.with_suffix(".png"))
    splice(options.page, {"extrapolation": f"{table(header, rows)}\n\n{note}"})


if __name__ == "__main__":
    main()
