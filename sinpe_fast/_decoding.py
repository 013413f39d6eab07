"""RoPE on a few tokens, as in decoding, where working out what to do takes longer than doing it.

All that follows from the shape and dtype is remembered. The table is still computed each time.
"""

import math
from typing import Any

import numpy as np

from . import _apply, _arrays, _dispatch, _dtypes, _tokens
from ._backends.contract import Array
from ._conventions import Sinusoid

_MOST_VALUES = 1 << 16
_DEFAULTS = _dispatch.Request()


@_dispatch.remembered
def _recipe(
    shape: tuple[int, ...], dtype: np.dtype[Any], axis: int, width: int, backend: str
) -> tuple[Any, ...] | None:
    element, values = _dtypes.find(dtype), math.prod(shape)
    if element is None or not 0 < values <= _MOST_VALUES:
        return None
    axis = _tokens.sequence_axis(shape, axis)
    length, working = shape[axis], element.working
    task = _dispatch.table_task("auto", length)
    encode = _dispatch.route(task, working.code, length * width, _DEFAULTS).run
    turn = _dispatch.route("rotate", element.code, values, _DEFAULTS).run
    return length, _apply.counting(axis, len(shape), length), *working, element.code, encode, turn


def rotate(sinusoid: Sinusoid, pairing: int, x: Array, start: int, axis: int) -> Array | None:
    """Turn an x of the right width, with no gain; return None if it needs the general path."""
    waves, _, layout, width, _, limits = sinusoid
    shape, dtype = x.shape, x.dtype
    recipe = _recipe(shape, dtype, axis, width, _dispatch.default_backend())
    if recipe is None or not _arrays.kernel_ready(x):
        return None
    length, rows, working, working_code, code, encode, turn = recipe
    table, result = np.empty((length, width), working), np.empty(shape, dtype)
    encode(table, limits.check_run(start, length), waves, layout, working_code)
    turn(result, x, table, rows, pairing, code)
    return result
