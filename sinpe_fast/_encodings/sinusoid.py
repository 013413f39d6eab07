"""The sinusoidal encoding of one axis."""

import functools
from typing import Any, Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike

from .._backends import contract
from .._backends.contract import Array
from .._engine import dispatch, fill, memory, threads
from .._inputs import arrays, checks
from .._inputs.positions import as_numbers
from .._spec import conventions
from .keywords import Options, Parser, TableOptions
from .public import public

_table_options = Parser("table", TableOptions)
_encode_options = Parser("encode", TableOptions)
_explain_options = Parser("explain", TableOptions)


def _check_table(length: Any, dim: Any, start: Any, method: Any) -> tuple[int, int, int]:
    if method not in dispatch.METHOD_CHOICES:
        checks.choice("method", method, dispatch.METHOD_CHOICES)
    if type(length) is type(dim) is type(start) is int and length >= 0 and dim >= 0:
        return length, dim, start
    return checks.size("length", length), checks.size("dim", dim), checks.integer("start", start)


@dispatch.remembered
def _plan(
    shape: tuple[int, ...], kind: str, method: str, options: Options, out: Any, default: str
) -> tuple[conventions.Sinusoid, fill.FillPlan]:
    """Check all but the positions' values, the cheap things first. `out` is a form, or None."""
    element, convention, request, _ = options
    memory.check_encodings(shape, element.dtype, out is None)
    if out is not None:
        memory.check_out(out, shape, element)
    sinusoid = conventions.sinusoid(convention, shape[-1])
    form = out or memory.new_form(shape, element.dtype)
    return sinusoid, fill.plan(form, sinusoid.width, kind, method, request, default)


def _encode(
    shape: tuple[int, ...], positions: Any, method: str, options: Options, out: Any
) -> Array:
    """Encode an array of positions, or a run of them from an integer."""
    is_run = type(positions) is int
    kind, form = "" if is_run else positions.dtype.kind, None if out is None else memory.form(out)
    sinusoid, plan = _plan(shape, kind, method, options, form, dispatch.default_backend())
    if is_run:
        positions = sinusoid.limits.check_run(positions, shape[0])
    else:
        fill.check_positions("positions", positions, sinusoid.limits, options.request)
        positions = positions if out is None else memory.apart_from(positions, out)
    result: Array = plan.allocate() if out is None else out
    plan.job(result, positions, sinusoid.waves, sinusoid.layout, plan.code)
    return result


@public
def table(
    length: int,
    dim: int,
    *,
    start: int = 0,
    method: Literal["auto", "direct", "recurrence"] = "auto",
    out: Any = None,
    **options: Unpack[TableOptions],
) -> Array:
    """Return the encodings of `length` consecutive positions.

    Parameters
    ----------
    length, dim
        The shape of the result.
    start
        The first position, of any sign.

    Examples
    --------
    >>> table(2, 4, dtype="float64").round(4)
    array([[0.    , 1.    , 0.    , 1.    ],
           [0.8415, 0.5403, 0.01  , 1.    ]])
    """
    parsed = _table_options.parse(options)
    length, dim, start = _check_table(length, dim, start, method)
    if out is None:
        return _encode((length, dim), start, method, parsed, None)
    parsed = parsed._replace(request=parsed.request.on(out))
    result = _encode((length, dim), start, method, parsed, memory.writable(out))
    filled: Array = arrays.like(out, result, out)
    return filled


@public
def encode(
    positions: ArrayLike, dim: int, *, out: Any = None, **options: Unpack[TableOptions]
) -> Any:
    """Return the encodings of any positions, with shape ``positions.shape + (dim,)``.

    Parameters
    ----------
    positions
        Integers or reals of any sign, in any shape. An integer gets the bits that `table` gives.

    Examples
    --------
    >>> encode([-3, 0.5], 2, dtype="float64").round(4)
    array([[-0.1411, -0.99  ],
           [ 0.4794,  0.8776]])
    """
    parsed, dim = _encode_options.parse(options), checks.width("dim", dim)
    if type(positions) is not np.ndarray and arrays.is_dask(positions):
        from .._engine import lazy

        return lazy.map_rows(
            functools.partial(encode, dim=dim, **options), "positions", positions, out
        )
    array, target = as_numbers("positions", positions), out if out is None else memory.writable(out)
    if array is not positions or target is not out:
        parsed = parsed._replace(request=parsed.request.on(positions, out))
    return arrays.like(positions, encode_array(array, dim, parsed, target), out)


def encode_array(positions: Array, dim: int, options: Options, out: Array | None = None) -> Array:
    return _encode((*positions.shape, dim), positions, "auto", options, out)


def describe(
    length: Any, dim: Any, start: Any, method: Any, options: Any
) -> tuple[str, str, str, int, str]:
    """Return the fields of the public `Plan`, from the plan that `table` would follow."""
    element, convention, request, _ = _explain_options.parse(options)
    length, dim, start = _check_table(length, dim, start, method)
    sinusoid = conventions.sinusoid(convention, dim)
    sinusoid.limits.check_run(start, length)
    _, route, _, _ = fill.plan_table(length, dim, sinusoid.width, element.dtype, request, method)
    if method != "auto":
        why_method = f"{method} was asked for"
    elif route.kernel == "recurrence":
        why_method = "the guarded recurrence is the faster method for consecutive positions"
    elif element.code == contract.FLOAT64:
        why_method = "only direct evaluation is exact in float64"
    else:
        why_method = "the table is too small for the recurrence to pay"
    most, source = threads.limit(request)
    count = max(1, min(route.most_threads, most, length))
    why_threads = f"threads are limited by {source if count == most else 'the size of the job'}"
    reason = "; ".join((route.reason, why_method, why_threads))
    return route.backend, route.kernel, route.loaded.isa, count, reason
