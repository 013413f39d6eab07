"""Keep the first rows of a table between calls, as a model's own buffer would."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

from ... import _caches
from ..._backends.contract import Array
from ..._backends.runner.repeats import Keeping
from ..._inputs.arrays import AnyArray
from ..._inputs.dtypes import DType
from ..._inputs.execution import Execution
from ..._inputs.placement import Tokens
from .tables import SinusoidTable

_MOST_BYTES = 16 << 20  # of one table; reading a larger one is no quicker than computing it
_MOST_DEVICE_BYTES = 64 << 20  # larger, since on a device computed rows also cost an upload
_CALL_VALUES = 1 << 13  # starting to compute rows takes as long as computing this many values


class Device(NamedTuple):
    """A place for rows other than the CPU's memory."""

    name: str
    upload: Callable[[Array], AnyArray]


@dataclass
class Kept:
    """A table's first rows, and the work that more of them would have saved.

    The runner reads these too. It computes rows, and adds to `spent`, until `due` is reached.
    """

    rows: AnyArray | None = None
    spent: int = 0  # in values
    due: int = 0


def keeping(
    dim: int, working: DType, execution: Execution, device: Device | None = None
) -> Keeping:
    most_bytes = _MOST_DEVICE_BYTES if device else _MOST_BYTES
    kind = f"{working.char} {execution.backend} {device and device.name}"  # text hashes at once
    return Keeping(kind, most_bytes // (max(dim, 1) * working.itemsize), _CALL_VALUES)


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
    kind, most, _ = keeping(table.dim, working, execution, device)
    most, key = min(most, int(table.limits.reach) + 1), (table.identity, kind)
    if tokens.extent > most:
        return None
    kept: Kept = _caches.find(key) or _caches.keep(key, Kept())
    if kept.rows is not None and tokens.extent <= len(kept.rows):
        return kept.rows

    count, dim = min(1 << (tokens.extent - 1).bit_length(), most), max(table.dim, 1)
    # Keep rows only once earlier calls have computed half as many values as the rows hold. So we
    # keep none for a single call, or for a few far tokens whose base changes at each step.
    # Rows that would empty the cache wait much longer, so that many tables do not evict each other.
    values = count * dim
    kept.due = (values + 1) // 2 if _caches.has_room(values * working.itemsize) else 16 * values
    if kept.spent < kept.due:
        kept.spent += _CALL_VALUES + min(tokens.count, tokens.extent) * dim
        return None
    kept.spent = 0
    rows = table.rows(range(count), working, execution)
    return _caches.keep(key, Kept(device.upload(rows) if device else rows)).rows
