"""ALiBi: a bias on attention scores, in proportion to the distance between tokens."""

import functools
from typing import Any, Unpack

import numpy as np

from . import _arrays, _boxes, _checks, _dispatch, _dtypes, _frequencies, _interop, _pool
from ._backends import contract
from ._backends.contract import Array
from ._dtypes import Element
from ._options import DtypeOptions, Parser

_slopes_options = Parser("alibi_slopes", DtypeOptions)
_bias_options = Parser("alibi", DtypeOptions)


@functools.lru_cache(maxsize=16)
def _slopes(heads: int, max_bias: float) -> Array:
    """Take the even steps of a ladder for the largest power of two, then the odd steps."""
    whole = 1 << (heads.bit_length() - 1)
    ladder = _arrays.allocate((2 * whole + 1,), np.dtype(np.float64))
    exponent = _frequencies.exact(-max_bias / (2 * whole))
    for k, value in enumerate(_frequencies.powers(2.0, exponent, len(ladder))):
        ladder[k] = value
    return np.concatenate((ladder[2::2], ladder[1::2]))[:heads]


def alibi_slopes(
    heads: int, *, max_bias: float = 8.0, out: Any = None, **options: Unpack[DtypeOptions]
) -> Array:
    """Return each head's slope, for any number of heads; the least is 2^-max_bias.

    Examples
    --------
    >>> alibi_slopes(3, max_bias=4).tolist()
    [0.25, 0.0625, 0.5]
    """
    element = _slopes_options(options).element
    heads = _checks.size("heads", heads, least=1)
    result = _arrays.result(out, (heads,), element)
    result[:] = _dtypes.round_to(_slopes(heads, _checks.positive("max_bias", max_bias)), element)
    filled: Array = _interop.like(out, result, out)
    return filled


def _diagonals(slopes: Array, queries: int, keys: int, causal: bool, element: Element) -> Array:
    """Return each head's bias for key - query from 1 - keys to queries - 1."""
    lines = _arrays.allocate((len(slopes), keys + queries - 1), element.dtype)
    distances = np.abs(np.arange(1 - keys, queries, dtype=np.float64))
    lowest = np.finfo(np.float16).min if element.code == contract.FLOAT16 else -np.inf
    with np.errstate(all="ignore"):
        for line, slope in zip(lines, slopes, strict=True):
            line[:] = _dtypes.round_to(np.maximum(0.0 - slope * distances, lowest), element)
    if causal:
        lines[:, keys:] = -np.inf
    return lines


def alibi(
    heads: int,
    queries: int,
    keys: int | None = None,
    *,
    causal: bool = False,
    max_bias: float = 8.0,
    view: bool = False,
    out: Any = None,
    **options: Unpack[DtypeOptions],
) -> Array:
    """Return the bias -slope * |i - j|, of shape (heads, queries, keys).

    The queries are the last of the keys, as in decoding with a cache. `causal` puts -inf on
    future keys. `view` returns a read-only view that takes memory for heads * (queries + keys)
    values only; it has a negative stride, which torch refuses.

    Examples
    --------
    >>> alibi(1, 2, 3, causal=True, max_bias=1)
    array([[[-0.5,  0. , -inf],
            [-1. , -0.5,  0. ]]], dtype=float32)
    """
    element, _, request, _ = _bias_options(options)
    heads, queries = _checks.size("heads", heads, least=1), _checks.size("queries", queries)
    keys = queries if keys is None else _checks.size("keys", keys)
    causal, max_bias = _checks.flag("causal", causal), _checks.positive("max_bias", max_bias)
    if queries > keys:
        raise ValueError(
            f"queries is {queries} and keys is {keys}, but the queries are the last of the keys; "
            "pass at least as many keys"
        )
    if _checks.flag("view", view) and out is not None:
        raise ValueError("view=True makes no array to copy into out; pass only one of them")
    if not queries:
        result = _arrays.result(out, (heads, 0, keys), element)
        result.flags.writeable = not view
    else:
        dense = None if view else _arrays.result(out, (heads, queries, keys), element)
        lines = _diagonals(_slopes(heads, max_bias), queries, keys, causal, element)
        head_step, step = lines.strides
        strides = head_step, -step, step
        result = np.ndarray(
            (heads, queries, keys), element.dtype, lines, (queries - 1) * step, strides
        )
        result.flags.writeable = False
        if dense is not None:
            result = _copy(dense, result, _dispatch.copy_threads(dense.size, request))
    filled: Array = _interop.like(out, result, out)
    return filled


def _copy(out: Array, bias: Array, threads: int) -> Array:
    boxes = _boxes.for_threads(out.shape[:-1], out.shape[-1] * out.itemsize, threads)
    _pool.run(lambda box: np.copyto(out[box], bias[box]), boxes, threads)
    return out
