"""ALiBi: a bias on attention scores, in proportion to the distance between tokens."""

import sys
from typing import Any, NamedTuple

import numpy as np

from .._backends import contract
from .._backends.contract import Array
from .._backends.runner.repeats import AlibiRepeat, Threads
from .._caches import cached
from .._compute.machine import memory
from .._compute.planning import dispatch, recipes
from .._compute.running import fill, handover
from .._compute.running.entry import Outcome, entry
from .._inputs import arrays, checks, dtypes
from .._inputs.arrays import AnyArray
from .._inputs.dtypes import Element
from .._inputs.execution import Execution
from .._interop import team
from .._spec import frequencies
from .public import public

_BLOCK_VALUES = 1 << 16  # bounds the temporaries in float64


@cached
def _slopes(heads: int, max_bias: float) -> Array:
    """Return the slopes for the largest power of two in `heads`, then slopes between those."""
    whole = 1 << (heads.bit_length() - 1)
    top, bottom = max_bias.as_integer_ratio()
    ladder = frequencies.powers(2.0, -top, 2 * whole * bottom, 2 * whole + 1).rounded()
    return np.concatenate((ladder[2::2], ladder[1 : 2 * (heads - whole) : 2]))


@public
def alibi_slopes(
    heads: int,
    *,
    max_bias: float = 8.0,
    out: Any = None,
    dtype: Any = None,
    backend: str | None = None,
    threads: int | None = None,
) -> Array:
    """Return each head's slope, for any number of `heads`.

    Parameters
    ----------
    max_bias
        The least slope is 2^-max_bias.
    out
        An array of the result's shape and dtype to fill and return.
    dtype
        float32 (the default), float64, float16 or bfloat16.
    backend, threads
        They are checked as in other calls, but so small a job has no use for them.

    Examples
    --------
    >>> alibi_slopes(3, max_bias=4).tolist()
    [0.25, 0.0625, 0.5]
    """
    element, _ = dtypes.parse(dtype), Execution.parse(backend, threads)
    heads = checks.width("heads", heads, least=1)
    result = memory.result(out, (heads,), element)
    result[:] = dtypes.round_to(_slopes(heads, checks.positive("max_bias", max_bias)), element)
    filled: Array = arrays.like(out, result, out)
    return filled


def check_lengths(queries: int, keys: int) -> None:
    if queries > keys:
        raise ValueError(
            f"queries is {queries} and keys is {keys}, but the queries are the last of the keys; "
            "pass at least as many keys"
        )


class Bias(NamedTuple):
    heads: int
    queries: int
    keys: int
    causal: bool
    max_bias: float

    @property
    def shape(self) -> tuple[int, int, int]:
        return self.heads, self.queries, self.keys


def check(heads: Any, queries: Any, keys: Any, causal: Any, max_bias: Any) -> Bias:
    heads, queries = checks.width("heads", heads, least=1), checks.size("queries", queries)
    keys = queries if keys is None else checks.size("keys", keys)
    causal, max_bias = checks.flag("causal", causal), checks.positive("max_bias", max_bias)
    check_lengths(queries, keys)
    return Bias(heads, queries, keys, causal, max_bias)


def diagonals(bias: Bias, element: Element) -> Array:
    """Return each head's bias for key - query from 1 - keys to queries - 1."""
    heads, queries, keys, causal, max_bias = bias
    lines = memory.allocate((heads, keys + queries - 1), element.dtype)
    slopes, distances = _slopes(heads, max_bias)[:, None], np.arange(keys - 1.0, -1.0, -1.0)
    step = max(1, _BLOCK_VALUES // keys)
    for first in range(0, heads, step):
        with np.errstate(all="ignore"):
            behind = 0.0 - slopes[first : first + step] * distances
        if element.code == contract.FLOAT16:
            behind = np.maximum(behind, contract.LOWEST_HALF)
        block, behind = lines[first : first + step], dtypes.round_to(behind, element)
        block[:, :keys] = behind
        block[:, keys:] = -np.inf if causal else behind[:, -2 : -queries - 1 : -1]  # future keys
    return lines


def _repeat(bias: Bias, result: AnyArray, kernels: object, execution: Execution) -> AlibiRepeat:
    element = dtypes.parse(result.dtype)
    most = (memory.RECYCLED_BYTES - 1) // element.dtype.itemsize
    if execution.in_module:  # without torch's threads, its own copy is the faster one
        count = sys.modules["torch"].get_num_threads()
        share, borrowed = recipes.TEAM_VALUES, team.borrow(count)
        threads = Threads(borrowed, needs_python=count > 1 and not borrowed)
    else:
        share, threads = 4 * dispatch.copy_values() or most, Threads(None, needs_python=True)
    slopes = _slopes(bias.heads, bias.max_bias)
    described = handover.result_like(result, element)
    return AlibiRepeat(kernels, described, slopes, bias.causal, most, share, threads)


def outcome(bias: Bias, result: AnyArray, execution: Execution) -> Outcome:
    """Return the outcome of a call that has made a whole bias."""
    if not (kernels := dispatch.kernels_for_runner(execution.backend)):
        return Outcome(result)
    return Outcome(result, lambda: _repeat(bias, result, kernels, execution))


@public
def alibi(
    heads: int,
    queries: int,
    keys: int | None = None,
    *,
    causal: bool = False,
    max_bias: float = 8.0,
    view: bool = False,
    out: Any = None,
    dtype: Any = None,
    backend: str | None = None,
    threads: int | None = None,
) -> Array:
    """Return the bias -slope * |i - j|, of shape (heads, queries, keys).

    Parameters
    ----------
    heads, queries, keys
        The queries are the last of the keys, as with a cache; by default there are as many.
    causal
        Put -inf on future keys.
    max_bias
        The least slope is 2^-max_bias.
    view
        Return a read-only view that takes memory for heads * (queries + keys) values only.
        It has a negative stride, which torch refuses.
    out
        An array of the result's shape and dtype to fill and return.
    dtype
        float32 (the default), float64, float16 or bfloat16.
    backend, threads
        The backend to use, and the most threads to use. Neither changes a bit of the result.

    Examples
    --------
    >>> alibi(1, 2, 3, causal=True, max_bias=1)
    array([[[-0.5,  0. , -inf],
            [-1. , -0.5,  0. ]]], dtype=float32)
    """
    result: Array = _alibi.run(
        heads, queries, keys, causal, max_bias, view, out, dtype, backend, threads
    )
    return result


@entry
def _alibi(
    heads: Any,
    queries: Any,
    keys: Any,
    causal: Any,
    max_bias: Any,
    view: Any,
    out: Any,
    dtype: Any,
    backend: Any,
    threads: Any,
) -> Outcome:
    element, execution = dtypes.parse(dtype), Execution.parse(backend, threads)
    bias = check(heads, queries, keys, causal, max_bias)
    if checks.flag("view", view) and out is not None:
        raise ValueError("view=True makes no array to copy into out; pass only one of them")
    if not bias.queries:
        result = memory.result(out, bias.shape, element)
        result.flags.writeable = not view
    else:
        dense = None if view else memory.result(out, bias.shape, element)
        lines = diagonals(bias, element)
        head_step, step = lines.strides
        offset, strides = (bias.queries - 1) * step, (head_step, -step, step)
        result = np.ndarray(bias.shape, element.dtype, lines, offset, strides)
        result.flags.writeable = False
        if dense is not None:
            fill.copy_blocks(dense, [(slice(None), result)], execution.on(out))
            result = dense
    filled = arrays.like(out, result, out)
    return Outcome(filled) if view else outcome(bias, filled, execution.on(out))
