"""Biases on attention scores. Each follows the offset alone, so one line gives a head's matrix."""

from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from .._backends import contract
from .._compute.machine import memory
from .._compute.running.entry import Outcome, torch_entry
from .._encodings import alibi as plain
from .._encodings.buckets import Buckets
from .._inputs import checks, dtypes
from .._inputs.execution import Execution
from .._inputs.placement import Placement
from .._interop import tensors, torch_internals
from .._interop.float_mode import in_standard_mode
from .._interop.torch_internals import settled
from .._portable.target import precision_of
from . import arguments, routes
from .routes import Route
from .traceable import DTYPES


class Lengths(NamedTuple):
    """The numbers of queries and keys. In a graph, either may be a symbol."""

    queries: int
    keys: int

    def offsets(self, device: torch.device | str) -> Tensor:
        """Return every key - query. An extra first one keeps the range valid for zero lengths."""
        return torch.arange(-self.keys, self.queries, device=device)


def _length(name: str, value: Any) -> Any:
    is_traced = isinstance(value, Tensor) and torch_internals.is_exporting()  # by torch.jit.trace
    return value if is_traced or isinstance(value, torch.SymInt) else checks.size(name, value)


@arguments.quiet
def check_lengths(queries: Any, keys: Any) -> Lengths:
    queries = _length("queries", queries)
    keys = queries if keys is None else _length("keys", keys)
    # To compare an export's symbols would tie two dynamic lengths to each other.
    if not torch_internals.is_exporting() or arguments.is_known(queries > keys):
        plain.check_lengths(queries, keys)
    return Lengths(queries, keys)


def _spread(lines: Tensor, lengths: Lengths, route: Route) -> Tensor:
    """Turn each head's bias at `lengths.offsets` into its (queries, keys) matrix."""
    queries, keys = lengths
    if route in (Route.KERNELS, Route.AUTOGRAD):  # faster, but would fix a graph's length
        return lines.unfold(1, keys, 1)[:, 1:].flip(1).contiguous()
    firsts = queries - torch.arange(queries, device=lines.device)
    return lines[:, firsts[:, None] + torch.arange(keys, device=lines.device)].contiguous()


@torch_internals.assume_constant_result
def _settings(heads: Any, max_bias: Any, dtype: Any) -> tuple[tuple[float, ...], torch.dtype]:
    slopes = plain.alibi_slopes(heads, max_bias=max_bias, dtype="float64")
    return tuple(slopes.tolist()), DTYPES[dtypes.parse(dtype).name]


@in_standard_mode
def _alibi_on_cpu(bias: plain.Bias, element: dtypes.Element) -> Tensor:
    """Make the bias, and copy its rows with torch's threads, which are awake."""
    result = tensors.wrap(memory.allocate(bias.shape, element.dtype, for_tensor=True))
    if bias.queries:
        lines = plain.diagonals(bias, element)
        first_rows = np.arange(bias.queries - 1, lines.size, lines.shape[1])
        starts = torch.from_numpy((first_rows[:, None] - np.arange(bias.queries)).ravel())
        windows = tensors.wrap(lines.ravel()).unfold(0, bias.keys, 1)
        torch.index_select(windows, 0, starts, out=result.view(-1, bias.keys))
    return result


@torch_entry()
@arguments.quiet
def alibi(
    heads: Any, queries: Any, keys: Any, causal: Any, max_bias: Any, dtype: Any, device: Any
) -> Outcome:
    lengths, like = check_lengths(queries, keys), torch.empty(0, device=device)
    route = routes.choose((like,), Placement())
    if route is Route.KERNELS:
        bias = plain.check(heads, *lengths, causal, max_bias)
        result, execution = (
            _alibi_on_cpu(bias, dtypes.parse(dtype)),
            Execution.parse(None, None, True),
        )
        return plain.outcome(bias, result, execution)
    slopes, dtype = _settings(settled(heads, "heads"), settled(max_bias, "max_bias"), dtype)
    home = like.device if like.is_meta else "cpu"  # the device may have no float64
    offsets = lengths.offsets(home)
    lines = 0.0 - torch.tensor(slopes, dtype=torch.float64, device=home)[:, None] * offsets.abs()
    lines = lines.to(DTYPES[precision_of(dtype)])
    if dtype == torch.float16:
        lines = lines.clamp(min=contract.LOWEST_HALF)
    if checks.flag("causal", causal):
        lines = lines.masked_fill(offsets > 0, -torch.inf)
    return Outcome(_spread(lines.to(dtype).to(like.device), lengths, route))


@arguments.quiet
def relative(weight: Tensor, rule: Buckets, lengths: Lengths) -> Tensor:
    """Return T5's bias. `weight` is trained, so torch does all the work on every route."""
    offsets = lengths.offsets(weight.device)
    distances = offsets.abs() if rule.ahead else -offsets
    steps = [1 << bit for bit in reversed(range(len(rule.boundaries).bit_length()))]
    never = [2**62] * (2 * steps[0] - len(rule.boundaries))
    boundaries = torch.tensor([*rule.boundaries, *never], device=weight.device)
    # A binary search, in operations that every exporter knows.
    buckets = torch.zeros_like(distances)
    for step in steps:
        buckets = buckets + step * (distances >= boundaries[buckets + (step - 1)])
    buckets = buckets + rule.ahead * (offsets > 0)
    lines = torch.nn.functional.embedding(buckets, weight).T.contiguous()
    return _spread(lines, lengths, routes.choose((lines,), Placement()))
