"""The one executor: it cuts a job into boxes of rows, and hands them to threads."""

import itertools
import math
from collections.abc import Callable
from typing import NamedTuple, TypeAlias

from ..._backends.contract import Array
from ..._inputs.execution import Execution
from . import pool, threads

Box: TypeAlias = tuple[slice, ...]
#: Runs on its operands, and leaves no thread at work. It holds none of them between calls.
Job: TypeAlias = Callable[..., None]

PIECE_BYTES = 4 << 20  # bounds a thread's temporaries
_PIECE_ROWS = 1 << 16  # a backend may hold several vectors with an entry per row
_PIECES_PER_THREAD = 4  # so that a thread that wakes late can hand work over
_ALL = slice(None)


class Split(NamedTuple):
    """How a job may be cut into pieces."""

    most_rows: int  # in a piece
    most_threads: int  # more would not make a job of this size faster
    execution: Execution
    grain: int = 1  # a piece holds a multiple of this many rows where it can


def rows_per_piece(row_bytes: int) -> int:
    return max(1, min(PIECE_BYTES // max(row_bytes, 1), _PIECE_ROWS))


def boxes(shape: tuple[int, ...], most_cells: int, grain: int = 1) -> list[Box]:
    """Cover an index space, in row-major order, with boxes of at least one cell."""
    if not all(shape):
        return []
    axis = next(a for a in range(len(shape)) if math.prod(shape[a + 1 :]) <= most_cells)
    step = most_cells // math.prod(shape[axis + 1 :])
    if axis == len(shape) - 1 and step < shape[axis]:
        step = step - step % grain or step
    steps = [1] * axis + [step, *shape[axis + 1 :]]
    cuts = (
        [slice(i, i + step) for i in range(0, length, step)] if step < length else [_ALL]
        for length, step in zip(shape, steps, strict=True)
    )
    return list(itertools.product(*cuts))


def _part(operand: Array | range | None, box: Box) -> Array | range | None:
    if operand is None:
        return None
    if isinstance(operand, range):
        return operand[box[-1]]
    return operand[tuple([s if n > 1 else _ALL for s, n in zip(box, operand.shape, strict=False)])]


def job(step: Job, shape: tuple[int, ...], cut: tuple[int, ...], split: Split) -> Job:
    """Return a job that runs `step` on each piece of its operands. With one piece, that is `step`.

    `shape` is the shape of the rows, and `cut` has the indices of the operands to cut. Their first
    axes must broadcast to `shape`. An operand that is a range is cut along the last of those axes.
    """
    rows = math.prod(shape)
    most_threads = min(split.most_threads, rows, split.execution.threads or rows)
    if 0 < rows <= split.most_rows and most_threads <= 1:
        return step

    def execute(*operands: Array | range | None) -> None:
        count = min(most_threads, threads.limit(split.execution).most) if most_threads > 1 else 1
        most = split.most_rows
        if count > 1:
            share = -(-rows // count)
            most = min(most, share, max(-(-share // _PIECES_PER_THREAD), split.grain))

        def run_piece(box: Box) -> None:
            parts = list(operands)
            for place in cut:
                parts[place] = _part(parts[place], box)
            step(*parts)

        pool.run(run_piece, boxes(shape, most, split.grain), count)

    return execute
