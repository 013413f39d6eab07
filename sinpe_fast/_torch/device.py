"""Exact tables kept on a device other than the CPU."""

from collections.abc import Hashable

import numpy as np
import torch

from .._backends import contract
from .._backends.contract import Array, Positions
from .._engine.plans import Operation, table_rows
from .._engine.threads import Request
from .._inputs import dtypes
from .._inputs.placement import TokenAxes, Tokens
from .._inputs.positions import bounds

_MOST_KEPT_VALUES = 1 << 26  # rows farther out are computed for the call and not kept


def own_rows(axes: TokenAxes, tokens: Tokens) -> Array:
    """Return each token's row in a table that starts at position 0."""
    positions, real = tokens
    if isinstance(positions, range):
        positions = np.arange(positions.start, positions.stop)[None]
    rows = positions.astype(np.intp)
    spread: Array = axes.spread(rows if real is None else np.where(real, rows, contract.PAD))
    return spread


class DeviceTables:
    """Tables from position 0 on, one per operation, device and working type."""

    def __init__(self) -> None:
        self._kept: dict[Hashable, torch.Tensor] = {}

    def lookup(
        self,
        operation: Operation,
        request: Request,
        x: torch.Tensor,
        axes: TokenAxes,
        tokens: Tokens,
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Return a table on the device of `x`, and each token's row in it."""
        element = dtypes.parse(x.dtype).working
        most = int(min(_MOST_KEPT_VALUES // max(operation.kind.dim, 1), operation.limits.reach))
        positions, _ = tokens
        if isinstance(positions, range):
            low, high = positions.start, max(positions.stop - 1, 0)
        else:
            is_indexed = positions.dtype.kind != "f" and not axes.placer.point
            low, high = bounds(positions) if is_indexed else (-1, -1)

        def upload(needed: Positions) -> torch.Tensor:
            return torch.from_numpy(operation.table(needed, element.dtype, request)).to(x.device)

        if low < 0 or high >= most:
            needed, rows = table_rows(axes, *tokens)
            table = upload(needed)
        else:
            key, rows = (operation, x.device, element.code), own_rows(axes, tokens)
            if key not in self._kept or len(self._kept[key]) <= high:
                self._kept[key] = upload(range(min(1 << high.bit_length(), most)))
            table = self._kept[key]
        return table, torch.tensor(rows, device=x.device)
