"""Regenerate the figures in README.md and docs/ from pytest-benchmark's JSON.

python benchmarks/report.py benchmarks.json
"""

import collections
import json
import re
import sys
from pathlib import Path

from matplotlib.figure import Figure

ROOT = Path(__file__).parent.parent

Timing = collections.namedtuple("Timing", "seconds label error extra")
#: A row compares our contender in a group with the fastest of the labels that match a pattern.
Row = collections.namedtuple("Row", "title group rival contender", defaults=["auto"])

TABLE_PEERS, ROPE_PEERS = "NumPy float32|torch|JAX", "ONNX|OpenVINO"
SMALL_TABLE = Row("table 512×512", "table 512x512", TABLE_PEERS)
LARGE_TABLE = Row("table 131072×512", "table 131072x512", TABLE_PEERS)
ADD = Row("add 32×512×512, scaled", "add 32x512x512", "torch")
ROPE = Row("RoPE 1×32×2048×128, rows kept", "rope 1x32x2048x128", ROPE_PEERS)
TIMESTEPS = Row("timesteps 8192×512", "timesteps 8192x512", "diffusers|Intel VML")
FRAME = Row("34 features of a million dates, as a Polars frame", "frame", "Polars exp", "Polars")

MODEL_ADD = Row("add 1×1500×384, rows kept", "plain add 1x1500x384", "NumPy")

HEADLINES = [SMALL_TABLE, LARGE_TABLE, MODEL_ADD, ROPE, TIMESTEPS, FRAME]
ARRAYS = [
    Row("table 1×512", "table 1x512", TABLE_PEERS),
    SMALL_TABLE,
    SMALL_TABLE._replace(title="the same, against an accurate rival", rival="float64"),
    LARGE_TABLE,
    Row("the same, on one thread", LARGE_TABLE.group, "torch.* t1", "one thread"),
    Row("encode, 2^22 values at width 16", "width 16", "float32", "encode"),
    TIMESTEPS,
    Row("grid 64×64×1152", "grid 64x64x1152", "diffusers"),
    MODEL_ADD,
    MODEL_ADD._replace(title="the same, rows computed", contender="computed"),
    ADD,
    ROPE,
    ROPE._replace(title="the same, rows computed", contender="computed"),
    Row("M-RoPE 1×28×2048×128", "axes 1x28x2048x128", "transformers", "Qwen2-VL"),
    Row("ALiBi, 12 heads and 128 tokens", "alibi 12x128", "torch$", "sp.alibi"),
    Row("the same, with `st.alibi`", "alibi 12x128", "torch$", "st.alibi"),
    Row("ALiBi, 12 heads and 512 tokens", "alibi 12x512", "torch$", "sp.alibi"),
    Row("the same, with `st.alibi`", "alibi 12x512", "torch$", "st.alibi"),
]
QK, QK_PEERS = "qk 32+8 of 128, {}, float32", "transformers|torch.compile"
ONE_QK = Row("`qk`, 32+8 heads of 128, one token", "qk in a loop, float32", QK_PEERS)
STEPS = [
    Row("a decoder, one token", "decoder, eager", "the usual"),
    Row("the same, compiled", "decoder, compiled", "the usual"),
    Row("an encoder, 32 tokens", "encoder", "the usual"),
]
MODULES = [
    ONE_QK,
    Row("the same, in bfloat16", "qk in a loop, bfloat16", QK_PEERS),
    Row("the same, after a matmul over 32 MiB", "qk after a matmul, float32", QK_PEERS),
    Row("`qk`, 32+8 heads of 128, 2048 tokens", QK.format(2048), QK_PEERS),
    Row("the same, with backward", QK.format(2048) + ", with backward", QK_PEERS),
    Row("compiled `qk`, 512 tokens", "compiled " + QK.format(512), QK_PEERS, "auto, compiled"),
    Row(
        "the same, 9+3 heads of 64",
        "compiled qk 9+3 of 64, 512, float32",
        QK_PEERS,
        "auto, compiled",
    ),
    Row("`st.encode` 256×320, with backward", "gradient 256x320", "torch$", "st.encode"),
    Row("the same, 8192×512", "gradient 8192x512", "torch$", "st.encode"),
    Row("`RelativeBias`, 2048 tokens", "T5 8x2048", "transformers$", "RelativeBias"),
]
SHORT_HEADLINES = [
    Row("RoPE of one token, 32 heads of 128", "token 1x32x1x128", "ONNX", "start"),
    Row("`qk` of one token, after a matmul", "qk after a matmul, float32", QK_PEERS),
    STEPS[0]._replace(title="a whole step of a small decoder"),
    STEPS[1],
]
NERF_PEERS = "one sin|torch.compile"
NERF = Row("NeRF's encoding of 65,536 points", "NeRF, 65536", NERF_PEERS)
TGN = Row("TGN's encoding of 6,000 times", "TGN, 6000, parameters", "linear")
FOURIER = [
    NERF._replace(rival="a list"),
    NERF._replace(title="the same, against the best other form"),
    Row("the same, with backward to the points", "NeRF, with backward", "a list"),
    Row("the same, against the best other form", "NeRF, with backward", NERF_PEERS),
    Row("NeRF's encoding of 64 points", "NeRF, 64", f"a list|{NERF_PEERS}"),
    TGN,
    TGN._replace(title="the same, against the compiler", rival="torch.compile"),
    Row("the same, with backward to frequencies and phases", "TGN, 6000, with backward", "linear"),
    Row("the same, against the compiler", "TGN, 6000, with backward", "torch.compile"),
    Row("TGN's encoding of 64 times", "TGN, 64, parameters", "linear|torch.compile"),
    Row("the same, with backward", "TGN, 64, with backward", "linear|torch.compile"),
]
SMALL_NETWORKS = [
    NERF,
    Row("a step of inference in a small NeRF", "coordinate network, inference", "a list|one sin"),
]
NETWORKS = [
    Row(title, f"coordinate network, {mode}", rival)
    for mode in ("inference", "training", "training on slopes")
    for title, rival in ((mode, "a list"), ("the same, against the best other form", "one sin"))
]
PORTABLE = [
    Row("JAX, 2048 tokens", "JAX 2048", "the usual code", "portable"),
    Row("JAX, one token", "JAX 1", "the usual", "portable"),
    Row("ONNX Runtime, 2048 tokens", "ONNX Runtime 2048", "the usual", "portable"),
    Row("ONNX Runtime, one token", "ONNX Runtime 1", "the usual", "portable"),
]
FRAMES = [
    Row("a NumPy array", "frame", "naive", "array"),
    Row("pandas", "frame", "naive", "pandas"),
    Row("Arrow", "frame", "Polars exp", "Arrow"),
    FRAME._replace(title="Polars, eager"),
    Row("Polars, lazy", "frame", "Polars exp", "Polars, lazy"),
    Row("Polars, from Parquet to Parquet", "parquet", "Polars exp", "Polars"),
    Row("DuckDB", "frame", "DuckDB SQL", "DuckDB"),
    Row("DuckDB, one row of 5,120 columns", "5120 columns", "DuckDB SQL", "DuckDB"),
    Row("Spark", "spark", "Spark SQL", "Spark"),
]
FEW_ROWS = [
    Row("`sp.periodic`, one date", "periodic 1", "NumPy"),
    Row("the same, 64 dates", "periodic 64", "NumPy"),
    Row("`with_features`, one row in pandas", "one row", "the formula", "pandas"),
    Row("`PeriodicEncoder`, one zoned row", "encoder, one zoned row", "Func", "PeriodicEncoder"),
]
CONTAINERS = [
    Row("lazy Polars", "lazy Polars", "eager", "lazy"),
    Row("50,000 lists of 20 dates, in Arrow", "lists", "array", "Arrow"),
    Row("50,000 lists of 20 dates, in Polars", "lists", "array", "Polars"),
    Row("100,000 vectors of 512, in Arrow", "vector", "array", "Arrow"),
    Row("100,000 vectors of 512, in lazy Polars", "vector", "array", "Polars, lazy"),
]


def read(benchmarks):
    """Return each contender's best time over all passes, by group and label.

    The times of a race all come from one pass, the one in which the machine was the fastest.
    """
    groups = collections.defaultdict(dict)
    for entry in benchmarks:
        info, group = entry["extra_info"], groups[entry["group"]]
        if times := info.get("race"):
            if not group or sum(times.values()) < sum(each.seconds for each in group.values()):
                group.update({k: Timing(seconds, k, None, info) for k, seconds in times.items()})
            continue
        seconds = info.get("seconds", entry["stats"]["min"])
        timing = Timing(seconds, info["label"], info.get("error"), info)
        if timing.label not in group or seconds < group[timing.label].seconds:
            group[timing.label] = timing
    return dict(groups)


def best(group, pattern):
    matching = (timing for label, timing in group.items() if re.match(pattern, label))
    return min(matching, key=lambda timing: timing.seconds)


def duration(seconds):
    scale, unit = (1e6, "µs") if seconds < 9.995e-4 else (1e3, "ms")
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def cell(timing):
    return duration(timing.seconds) + (f" ({timing.error:.0e})" if timing.error else "")


def ratio(value):
    return f"{value:.0f}×" if value >= 20 else f"{value:.2f}×" if value < 2 else f"{value:.1f}×"


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(line) + " |" for line in lines)


def speed_up(ours, rival):
    value = rival.seconds / ours.seconds
    return ratio(value) if round(value, 2) >= 1 else f"**{ratio(value)}, a loss**"


def plain_name(rival):
    """Leave out the settings that made this the best of its kind."""
    return re.sub(r"(,| t\d+).*", "", rival.label)


def rivals(groups, cases):
    rows = []
    for title, group, pattern, contender in cases:
        ours, rival = groups[group][contender], best(groups[group], pattern)
        rows.append([title, cell(ours), plain_name(rival), cell(rival), speed_up(ours, rival)])
    return table(["case", "sinpe_fast", "fastest rival", "its time", "speed-up"], rows)


def overheads(groups, cases):
    rows = []
    for title, group, pattern, contender in cases:
        ours, plain = groups[group][contender], best(groups[group], pattern)
        times = f"{ours.seconds / plain.seconds:.2f}"
        rows.append([title, cell(ours), plain.label, cell(plain), times])
    return table(["case", "time", "our plain call", "its time", "times as long"], rows)


def gain(ours, rival):
    value = rival.seconds / ours.seconds
    return f"{value:.2f}" if round(value, 2) >= 1 else f"**{value:.2f}**"


def encodings(groups):
    shapes = ["1x1x512", "1x32x512", "1x197x768", "1x1500x384", "8x512x512"]
    forms = {
        "plain": "`SinusoidalEncoding`",
        "scaled": "with `x_scale`",
        "computed": "the same, rows computed",
        "ids": "with `x_scale` and ids",
        "backward": "with `x_scale` and backward",
        "learned": "`LearnedEncoding`",
        "array": "`sp.add`, against NumPy",
    }

    def gains(form, shape):
        found = (groups.get(f"{form} {shape} {dtype}") for dtype in ("float32", "bfloat16"))
        return ", ".join(gain(each["auto"], best(each, "usual|NumPy")) for each in found if each)

    rows = [[title, *(gains(form, shape) for shape in shapes)] for form, title in forms.items()]
    return table(["call", *(shape.replace("x", "×") for shape in shapes)], rows)


def tokens(groups):
    both = [groups[f"token {samples}x32x1x128"] for samples in (1, 8)]
    rivals = [best(group, "ONNX") for group in both]

    def cells(label):
        for group, rival in zip(both, rivals, strict=True):
            yield from (duration(group[label].seconds), speed_up(group[label], rival))

    rows = [[label, *cells(label)] for label in both[0] if not re.match(ROPE_PEERS, label)]
    rows.append(["ONNX Runtime", cell(rivals[0]), "", cell(rivals[1]), ""])
    return table(["form", "one sample", "speed-up", "8 samples", "speed-up"], rows)


def steps(groups):
    rows = []
    for title, name, *_ in STEPS:
        ours, usual, without = (groups[name][k] for k in ("auto", "the usual code", "no encoding"))
        most = ratio(usual.seconds / without.seconds)
        rows.append([title, cell(ours), cell(usual), speed_up(ours, usual), most])
    return table(["step", "sinpe_fast", "the usual code", "speed-up", "with no encoding"], rows)


def first_calls(groups):
    rows = [
        [
            row.title.partition(",")[0],
            *(duration(groups[row.group][label].seconds) for label in ("first call", "auto")),
        ]
        for row in (LARGE_TABLE, ADD, ROPE)
    ]
    return table(["case", "first call", "in a loop"], rows)


def patched(groups):
    rows = []
    for phase in ("prefill", "decoding"):
        both = [groups[f"SmolLM2 {phase}"][label] for label in ("stock", "patched")]
        in_rope = [duration(timing.extra["in RoPE"][timing.label]) for timing in both]
        rows.append([phase, *in_rope, *(duration(timing.seconds) for timing in both)])
    return table(["step", "in RoPE, stock", "patched", "whole step, stock", "patched"], rows)


def streaming(groups):
    short, long = (groups["streaming"][f"{n} million rows"].extra["peak KiB"] for n in (5, 50))
    return (
        f"Streaming 5 million rows through an Arrow reader peaks at {short >> 10} MiB of memory, "
        f"and 50 million at {long >> 10} MiB."
    )


def machine(data):
    info, ours = data["machine_info"], data["machine_info"]["sinpe_fast"]
    versions = ", ".join(f"{name} {version}" for name, version in ours["versions"].items())
    return (
        f"Measured on {data['datetime'][:10]}: {info['cpu']['brand_raw']} (family "
        f"{info['cpu'].get('family')}), {ours['threads']} cores, the {ours['isa']} build, "
        f"{info['system']}, Python {info['python_version']},\n{versions}."
    )


def headline(groups, threads):
    rows = []
    for title, name, pattern, contender in HEADLINES:
        group = groups[name]
        ours, rival = group[contender], best(group, pattern)
        over_rival = f"{speed_up(ours, rival)} ({plain_name(rival)})"
        rows.append(
            [title, duration(ours.seconds), speed_up(ours, group["naive NumPy"]), over_rival]
        )
    header = [f"float32, {threads} cores", "time", "over naive NumPy", "over the fastest rival"]
    return table(header, rows)


def chart(groups, path):
    def size(name):
        rows, width = name.split()[1].split("x")
        return int(rows) * int(width)

    names = sorted((name for name in groups if name.startswith("table ")), key=size)
    values = [size(name) for name in names]
    figure = Figure((8, 4.5), layout="constrained")
    axes = figure.subplots()
    series = {
        "sinpe_fast": ("auto", "o-"),
        "a plain fill": ("fill$", "k:"),
        "torch, best form": ("torch", "s--"),
        "float32 NumPy": ("NumPy float32", "^--"),
        "JAX": ("JAX", "v--"),
        "naive NumPy": ("naive", "x--"),
    }
    for label, (pattern, style) in series.items():
        rates = [
            n / best(groups[name], pattern).seconds / 1e9
            for name, n in zip(names, values, strict=True)
        ]
        axes.loglog(values, rates, style, label=label)
    axes.set_xticks(
        values, [name.split()[1].replace("x", "×") for name in names], fontsize=8, rotation=20
    )
    axes.tick_params(axis="x", which="minor", bottom=False)
    axes.set(xlabel="float32 table", ylabel="billions of values per second")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right center")
    figure.savefig(path, dpi=100)


def splice(page, sections):
    def replace(match):
        return f"<!-- generated: {match[1]} -->\n{sections[match[1]]}\n<!-- end -->"

    text = re.sub(
        r"<!-- generated: ([\w-]+) -->.*?<!-- end -->", replace, page.read_text("utf-8"), flags=re.S
    )
    page.write_text(text, "utf-8")


def main(path):
    data = json.loads(Path(path).read_text("utf-8"))
    groups = read(data["benchmarks"])
    start_up = groups["start-up"]["auto"].seconds
    bases = [duration(groups[f"base {width}"]["auto"].seconds) for width in (128, 4096)]
    sections = {
        "headline": headline(groups, data["machine_info"]["sinpe_fast"]["threads"]),
        "machine": machine(data),
        "arrays": rivals(groups, ARRAYS),
        "encodings": encodings(groups),
        "tokens": tokens(groups),
        "steps": steps(groups),
        "short-calls": rivals(groups, [*SHORT_HEADLINES, *SMALL_NETWORKS]),
        "modules": rivals(groups, MODULES),
        "fourier": rivals(groups, FOURIER),
        "networks": rivals(groups, NETWORKS),
        "portable": rivals(groups, PORTABLE),
        "frames": rivals(groups, FRAMES),
        "few-rows": rivals(groups, FEW_ROWS),
        "containers": overheads(groups, CONTAINERS),
        "streaming": streaming(groups),
        "first-calls": first_calls(groups),
        "patched": patched(groups),
        "start-up": f"Import and a first small table take {duration(start_up)} on top of importing "
        f"NumPy. A `Rope` with a new base\ntakes {bases[0]} at width 128, and {bases[1]} at 4096.",
    }
    chart(groups, ROOT / "docs/speed.png")
    for page in ("README.md", "docs/performance.md"):
        splice(ROOT / page, sections)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
