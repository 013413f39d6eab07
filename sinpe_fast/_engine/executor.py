"""The one executor: it cuts a job into boxes of rows, and hands them to threads."""

import itertools
import math
from collections.abc import Callable
from typing import Any

from . import pool, threads

Box = tuple[slice, ...]
#: Runs on its operands, and leaves no thread at work. It holds none of them between calls.
Job = Callable[..., None]

PIECE_BYTES = 4 << 20  # bounds a thread's temporaries
_PIECE_ROWS = 1 << 16  # a backend may hold several vectors with an entry per row
_PIECES_PER_THREAD = 4  # so that a thread that wakes late can hand work over
_ALL = slice(None)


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


def _part(operand: Any, box: Box) -> Any:
    if operand is None or type(operand) is range:
        return operand and operand[box[-1]]
    return operand[tuple([s if n > 1 else _ALL for s, n in zip(box, operand.shape, strict=False)])]


def job(
    step: Job,
    shape: tuple[int, ...],
    cut: tuple[int, ...],
    most_rows: int,
    most_threads: int,
    request: threads.Request,
    grain: int = 1,
) -> Job:
    """Return a job that runs `step` on each piece of its operands. With one piece, that is `step`.

    `shape` indexes the rows. The operands at the places `cut` lead with those axes, each in full
    or with length 1; a range stands for the last axis, and an axis of length 1 is never cut. A
    piece has at most `most_rows` rows, in whole grains where it can. `most_threads` is what the
    size repays.
    """
    rows = math.prod(shape)
    most_threads = min(most_threads, rows, request.threads or rows)
    if 0 < rows <= most_rows and most_threads <= 1:
        return step

    def execute(*operands: Any) -> None:
        count = min(most_threads, threads.limit(request)[0]) if most_threads > 1 else 1
        most = most_rows
        if count > 1:
            share = -(-rows // count)
            most = min(most, share, max(-(-share // _PIECES_PER_THREAD), grain))

        def run_piece(box: Box) -> None:
            parts = list(operands)
            for place in cut:
                parts[place] = _part(parts[place], box)
            step(*parts)

        pool.run(run_piece, boxes(shape, most, grain), count)

    return execute
