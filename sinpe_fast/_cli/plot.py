"""`sinpe-fast plot`"""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import analysis, encode, table
from .._compute.machine import files
from .._inputs import checks
from .._interop import extras
from .._spec import conventions, presets
from . import convention, report

if TYPE_CHECKING:
    from matplotlib.axes import Axes

SUMMARY = "draw the encoding, its wavelengths, its similarity by offset and its error"
_FARTHEST = 10**7


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("length", type=int, nargs="?", default=256, metavar="LENGTH")
    parser.add_argument("dim", type=int, nargs="?", default=128, metavar="DIM")
    parser.add_argument(
        "-o", "--output", default="encoding.png", metavar="FILE", help="default encoding.png"
    )
    convention.add_flags(parser)


def _draw_errors(axes: "Axes", dim: int, options: dict[str, Any]) -> None:
    changes = {key: value for key, value in options.items() if key != "preset"}
    sinusoid = conventions.sinusoid(presets.find(options["preset"]).override(**changes), dim)
    positions = np.unique(np.geomspace(1, min(_FARTHEST, sinusoid.limits.reach), 200) // 1)
    options = options | {"layout": "sin_cos"}
    whole = 2 * (dim // 2)
    exact = encode(positions, dim, dtype="float64", **options)[:, :whole]
    ours = encode(positions, dim, **options)[:, :whole]
    angles = positions.astype(np.float32)[:, None] * sinusoid.radians.astype(np.float32)
    usual = np.hstack((np.sin(angles), np.cos(angles)))
    for label, values, colour in (("usual float32 code", usual, "C3"), ("sinpe_fast", ours, "C0")):
        axes.loglog(positions, np.abs(values - exact).max(axis=1), colour, label=label)
    axes.set(title="Largest error in float32", xlabel="position", ylabel="error")
    axes.legend()


def run(arguments: argparse.Namespace) -> None:
    length, dim = checks.size("length", arguments.length, 1), checks.size("dim", arguments.dim, 2)
    suffix = Path(arguments.output).suffix[1:].lower() or "png"
    form = checks.choice("picture format", suffix, ("png", "jpg", "jpeg", "svg", "pdf"))
    with extras.needing("plot"):
        from matplotlib.figure import Figure
    figure = Figure((11, 7.5), layout="constrained")
    (heat_map, wavelengths), (similarity, errors) = figure.subplots(2, 2)
    options, offsets = convention.keywords(arguments), np.arange(1 - length, length)
    values = table(length, dim, **options)
    image = heat_map.imshow(values, aspect="auto", cmap="RdBu_r", vmin=-1, vmax=1)
    figure.colorbar(image, ax=heat_map, ticks=[-1, 0, 1])
    heat_map.set(title="The encoding", xlabel="channel", ylabel="position")
    wavelengths.semilogy(analysis.wavelengths(dim, **options), ".")
    wavelengths.set(title="Wavelengths", xlabel="pair", ylabel="positions per cycle")
    similarity.plot(offsets, analysis.similarity(offsets, dim, **options))
    similarity.set(title="Similarity depends on the offset alone", xlabel="offset k")
    similarity.set_ylabel("PE(pos) · PE(pos + k)")
    _draw_errors(errors, dim, options)
    for axes in (wavelengths, similarity, errors):
        axes.grid()
    with files.replacing(arguments.output) as file:
        figure.savefig(file, format=form, dpi=90)
    report.success(f"wrote {arguments.output}")
