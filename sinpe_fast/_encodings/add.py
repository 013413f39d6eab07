"""Add the sinusoidal encoding to embeddings."""

import functools
from typing import Any, Unpack

import numpy as np
from numpy.typing import ArrayLike

from .._engine import apply, fill, lazy
from .._engine.plans import Kind, Operation
from .._inputs.placement import read_x
from .._spec import conventions
from .keywords import AddOptions, Parser
from .public import public

_add_options = Parser("add", AddOptions)


@functools.lru_cache(maxsize=64)
def adding(convention: conventions.Convention, dim: int) -> Operation:
    sinusoid = conventions.sinusoid(convention, dim)
    return Operation(Kind("add", dim, sinusoid.width), sinusoid.limits, fill.tabulator(sinusoid))


@public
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

    Pads get no encoding, and ``out=x`` works in place.

    Examples
    --------
    >>> add(np.ones((3, 2)), mask=[0, 1, 1], x_scale=10).round(2)
    array([[10.  , 10.  ],
           [10.  , 11.  ],
           [10.84, 10.54]])
    """
    _, convention, request, _ = _add_options.parse(options)
    array = read_x(x)
    scale, operation = apply.check_x_scale(x_scale, array), adding(convention, array.shape[-1])
    if type(array) is not np.ndarray:
        call = functools.partial(add, x_scale=scale, **options)
        return lazy.apply(call, operation.limits, x, positions, start, axis, mask, out)
    return apply.apply(operation, scale, x, array, positions, start, axis, mask, out, request)
