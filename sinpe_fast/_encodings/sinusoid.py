"""The sinusoidal encoding of one axis."""

import functools
from typing import Any

from numpy.typing import ArrayLike

from .._backends.contract import Array
from .._backends.runner.repeats import Grid
from .._compute.machine import memory
from .._compute.planning import dispatch
from .._compute.planning.dispatch import Method
from .._compute.running import handover, lazy
from .._compute.running.entry import Outcome, entry
from .._compute.running.fill import fill
from .._inputs import arrays, checks, dtypes
from .._inputs.arrays import AnyArray
from .._inputs.execution import Execution
from .._inputs.positions import as_numbers
from .._interop import tensors
from .._spec import conventions, presets
from .._spec.conventions import Layout, OddRule
from .._spec.presets import ConventionKeywords
from .public import public


@public
def table(
    length: int,
    dim: int,
    *,
    start: int = 0,
    method: Method = "auto",
    out: Any = None,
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
) -> Array:
    """Return the encodings of `length` consecutive positions.

    Parameters
    ----------
    length, dim
        The shape of the result.
    start
        The first position, of any sign.
    method
        "direct" or "recurrence". They differ only in float64, where "auto" is direct.
    out
        An array of the result's shape and dtype to fill and return.
    dtype
        float32 (the default), float64, float16 or bfloat16.
    preset
        A model's convention by name, such as "whisper". The next six keywords override it.
    base
        Frequency k is base^(-k / (width/2 - freq_shift)); the base is 10000 by default.
    layout
        Where sines and cosines go: "interleaved" (the default), "sin_cos" or "cos_sin".
    freq_shift
        0 by default; 1 makes the last frequency exactly 1 / base.
    odd
        For an odd width: "natural" (the default), "round_up", or "zero" for a zero column.
    scale
        Multiplies the angle; 1 by default.
    frequencies
        Radians per position, one per pair, in place of `base` and `freq_shift`.
    backend
        "auto", "cython", "numba" or "numpy"; SINPE_BACKEND sets the default.
    threads
        The most threads to use; SINPE_NUM_THREADS sets the default.

    Examples
    --------
    >>> table(2, 4, dtype="float64").round(4)
    array([[0.    , 1.    , 0.    , 1.    ],
           [0.8415, 0.5403, 0.01  , 1.    ]])
    """
    keywords = preset, base, layout, freq_shift, odd, scale, frequencies
    result: Array = _table.run(length, dim, start, method, out, dtype, keywords, backend, threads)
    return result


@entry
def _table(
    length: Any,
    dim: Any,
    start: Any,
    method: Any,
    out: Any,
    dtype: Any,
    keywords: ConventionKeywords,
    backend: Any,
    threads: Any,
) -> Outcome:
    convention, execution = presets.named(keywords), Execution.parse(backend, threads).on(out)
    checks.choice("method", method, dispatch.METHOD_CHOICES)
    length, dim = checks.size("length", length), checks.size("dim", dim, is_dim=True)
    result = memory.encodings_result(out, (length, dim), dtypes.parse(dtype))
    sinusoid = conventions.sinusoid(convention, dim)
    positions = sinusoid.limits.check_run(checks.integer("start", start), length)
    recipe = fill(result, positions, sinusoid, execution, method)
    return handover.of_fill(arrays.like(out, result, out), Grid((1, length)), sinusoid, recipe)


@public
def encode(
    positions: ArrayLike,
    dim: int,
    *,
    out: Any = None,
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
) -> AnyArray:
    """Return the encodings of any positions, with shape ``positions.shape + (dim,)``.

    Parameters
    ----------
    positions
        Integers or reals of any sign, in any shape. An integer gets the bits that `table` gives.
    dim
        The width of an encoding.
    out
        An array of the result's shape and dtype to fill and return.
    dtype
        float32 (the default), float64, float16 or bfloat16.
    preset, base, layout, freq_shift, odd, scale, frequencies
        The convention: a model's by name, and changes to it. `sinpe_fast.table` explains each.
    backend, threads
        The backend to use, and the most threads to use. Neither changes a bit of the result.

    Examples
    --------
    >>> encode([-3, 0.5], 2, dtype="float64").round(4)
    array([[-0.1411, -0.99  ],
           [ 0.4794,  0.8776]])
    """
    keywords = preset, base, layout, freq_shift, odd, scale, frequencies
    return _encode.run(positions, dim, out, dtype, keywords, backend, threads)


@entry
def _encode(
    positions: Any,
    dim: Any,
    out: Any,
    dtype: Any,
    keywords: ConventionKeywords,
    backend: Any,
    threads: Any,
) -> Outcome:
    convention = presets.named(keywords)
    execution = Execution.parse(backend, threads).on(positions, out)
    element, dim = dtypes.parse(dtype), checks.width("dim", dim, is_dim=True)
    if arrays.is_dask(positions):
        call = functools.partial(
            encode, dim=dim, dtype=dtype, backend=backend, threads=threads, **convention.keywords()
        )
        return Outcome(lazy.map_rows(call, "positions", positions, out))
    array = as_numbers("positions", positions)
    result = memory.encodings_result(
        out, (*array.shape, dim), element, tensors.is_tensor(positions)
    )
    sinusoid = conventions.sinusoid(convention, dim)
    sinusoid.limits.check("positions", array)
    recipe = fill(
        result, array if out is None else memory.apart_from(array, result), sinusoid, execution
    )
    return handover.of_fill(
        arrays.like(positions, result, out), Grid(array.shape), sinusoid, recipe
    )
