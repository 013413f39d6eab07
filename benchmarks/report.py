"""Regenerate the figures in README.md and docs/ from pytest-benchmark's JSON.

python benchmarks/report.py benchmarks.json
"""

import collections
import json
import re
import sys
from pathlib import Path

from matplotlib.figure import Figure

from cases import ALIBI, LOADER_BATCHES, T5_BIAS, TRAINED_POSITIONS
from cases import name as sized

ROOT = Path(__file__).parent.parent
# Contenders are picked by a pattern that the start of their label matches.
PEERS = "NumPy float32|torch|JAX"
X86_PEERS = "OpenVINO|Intel VML"  # their rows are left out on a machine that skips them
USUAL_PEERS, ONE_SINE_PEERS = f"({PEERS})[^,]*$", f"({PEERS}).*one sine"
TABLES = ("table 128x64", "table 512x512", "table 8192x1024", "table 131072x512")
ADD, ROPE, TIMESTEPS = "add 32x512x512", "rope 1x32x2048x128", "timesteps 8192x512"
AXES = "axes 1x28x2048x128"

Timing = collections.namedtuple("Timing", "seconds label error in_rope")

#: A group, our contender, and the rivals of which the best is shown.
RIVALS = [
    ("table 1x512", "auto", PEERS),
    *(
        (group, "auto", kind)
        for group in TABLES
        for kind in (USUAL_PEERS, ONE_SINE_PEERS, "float64")
    ),
    (ADD, "auto", "NumPy"),
    (ADD, "auto", "torch"),
    (ROPE, "auto", "ONNX"),
    (ROPE, "auto", "OpenVINO"),
    ("token 1x32x1x128", "positions", "ONNX"),
    ("token 8x32x1x128", "positions", "ONNX"),
    ("token 1x32x1x128", "positions", "OpenVINO"),
    ("token 8x32x1x128", "positions", "OpenVINO"),
    ("timesteps 256x320", "auto", "diffusers"),
    (TIMESTEPS, "auto", "diffusers"),
    (TIMESTEPS, "auto", "Intel VML"),
    ("grid 64x64x1152", "auto", "diffusers"),
    (AXES, "Qwen2-VL", "transformers"),
    ("SinusoidalEncoding 1x1x512", "auto", "module"),
    ("SinusoidalEncoding 32x512x512", "auto", "module"),
]
CALENDAR_RIVALS = [
    (f"calendar {dates}", contender, rival)
    for dates in ("naive", "zoned")
    for contender, rival in (
        ("auto", "Polars"),
        ("PeriodicEncoder", "Polars"),
        ("auto", "NumPy$"),
        ("auto", "NumPy, float32"),
        ("auto", "statsmodels"),
    )
]
RIVALS_ON_ONE_THREAD = [
    *(
        (group, "one thread", f"{kind}.* t1")
        for group in TABLES[1:]
        for kind in ("torch", "float64")
    ),
    (ADD, "one thread", "torch.* t1"),
    (ROPE, "one thread", "ONNX Runtime t1"),
    (ROPE, "one thread", "OpenVINO t1"),
    (TIMESTEPS, "one thread", "diffusers t1"),
    (TIMESTEPS, "one thread", "Intel VML.* t1"),
]
FAMILY_RIVALS = [
    (group, contender + threads, f"{rival}{threads}$")
    for group, contender, rival in (
        *((f"gradient {sized(shape)}", "st.encode", "torch") for shape in TRAINED_POSITIONS),
        *(
            (f"alibi {sized(shape)}", f"{m}.alibi", "torch")
            for shape in ALIBI
            for m in ("sp", "st")
        ),
        *((f"T5 {sized(shape)}", "RelativeBias", "transformers") for shape in T5_BIAS),
    )
    for threads in ("", " t1")
]
HEADLINES = {
    TABLES[1]: PEERS,
    TABLES[3]: PEERS,
    "width 16": "float32",
    ADD: "torch",
    ROPE: "ONNX|OpenVINO",
    TIMESTEPS: "diffusers|Intel VML",
    "calendar naive": "NumPy|Polars|statsmodels",
}


def read(benchmarks):
    """Return each contender's best time over all passes, by group and label."""
    groups = collections.defaultdict(dict)
    for entry in benchmarks:
        info, group = entry["extra_info"], groups[entry["group"]]
        timing = Timing(
            info.get("seconds", entry["stats"]["min"]),
            info["label"],
            info.get("error"),
            info.get("in RoPE"),
        )
        earlier = group.get(timing.label, timing)
        in_rope = timing.in_rope and min(timing.in_rope, earlier.in_rope)
        group[timing.label] = min(timing, earlier)._replace(in_rope=in_rope)
    return dict(groups)


def best(group, pattern):
    return min(timing for label, timing in group.items() if re.match(pattern, label))


def duration(seconds):
    scale, unit = (1e6, "µs") if seconds < 9.995e-4 else (1e3, "ms")
    return f"{float(f'{seconds * scale:.3g}'):g} {unit}"


def cell(timing):
    return duration(timing.seconds) + (f" ({timing.error:.0e})" if timing.error else "")


def ratio(value):
    return f"{value:.0f}×" if value >= 20 else f"{value:.2f}×" if value < 2 else f"{value:.1f}×"


def title(group):
    named = (
        group.replace("rope", "RoPE")
        .replace("token", "RoPE")
        .replace("axes", "M-RoPE")
        .replace("calendar naive", "34 features of 10^6 dates")
        .replace("calendar zoned", "34 features of 10^6 dates in a zone")
        .replace("gradient", "`st.encode` and its gradient,")
        .replace("alibi", "ALiBi")
        .replace("T5", "T5's bias")
        .replace("width", "encode, 2^22 values at width")
    )
    return re.sub(r"(?<=\d)x", "×", named)


def table(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(line) + " |" for line in lines)


def speed_up(ours, rival):
    gain = rival.seconds / ours.seconds
    return ratio(gain) if gain >= 1 else f"**{ratio(gain)}, a loss**"


def attention(groups):
    peers, rows = ("transformers", "torch.compile"), []
    for name in sorted((n for n in groups if n.startswith("qk ")), key=lambda n: "backward" in n):
        ours = groups[name]["auto"]
        rows.append([name[3:], cell(ours), *(speed_up(ours, groups[name][p]) for p in peers)])
    return table(["heads, tokens, dtype", "`qk`", *(f"over {peer}" for peer in peers)], rows)


def patched(groups):
    rows = [
        [phase, label, duration(timing.in_rope), duration(timing.seconds)]
        for phase in ("prefill", "decoding")
        for label, timing in groups[f"SmolLM2 {phase}"].items()
    ]
    return table(["step", "model", "in RoPE", "whole step"], rows)


def rivals(groups, cases):
    rows = []
    for name, contender, pattern in cases:
        if re.match(X86_PEERS, pattern) and not any(re.match(pattern, n) for n in groups[name]):
            continue
        ours, rival = groups[name][contender], best(groups[name], pattern)
        case = title(name) + f", {contender}" * bool(re.search("Encoder$|alibi", contender))
        rows.append([case, cell(ours), rival.label, cell(rival), speed_up(ours, rival)])
    return table(["case", "sinpe_fast", "best rival of its kind", "its time", "speed-up"], rows)


def loops(groups):
    labels, names = ("first call", "auto", "into out"), (ADD, ROPE, *TABLES[2:])
    rows = [[title(n), *(duration(groups[n][label].seconds) for label in labels)] for n in names]
    return table(["", "first call", "in a loop", "into `out`"], rows)


def matrix(groups, kind, first=()):
    """Tabulate every contender of some groups, with a column for each size."""
    names = [name for name in groups if name.split()[0] == kind]
    labels = sorted({label for name in names for label in groups[name]}, key=str.lower)
    labels = [*first, *(label for label in labels if label not in first)]
    rows = [
        [label, *(cell(groups[n][label]) if label in groups[n] else "" for n in names)]
        for label in labels
    ]
    return table(["", *(title(name).split()[-1] for name in names)], rows)


def loader(groups):
    (group,) = (timings for name, timings in groups.items() if name.startswith("loader"))
    rows = [
        [label.replace("auto", "sinpe_fast"), f"{LOADER_BATCHES / timing.seconds:.0f}"]
        for label, timing in group.items()
    ]
    return table(["encoding", "batches per second"], rows)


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
    for name, pattern in HEADLINES.items():
        group = groups[name]
        ours, naive, rival = (
            group.get("auto") or group["encode"],
            group.get("naive NumPy"),
            best(group, pattern),
        )
        over_naive = ratio(naive.seconds / ours.seconds) if naive else ""
        rival_name = re.sub(r",.*| t\d+$", "", rival.label)
        over_rival = f"{ratio(rival.seconds / ours.seconds)} ({rival_name})"
        rows.append([title(name), duration(ours.seconds), over_naive, over_rival])
    header = [f"float32, {threads} cores", "time", "over naive NumPy", "over the fastest rival"]
    return table(header, rows)


def chart(groups, path):
    names = [name for name in groups if name.startswith("table ")]
    values = [int(a) * int(b) for a, b in (name.split()[1].split("x") for name in names)]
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
    axes.set_xticks(values, [title(name).split()[1] for name in names], fontsize=8, rotation=20)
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
        "rivals": rivals(groups, RIVALS),
        "one-thread": rivals(groups, RIVALS_ON_ONE_THREAD),
        "family": rivals(groups, FAMILY_RIVALS),
        "loops": loops(groups),
        "narrow": matrix(groups, "width", ("encode",)),
        "token": matrix(groups, "token", ("start",)),
        "avx2": matrix(groups, "avx2", ("float32",)),
        "tables": matrix(groups, "table", ("auto", "fill", "fill, all threads")),
        "variants": matrix(groups, "variants", ("plain",)),
        "add": matrix(groups, "add", ("auto",)),
        "rope": matrix(groups, "rope", ("auto",)),
        "axes": matrix(groups, "axes", ("plain",)),
        "attention": attention(groups),
        "patched": patched(groups),
        "calendar": rivals(groups, CALENDAR_RIVALS),
        "periodic": matrix(groups, "periodic", ("auto",)),
        "loader": loader(groups),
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
