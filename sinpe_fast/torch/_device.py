"""Exact tables kept on a device other than the CPU."""

from collections.abc import Hashable

import torch

from .. import _apply, _dtypes, _positions
from .._apply import Operation
from .._backends.contract import Array
from .._dispatch import Request
from .._positions import Limits
from .._tokens import Tokens

_MOST_KEPT_VALUES = 1 << 26  # rows farther out are computed for the call and not kept


class DeviceTables:
    """Tables from position 0 on, one per variant, device and working type."""

    def __init__(self) -> None:
        self._kept: dict[Hashable, torch.Tensor] = {}

    def lookup(
        self,
        variant: Hashable,
        operation: Operation,
        limits: Limits,
        request: Request,
        x: torch.Tensor,
        tokens: Tokens,
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Return a table on the device of `x`, and each token's row in it."""
        element = _dtypes.parse(x.dtype).working
        most = int(min(_MOST_KEPT_VALUES // max(operation.width, 1), limits.reach))
        _, positions, _ = tokens
        if isinstance(positions, range):
            low, high = positions.start, max(positions.stop - 1, 0)
        else:
            low, high = _positions.bounds(positions) if positions.dtype.kind != "f" else (-1, -1)

        def upload(needed: range | Array) -> torch.Tensor:
            return torch.from_numpy(operation.make_table(needed, element, request)).to(x.device)

        if low < 0 or high >= most:
            needed, rows = _apply.table_rows(tokens, x.ndim)
            table = upload(needed)
        else:
            key, rows = (variant, x.device, element.code), _apply.own_rows(tokens, x.ndim)
            if key not in self._kept or len(self._kept[key]) <= high:
                self._kept[key] = upload(range(min(1 << high.bit_length(), most)))
            table = self._kept[key]
        return table, torch.tensor(rows, device=x.device)
