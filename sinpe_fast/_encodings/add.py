"""Add the sinusoidal encoding to embeddings."""

import functools
from typing import Any

from numpy.typing import ArrayLike

from .._caches import cached
from .._compute.running import lazy
from .._compute.running.apply import apply
from .._compute.running.entry import Outcome, entry
from .._compute.running.operations import Add, check_x_scale
from .._compute.running.tables import SinusoidTable
from .._inputs import arrays, checks
from .._inputs.arrays import AnyArray
from .._inputs.execution import Execution
from .._inputs.placement import Placement, read_x
from .._spec import conventions, presets
from .._spec.conventions import Convention, Layout, OddRule
from .._spec.presets import ConventionKeywords
from .public import public


@cached
def _table(convention: Convention, dim: int) -> SinusoidTable:
    return SinusoidTable(conventions.sinusoid(convention, dim))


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
    """Return ``x * x_scale + PE``, in one pass and in the dtype of `x`.

    Pads get no encoding, and ``out=x`` works in place.

    Parameters
    ----------
    positions
        Of shape (S,), (1, S) or (B, S), or with three or more axes that broadcast against x.
    start
        The first position, if `positions` is left out: an integer, or one for each sample.
    axis
        The sequence axis (S) of x. The batch (B) is the first other one, and channels are last.
    mask
        Of shape (S,), (1, S) or (B, S): 1 for a real token, and 0 for a pad, which is not counted.
    x_scale
        Multiplies x first; it is often the square root of the width.
    out
        An array of the result's shape and dtype to fill and return.
    preset, base, layout, freq_shift, odd, scale, frequencies
        The convention: a model's by name, and changes to it. `sinpe_fast.table` explains each.
    backend, threads
        The backend to use, and the most threads to use. Neither changes a bit of the result.

    Examples
    --------
    >>> add(np.ones((3, 2)), mask=[0, 1, 1], x_scale=10).round(2)
    array([[10.  , 10.  ],
           [10.  , 11.  ],
           [10.84, 10.54]])
    """
    keywords = preset, base, layout, freq_shift, odd, scale, frequencies
    return _add.run((x,), positions, start, axis, mask, x_scale, out, keywords, backend, threads)[0]


@entry
def _add(
    xs: tuple[Any],
    positions: Any,
    start: Any,
    axis: Any,
    mask: Any,
    x_scale: Any,
    out: Any,
    keywords: ConventionKeywords,
    backend: Any,
    threads: Any,
) -> Outcome:
    convention = presets.named(keywords)
    execution, array = Execution.parse(backend, threads), read_x(xs[0])
    table = _table(convention, checks.integer("dim", array.shape[-1], is_dim=True))
    operation = Add(table, check_x_scale(x_scale, array))
    placement = Placement(positions, start, mask, axis)
    if arrays.is_dask(array):
        call = functools.partial(
            add, x_scale=operation.scale, backend=backend, threads=threads, **convention.keywords()
        )
        return Outcome((lazy.apply(call, operation, array, placement, out),))
    return apply(operation, (array,), placement, execution, out)
