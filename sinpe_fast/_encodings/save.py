"""Write a table of any size to disk."""

import os
import sys
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from .._backends import contract
from .._compute.machine import files, memory
from .._compute.running.fill import fill
from .._inputs import checks, dtypes
from .._inputs.execution import Execution
from .._spec import conventions, presets
from .._spec.conventions import Layout, OddRule
from .public import public

_BLOCK_BYTES = 8 << 20
_BAR_WIDTH = 30


def _draw_bar(done: int, total: int) -> None:
    bar = "#" * (_BAR_WIDTH * done // total)
    line = f"[{bar:{_BAR_WIDTH}}] {100 * done // total:3}% of {total} rows"
    print(f"\r{line}", end="", file=sys.stderr, flush=True)


@public
def save_table(
    path: str | os.PathLike[str],
    length: int,
    dim: int,
    *,
    start: int = 0,
    progress: bool = False,
    dtype: Any = None,
    preset: str | None = None,
    base: float | None = None,
    layout: Layout | None = None,
    freq_shift: float | None = None,
    odd: OddRule | None = None,
    scale: float | None = None,
    frequencies: ArrayLike | None = None,
    backend: str | None = None,
    threads: int | None = None,
) -> None:
    """Write ``table(length, dim)`` to a .npy file, a few megabytes at a time.

    The file appears under `path` only once it is whole; after any failure an earlier file
    is still there.

    Parameters
    ----------
    start
        The first position, of any sign.
    progress
        Draw a bar if standard error is a terminal.
    dtype
        float32 (the default), float64 or float16.
    preset, base, layout, freq_shift, odd, scale, frequencies
        The convention: a model's by name, and changes to it. `sinpe_fast.table` explains each.
    backend, threads
        The backend to use, and the most threads to use. Neither changes a bit of the result.
    """
    convention = presets.find(preset).override(base, layout, freq_shift, odd, scale, frequencies)
    element, execution = dtypes.parse(dtype), Execution.parse(backend, threads)
    length, dim = checks.size("length", length), checks.size("dim", dim, is_dim=True)
    start = checks.integer("start", start)
    show = checks.flag("progress", progress) and sys.stderr is not None and sys.stderr.isatty()
    if element.code == contract.BFLOAT16:
        raise ValueError("a .npy file cannot describe dtype bfloat16; save float32 or float16")
    row_bytes = dim * element.dtype.itemsize
    height = max(1, _BLOCK_BYTES // row_bytes if row_bytes else length)
    block = memory.encodings_result(None, (min(height, length), dim), element)
    sinusoid = conventions.sinusoid(convention, dim)
    positions = sinusoid.limits.check_run(start, length)

    header = {"descr": element.dtype.str, "fortran_order": False, "shape": (length, dim)}
    with files.replacing(path, length * row_bytes) as file:
        np.lib.format.write_array_header_1_0(file, header)
        try:
            for top in range(0, length, height):
                rows = block[: length - top]
                fill(rows, positions[top : top + height], sinusoid, execution)
                file.write(rows.reshape(-1).data)
                if show:
                    _draw_bar(top + len(rows), length)
        finally:
            if show:
                print(file=sys.stderr)
