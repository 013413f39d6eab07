"""Keep the first rows of a table between calls, as a model's own buffer would."""

from collections.abc import Callable, Hashable
from typing import NamedTuple

from .. import _caches
from .._backends.contract import Array
from .._inputs.arrays import AnyArray
from .._inputs.dtypes import DType
from .._inputs.execution import Execution
from .._inputs.placement import Tokens
from .tables import SinusoidTable

_MOST_BYTES = 16 << 20  # of one table; reading a larger one is no quicker than computing it
_MOST_DEVICE_BYTES = 64 << 20  # larger, since on a device computed rows also cost an upload
_CALL_VALUES = 1 << 13  # starting to compute rows takes as long as computing this many values


class Device(NamedTuple):
    """A place for rows other than the CPU's memory."""

    name: Hashable
    upload: Callable[[Array], AnyArray]


def first_rows(
    table: SinusoidTable,
    tokens: Tokens,
    working: DType,
    execution: Execution,
    device: Device | None = None,
) -> AnyArray | None:
    """Return rows from position 0 on that cover the tokens, or None if the call must compute.

    The rows are shared, so the caller may neither change them nor hand them out.
    """
    key = table.identity, working, execution.backend, device and device.name
    rows = _caches.find(key)
    if rows is not None and tokens.extent <= len(rows):
        return rows

    dim = max(table.dim, 1)
    row_bytes, most_bytes = dim * working.itemsize, _MOST_DEVICE_BYTES if device else _MOST_BYTES
    most = min(most_bytes // row_bytes, int(table.limits.reach) + 1)
    if tokens.extent > most:
        return None
    count = min(1 << (tokens.extent - 1).bit_length(), most)
    # Keep rows only once earlier calls have computed half as many values as the rows hold. So we
    # keep none for a single call, or for a few far tokens whose base changes at each step.
    # Rows that would empty the cache wait much longer, so that many tables do not evict each other.
    spent, share = _values_computed(key), 0.5 if _caches.has_room(count * row_bytes) else 16
    if spent[0] < share * count * dim:
        spent[0] += _CALL_VALUES + min(tokens.count, tokens.extent) * dim
        return None
    spent[0] = 0
    rows = table.rows(range(count), working, execution)
    return _caches.keep(key, device.upload(rows) if device else rows)


@_caches.cached
def _values_computed(key: Hashable) -> list[int]:
    """Return a counter of the work that longer kept rows would have saved."""
    return [0]
