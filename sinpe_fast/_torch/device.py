"""Look up rows with torch's operations: in a learned table, or in ours on another device."""

from typing import NamedTuple

import torch
from torch import Tensor

from .._backends import contract
from .._backends.contract import Array
from .._compute.running import kept, lookups
from .._compute.running.tables import SinusoidTable
from .._inputs import dtypes
from .._inputs.placement import TokenAxes, Tokens
from .._interop import streams
from .._portable.specs import GraphEncoding


class TokenRows(NamedTuple):
    """Each token's row of a table, with the axes of x."""

    values: Tensor
    real: Tensor | None = None  # if there is padding, true for real tokens


def at_rows(table: Tensor, index: Tensor, has_pads: bool) -> TokenRows:
    if not has_pads:
        return TokenRows(torch.nn.functional.embedding(index, table))
    return TokenRows(
        torch.nn.functional.embedding(index.clamp(min=0), table), index != contract.PAD
    )


def at_positions(table: Tensor, axes: TokenAxes, tokens: Tokens) -> TokenRows:
    """Look checked tokens up in a table that starts at position 0. A run is a slice of it."""
    if not isinstance(run := tokens.positions, range):
        index = torch.from_numpy(lookups.by_position(axes, tokens)).to(table.device)
        return at_rows(table, index, tokens.real is not None)
    values = table[run.start : run.stop]
    return TokenRows(values if axes.sequence == len(axes.shape) - 2 else axes.spread(values, 1))


def look_up(
    encoding: GraphEncoding, table: SinusoidTable, x: Tensor, axes: TokenAxes, tokens: Tokens
) -> TokenRows:
    """Return the entries on the device of `x`, from rows that are kept there if they can be."""

    def upload(values: Array) -> Tensor:
        with torch.inference_mode(False):  # a later call may need to save them for backward
            return torch.from_numpy(values).to(x.device)

    working, device = dtypes.parse(x.dtype).working.dtype, kept.Device(str(x.device), upload)
    execution = encoding.execution()
    ready = kept.first_rows(table, tokens, working, execution, device) if tokens.extent else None
    if ready is not None:
        streams.note_use(ready)
        return at_positions(ready, axes, tokens)
    needed, index = lookups.fewest(axes, tokens)
    made = upload(table.rows(needed, working, execution))
    return at_rows(made, torch.tensor(index, device=x.device), tokens.real is not None)
