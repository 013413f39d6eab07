"""Exact tables kept on a device other than the CPU."""

import torch
from torch import Tensor

from .._backends.contract import Positions
from .._engine import rows
from .._engine.tables import Table
from .._inputs import dtypes
from .._inputs.execution import Execution
from .._inputs.placement import TokenAxes, Tokens
from .._inputs.positions import bounds

_MOST_KEPT_VALUES = 1 << 26  # rows farther out are computed for the call and not kept


class DeviceTables:
    """The first rows of tables, for each device and working type."""

    def __init__(self) -> None:
        self._kept: dict[tuple[Table, torch.device, int], Tensor] = {}

    def lookup(
        self, table: Table, x: Tensor, axes: TokenAxes, tokens: Tokens, execution: Execution
    ) -> tuple[Tensor, Tensor]:
        """Return rows of a table on the device of `x`, and each token's place among them."""
        working, positions = dtypes.parse(x.dtype).working, tokens.positions
        most = int(min(_MOST_KEPT_VALUES // max(table.form.dim, 1), table.limits.reach))
        if isinstance(positions, range):
            low, high = positions.start, max(positions.stop - 1, 0)
        else:
            is_indexed = positions.dtype.kind != "f" and not axes.role.point
            low, high = bounds(positions) if is_indexed else (-1, -1)

        def upload(needed: Positions) -> Tensor:
            fill = table.form.plan(len(needed), working.dtype, execution)
            return torch.from_numpy(table.make(fill, needed, working.dtype)).to(x.device)

        if low < 0 or high >= most:
            needed, places = rows.fewest(axes, tokens)
            return upload(needed), torch.tensor(places, device=x.device)
        key = table, x.device, working.code
        if key not in self._kept or len(self._kept[key]) <= high:
            self._kept[key] = upload(range(min(1 << high.bit_length(), most)))
        return self._kept[key], torch.tensor(rows.by_position(axes, tokens), device=x.device)
