"""Add the sinusoidal encoding to embeddings."""

import functools
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from . import _apply, _conventions, _tokens
from ._fill import make_table
from ._options import AddOptions, Parser

_add_options = Parser("add", AddOptions)


def add(
    x: ArrayLike,
    *,
    positions: ArrayLike | None = None,
    start: Any = 0,
    axis: int = -2,
    mask: ArrayLike | None = None,
    x_scale: float = 1.0,
    out: Any = None,
    **options: Unpack[AddOptions],
) -> Any:
    """Return ``x * x_scale + PE``, in one pass and in the dtype of `x`.

    Parameters
    ----------
    x
        Channels are last, `axis` is the sequence (S), and the batch (B) is the first other axis.
    positions
        Of shape (S,), (1, S) or (B, S). By default tokens count from `start`.
    start
        An integer, or one for each sample.
    mask
        Shaped as `positions`, with 1 for a real token and 0 for a pad. Pads get no encoding
        and are not counted.
    x_scale
        Often the square root of the width.
    out
        An array to fill and return; ``out=x`` works in place.

    Examples
    --------
    >>> add(np.ones((3, 2)), mask=[0, 1, 1], x_scale=10).round(2)
    array([[10.  , 10.  ],
           [10.  , 11.  ],
           [10.84, 10.54]])
    """
    _, convention, request, _ = _add_options(options)
    array, element = _apply.check_x(x)
    scale = _apply.check_x_scale(x_scale, element)
    sinusoid = _conventions.sinusoid(convention, array.shape[-1])
    if type(array) is not np.ndarray:
        from . import _dask

        call = functools.partial(add, x_scale=scale, **options)
        return _dask.apply(call, x, axis, positions, start, mask, sinusoid.limits, out)
    tokens = _tokens.locate(array.shape, axis, positions, start, mask, sinusoid.limits)
    return _apply.apply(add_operation(sinusoid, scale), x, array, element, tokens, out, request)


def add_operation(sinusoid: _conventions.Sinusoid, scale: float) -> _apply.Operation:
    return _apply.Operation("add", scale, sinusoid.dim, functools.partial(make_table, sinusoid))
