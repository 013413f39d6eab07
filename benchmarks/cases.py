"""The sizes and inputs that several benchmarks share, and the floors that bound them."""

import numpy as np

import sinpe_fast as sp
from sinpe_fast._compute.machine import memory, pool, threads

THREADS = threads.limit()[0]
TABLES = [(1, 512), (128, 64), (512, 512), (2048, 512), (8192, 1024), (131072, 512)]
LARGE_TABLES = [(8192, 1024), (131072, 512)]
ONE_THREAD_TABLES = [(512, 512), *LARGE_TABLES]
VARIED_TABLES = [(512, 512), (8192, 1024)]
ROPE = (1, 32, 2048, 128)
VISION_LANGUAGE = (1, 28, 2048, 128)  # the queries of Qwen2-VL
TOKENS = [(1, 32, 1, 128), (8, 32, 1, 128)]
HEADS = [(32, 8, 128), (9, 3, 64)]  # query heads, key heads and their width
QK = [(*heads, tokens) for heads in HEADS for tokens in (1, 128, 2048)]
PROMPT = 512
TIMESTEPS = [(256, 320), (8192, 512)]
TRAINED_POSITIONS = [(256, 320), (8192, 512), (65536, 3, 20)]  # the last axis is the width
ALIBI = [(12, 128), (12, 512)]  # heads and tokens
T5_BIAS = [(8, 2048)]
BATCH = (32, 512, 512)
MODEL_INPUTS = [(1, 197, 768), (1, 1500, 384), (8, 512, 512)]  # as in ViT, Whisper and Marian
SHORT_INPUTS = [(1, 1, 512), (1, 32, 512)]
LAYERS = 6
RAY_POINTS, EVENTS, FEW_POINTS, TIME_BANDS = 65536, 6000, 64, 172
GRID = (64, 64, 1152)
LOADER_BATCH, LOADER_BATCHES = (8, 512, 512), 40
X_SCALE = 512**0.5
ROPE_START = 1000
NARROW_VALUES, NARROW_WIDTHS = 1 << 22, [2, 3, 6, 10, 16, 34, 64, 256]
STAMPS, HARMONICS = 1_000_000, {"day": 4, "week": 3, "year": 10}
DAY = 86400 * 10**6  # in microseconds
SINGLE = np.dtype(np.float32)

#: What --smoke puts in place of the sizes above, before any benchmark imports them.
SMOKE_SIZES = {
    "TABLES": [(128, 64)],
    "LARGE_TABLES": [(128, 64)],
    "ONE_THREAD_TABLES": [(128, 64)],
    "VARIED_TABLES": [(128, 64)],
    "ROPE": (1, 4, 128, 128),
    "VISION_LANGUAGE": (1, 4, 128, 128),
    "TOKENS": [(8, 32, 1, 128)],
    "QK": [(9, 3, 64, 128)],
    "PROMPT": 16,
    "TIMESTEPS": [(256, 320)],
    "TRAINED_POSITIONS": [(64, 3, 20)],
    "ALIBI": [(12, 16)],
    "T5_BIAS": [(8, 16)],
    "BATCH": (4, 64, 512),
    "MODEL_INPUTS": [(2, 17, 64)],
    "SHORT_INPUTS": [(1, 1, 64)],
    "LAYERS": 1,
    "RAY_POINTS": 256,
    "EVENTS": 256,
    "GRID": (8, 8, 64),
    "LOADER_BATCHES": 4,
    "NARROW_VALUES": 1 << 16,
    "NARROW_WIDTHS": [3],
    "STAMPS": 10_000,
}


def name(shape):
    return "x".join(map(str, shape))


def embeddings(shape):
    return np.random.default_rng(0).standard_normal(shape, dtype=np.float32)


def timesteps(count):
    return np.random.default_rng(0).uniform(0, 1000, count).astype(np.float32)


def image_points(length):
    """Return (frame, row, column) for text, a large image, and more text, as Qwen2-VL counts."""
    text, side = 64, int((length - 64) ** 0.5) - 2
    image = text + np.indices((1, side, side)).reshape(3, -1).T
    after = text + side + np.arange(length - text - len(image))
    return np.vstack([np.arange(text)[:, None].repeat(3, 1), image, after[:, None].repeat(3, 1)])


def token_ids(shape):
    return ROPE_START + 37 * np.arange(shape[0])[:, None] + np.arange(shape[2])


def token_calls(shape):
    """Return the forms in which decoders turn one token."""
    (batch, heads, _, dim), x, out = shape, embeddings(shape), fill(shape)
    rope, with_gain, partial = sp.Rope(dim), sp.Rope(dim, gain=1.2), sp.Rope(dim, rotary_dim=64)
    ids, half, axial = token_ids(shape), x.astype(np.float16), sp.Rope.axial([16, 56, 56])
    starts, points = ids[:, 0], ids[..., None] + np.arange(3)
    view = embeddings((batch, 1, 3 * heads, dim))[:, :, :heads].swapaxes(1, 2)  # of a fused qkv
    return {
        "start": lambda: rope(x, start=ROPE_START),
        "ids": lambda: rope(x, positions=ids),
        "a start for each sample": lambda: rope(x, start=starts),
        "float16": lambda: rope(half, start=ROPE_START),
        "into `out`": lambda: rope(x, start=ROPE_START, out=out),
        "a transposed view": lambda: rope(view, start=ROPE_START),
        "a gain": lambda: with_gain(x, start=ROPE_START),
        "a partial width": lambda: partial(x, start=ROPE_START),
        "position 10^6": lambda: rope(x, start=10**6),
        "a point": lambda: axial(x, points=points),
    }


def minute_stamps(count):
    return np.datetime64("2023-01-01", "ns") + np.arange(count).astype("m8[m]")


def irregular_stamps(count):
    """Return unsorted dates over five years."""
    steps = np.random.default_rng(0).integers(0, 5 * 365 * DAY, count)
    return np.datetime64("2020-01-01", "us") + steps.astype("m8[us]")


def naive_calendar(stamps):
    ticks, years = stamps.view(np.int64), stamps.astype("M8[Y]")
    first, last = (edge.astype(stamps.dtype).view(np.int64) for edge in (years, years + 1))
    phases = (
        ticks % DAY / DAY,
        (ticks + 3 * DAY) % (7 * DAY) / (7 * DAY),
        (ticks - first) / (last - first),
    )
    features = [
        function(2 * np.pi * harmonic * phase)
        for phase, count in zip(phases, HARMONICS.values(), strict=True)
        for harmonic in range(1, count + 1)
        for function in (np.sin, np.cos)
    ]
    return np.stack(features, -1).astype(np.float32)


def last_rows(length, dim):
    """Return the exact end of a table, where errors are largest. The tests pin it to mpmath."""
    rows = min(length, 512)
    return sp.table(rows, dim, start=length - rows, dtype="float64")


def narrow_positions(width, axes=()):
    return np.random.default_rng(0).uniform(0, 1e4, (NARROW_VALUES // width, *axes))


def fill(shape):
    """The floors get the memory that our results get: aligned for huge pages, and used before."""
    out = memory.allocate(shape, SINGLE)
    out.fill(1)
    return out


def on_all_threads(function, *arrays):
    parts = zip(*(np.array_split(a.reshape(-1), 4 * THREADS) for a in arrays), strict=True)
    pool.run(lambda part: function(*part), list(parts), THREADS)
    return arrays[0]


def fill_on_all_threads(shape):
    return on_all_threads(lambda part: part.fill(1), memory.allocate(shape, SINGLE))


def copy(x):
    out = memory.allocate(x.shape, x.dtype)
    out[...] = x
    return out


def copy_on_all_threads(x):
    return on_all_threads(np.copyto, memory.allocate(x.shape, x.dtype), x)
