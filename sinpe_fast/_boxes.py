"""Cut an array's rows into boxes that threads can take one at a time."""

import itertools
import math

from ._pool import PIECES_PER_THREAD

Box = tuple[slice, ...]

_BOX_BYTES = 4 << 20


def cut(shape: tuple[int, ...], most_cells: int) -> list[Box]:
    """Cover an index space, in row-major order, with boxes of at least one cell."""
    axis = next(a for a in range(len(shape)) if math.prod(shape[a + 1 :]) <= max(most_cells, 1))
    step = max(1, most_cells // max(1, math.prod(shape[axis + 1 :])))
    outer = [[slice(i, i + 1) for i in range(length)] for length in shape[:axis]]
    steps = [slice(i, i + step) for i in range(0, shape[axis], step)]
    return list(itertools.product(*outer, steps))


def for_threads(shape: tuple[int, ...], row_bytes: int, threads: int) -> list[Box]:
    """Cut rows into boxes that bound a thread's temporaries and keep every thread busy."""
    most = _BOX_BYTES // max(row_bytes, 1)
    if threads > 1:
        most = min(most, -(-math.prod(shape) // (threads * PIECES_PER_THREAD)))
    return cut(shape, most)


def broadcast(box: Box, shape: tuple[int, ...]) -> Box:
    """Adapt a box to an array that has length 1 along some axes."""
    return tuple(part if n > 1 else slice(None) for part, n in zip(box, shape, strict=False))
