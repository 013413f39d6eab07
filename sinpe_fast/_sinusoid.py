"""The sinusoidal encoding of one axis."""

import functools
from typing import Any, Literal, Unpack

import numpy as np
from numpy.typing import ArrayLike

from . import _arrays, _checks, _conventions, _dispatch, _interop, _positions
from ._backends.contract import Array
from ._dispatch import Plan
from ._fill import fill, make_table
from ._options import Parser, TableOptions

Method = Literal["auto", "direct", "recurrence"]

# Past this size the result is allocated first, so that an impossible one fails at once.
_MODEST = 1 << 14

_table_options = Parser("table", TableOptions)
_encode_options = Parser("encode", TableOptions)
_explain_options = Parser("explain", TableOptions)


def table(
    length: int,
    dim: int,
    *,
    start: int = 0,
    method: Method = "auto",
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
    method
        "direct" evaluates every value. "recurrence" rotates each row into the next. They
        give the same bits, except in float64, where "auto" therefore means "direct".
    out
        An array of the result's shape and dtype, to fill and return.
    **options
        The dtype, convention and execution keywords that `TableOptions` lists.

    Examples
    --------
    >>> table(2, 4, dtype="float64").round(4)
    array([[0.    , 1.    , 0.    , 1.    ],
           [0.8415, 0.5403, 0.01  , 1.    ]])
    """
    element, convention, request, _ = _table_options(options)
    length, dim = _checks.size("length", length), _checks.size("dim", dim)
    start = _checks.integer("start", start)
    _dispatch.check_method(method)
    if out is None and length <= _MODEST and dim <= _MODEST:
        sinusoid = _conventions.sinusoid(convention, dim)
        positions = sinusoid.limits.check_run(start, length)
        return make_table(sinusoid, positions, element, request, method)
    result = _arrays.result(out, (length, dim), element)
    sinusoid = _conventions.sinusoid(convention, dim)
    fill(result, sinusoid.limits.check_run(start, length), sinusoid, element, request, method)
    filled: Array = _interop.like(out, result, out)
    return filled


def encode(
    positions: ArrayLike, dim: int, *, out: Any = None, **options: Unpack[TableOptions]
) -> Any:
    """Return the encodings of any positions, with shape ``positions.shape + (dim,)``.

    Positions are integers or reals of any sign. `out` and the options are those of `table`,
    and so are the bits of an integer position.

    Examples
    --------
    >>> encode([-3, 0.5], 2, dtype="float64").round(4)
    array([[-0.1411, -0.99  ],
           [ 0.4794,  0.8776]])
    """
    element, convention, request, _ = _encode_options(options)
    dim = _checks.size("dim", dim)
    if type(positions) is not np.ndarray and _interop.is_dask(positions):
        from . import _dask

        return _dask.encode(functools.partial(encode, dim=dim, **options), positions, out)
    array = _positions.as_numbers("positions", positions)
    result = _arrays.result(out, (*array.shape, dim), element)
    sinusoid = _conventions.sinusoid(convention, dim)
    sinusoid.limits.check("positions", array)
    if out is not None:
        array = _arrays.apart_from(array, result)
    fill(result, array, sinusoid, element, request)
    return _interop.like(positions, result, out)


def explain(
    length: int,
    dim: int,
    *,
    start: int = 0,
    method: Method = "auto",
    **options: Unpack[TableOptions],
) -> Plan:
    """Return how `table` would run with these arguments, and why, without running it.

    Examples
    --------
    >>> plan = explain(512, 512, backend="numpy")
    >>> plan.backend, plan.method, plan.threads
    ('numpy', 'recurrence', 1)
    """
    element, convention, request, _ = _explain_options(options)
    length, dim = _checks.size("length", length), _checks.size("dim", dim)
    sinusoid = _conventions.sinusoid(convention, dim)
    sinusoid.limits.check_run(_checks.integer("start", start), length)
    _dispatch.check_method(method)
    return _dispatch.plan(method, element.code, length, sinusoid.width, request)
