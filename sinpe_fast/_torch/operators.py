"""The custom operators. Importing this module registers them as `torch.ops.sinpe_fast`.

Stored programs name them, so their schemas must not change. A schema takes only tensors and plain
values, so each operator first rebuilds our records from those.
"""

import functools
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np
import torch
from torch import Tensor

from .. import _compat
from .._compute.running import lookups
from .._compute.running.entry import Outcome, torch_entry
from .._inputs import dtypes
from .._inputs.placement import Placement, TokenAxes
from .._inputs.positions import TableLimits, as_numbers
from .._interop import tensors, torch_internals
from .._interop.float_mode import in_standard_mode
from .._portable import specs
from .._portable.fourier import Factors
from .._portable.specs import GraphRope, GraphSinusoid
from . import arguments, calls, encoding, fourier, gradient, routes
from .calls import Results, TorchAdd, TorchOperation, TorchRotate

Kernel: TypeAlias = Callable[..., Any]

_PLACEMENT = "Tensor? positions, Tensor? starts, SymInt start, SymInt axis"
# Every operator reads its arguments on the host, which the replay of a CUDA graph would skip.
TAGS = torch.Tag.pt2_compliant_tag, torch.Tag.cudagraph_unsafe
_library: Any = torch.library.Library("sinpe_fast", "DEF")  # type: ignore[no-untyped-call]


def _define(
    name: str, parameters: str, kernel: Kernel, fake: Kernel, returns: str = "Tensor"
) -> Kernel:
    _library.define(f"{name}({parameters}) -> {returns}", tags=TAGS)
    _library.impl(name, kernel, "CompositeExplicitAutograd")
    names = [each.split()[1].replace("starts", "start") for each in parameters.split(",")]

    def shape_only(first: Tensor, *rest: object) -> Any:
        """Return an empty result. Any meta argument leads here, so refuse one beside a real x."""
        if not first.is_meta:
            for argument, value in zip(names[1:], rest, strict=True):
                arguments.refuse_meta(argument, value)
        return fake(first, *rest)

    torch.library.register_fake(f"sinpe_fast::{name}", shape_only, lib=_library)
    operator: Kernel = getattr(torch.ops.sinpe_fast, name).default
    return operator


def _placement(
    positions: Tensor | None,
    starts: Tensor | None,
    start: int,
    axis: int,
    mask: Tensor | None = None,
) -> Placement:
    return Placement(positions, start if starts is None else starts, mask, axis)


def _sweep(operation: TorchOperation, xs: tuple[Tensor, ...], placement: Placement) -> Outcome:
    if xs[0].is_cpu and xs[-1].is_cpu:
        return calls.on_kernels(operation, xs, placement)
    return Outcome(calls.on_device(operation, xs, placement))


def _as_they_are(results: Results, *_: object) -> Results:
    """An operator's kernel runs below autograd, so it records nothing."""
    return results


def _define_sweep(
    name: str,
    inputs: list[str],
    parameters: str,
    parse: Callable[..., tuple[TorchOperation, Placement]],
    run: Callable[..., Results],
) -> Kernel:
    """Define an operator with derivatives.

    `parse` takes the arguments after the inputs. `run` takes the inputs as a tuple, and then those.
    """
    count = len(inputs)

    def packed(results: Sequence[Tensor]) -> Any:
        return results[0] if count == 1 else tuple(results)

    def kernel(*given: Any) -> Any:
        return packed(run(given[:count], *given[count:]))

    def fake(*given: Any) -> Any:
        return packed([x.new_empty(x.shape) for x in given[:count]])

    def as_formulas(*given: Any) -> Any:
        operation, placement = parse(*given[count:])
        return packed(operation.as_formulas(given[:count], placement))

    def with_autograd(*given: Any) -> Any:
        xs, (operation, placement) = given[:count], parse(*given[count:])
        if routes.needs_formulas(placement.positions):
            return packed(operation.as_formulas(xs, placement))
        with torch_internals.below_autograd():
            results = operator(*given)
        if not torch.is_grad_enabled():
            return results
        return packed(
            calls.recorded(operation, xs, placement, [results] if count == 1 else results)
        )

    schema = "".join(f"Tensor {each}, " for each in inputs) + parameters
    operator = _define(name, schema, kernel, fake, "Tensor" if count == 1 else "(Tensor, Tensor)")
    _library.impl(name, with_autograd, "Autograd")
    _library.impl(name, as_formulas, torch_internals.UNDER_VMAP)
    return operator


def _parse_add(
    spec: str,
    positions: Tensor | None,
    starts: Tensor | None,
    start: int,
    axis: int,
    mask: Tensor | None,
    x_scale: float,
) -> tuple[TorchAdd, Placement]:
    placement = _placement(positions, starts, start, axis, mask)
    return TorchAdd(specs.load_sinusoid(spec), x_scale), placement


@torch_entry(_as_they_are)
def _add_entry(
    encoding: GraphSinusoid,
    xs: tuple[Tensor],
    positions: Tensor | None,
    start: Any,
    axis: int,
    mask: Tensor | None,
    x_scale: float,
) -> Outcome:
    return _sweep(TorchAdd(encoding, x_scale), xs, Placement(positions, start, mask, axis))


def _run_add(
    xs: tuple[Tensor],
    spec: str,
    positions: Tensor | None,
    starts: Tensor | None,
    start: int,
    *rest: Any,
) -> Any:
    first = start if starts is None else starts
    return _add_entry.run(specs.load_sinusoid(spec), xs, positions, first, *rest)


def parse_turn(
    spec: str,
    by: str,
    positions: Tensor | None,
    starts: Tensor | None,
    start: int,
    axis: int,
    backward: bool,
    divide: bool,
) -> tuple[TorchRotate, Placement]:
    rope, first = specs.load_rope(spec), start if starts is None else starts
    return TorchRotate(rope, backward, divide), Placement(
        positions, first, None, axis, rope.role(by)
    )


@torch_entry(_as_they_are)
def _turn_entry(
    rope: GraphRope,
    xs: tuple[Tensor, ...],
    role: str,
    positions: Tensor | None,
    start: Any,
    axis: int,
    backward: bool,
    divide: bool,
) -> Outcome:
    placement = Placement(positions, start, None, axis, rope.role(role))
    return _sweep(TorchRotate(rope, backward, divide), xs, placement)


def _run_turn(
    xs: tuple[Tensor, ...],
    spec: str,
    by: str,
    positions: Tensor | None,
    starts: Tensor | None,
    start: int,
    *rest: Any,
) -> Any:
    first = start if starts is None else starts
    return _turn_entry.run(specs.load_rope(spec), xs, by, positions, first, *rest)


_ADDING = f"str spec, {_PLACEMENT}, Tensor? mask, float x_scale"
_define_sweep("add", ["x"], _ADDING, _parse_add, _run_add)
_TURNING = f"str spec, str by, {_PLACEMENT}, bool backward, bool divide"
_turn = _define_sweep("turn", ["x"], _TURNING, parse_turn, _run_turn)
_define_sweep("turn_qk", ["q", "k"], _TURNING, parse_turn, _run_turn)

_compat.keep_rotate(_library, _turn)


def _encode_as_formulas(positions: Tensor, spec: str, dtype: torch.dtype) -> Tensor:
    return encoding.as_formulas(positions, specs.load(spec).constants, dtype, portable=False)


def _encode_with_autograd(positions: Tensor, spec: str, dtype: torch.dtype) -> Tensor:
    if routes.needs_formulas(None):  # the positions play the part of x
        return _encode_as_formulas(positions, spec, dtype)
    with torch_internals.below_autograd():
        result = _encode(positions, spec, dtype)
    return gradient.recorded(positions, specs.load_sinusoid(spec), result)


_encode = _define(
    "encode",
    "Tensor positions, str spec, ScalarType dtype",
    lambda positions, spec, dtype: (
        encoding.on_kernels(positions, specs.load_sinusoid(spec), dtype).result
    ),
    lambda positions, spec, dtype: positions.new_empty(
        (*positions.shape, specs.load(spec).dim), dtype=dtype
    ),
)
_library.impl("encode", _encode_with_autograd, "Autograd")
_library.impl("encode", _encode_as_formulas, torch_internals.UNDER_VMAP)


def _rows_shape(x: Tensor, placement: Placement) -> list[int]:
    axes = TokenAxes(tuple(x.shape), placement.axis)
    is_by_head = placement.positions is not None and placement.positions.ndim > 2
    kept = range(x.ndim) if is_by_head else (axes.sequence, axes.batch)
    return [n if a in kept else 1 for a, n in enumerate(x.shape[:-1])]


def _learned_rows(x: Tensor, length: int, placement: Placement) -> Tensor:
    """Return each token's checked row in a learned table, or PAD."""
    axes = TokenAxes(tuple(x.shape), placement.axis)
    tokens = axes.locate(arguments.on_cpu(placement), TableLimits(length))
    found = np.broadcast_to(lookups.by_position(axes, tokens), _rows_shape(x, placement))
    return torch.from_numpy(found.astype(np.int64, order="C")).to(x.device)


_define(
    "learned_rows",
    f"Tensor x, SymInt length, {_PLACEMENT}, Tensor? mask",
    lambda x, length, *rest: _learned_rows(x, length, _placement(*rest)),
    lambda x, length, *rest: x.new_empty(_rows_shape(x, _placement(*rest)), dtype=torch.int64),
)


def _table_shape(places: Tensor, spec: str, by: str) -> tuple[int, ...]:
    found = specs.load(spec)
    return *places.shape[: places.ndim - len(found.role(by).point)], 2 * len(found.constants.high)


@in_standard_mode
def _make_table(places: Tensor, spec: str, by: str, divide: bool, dtype: torch.dtype) -> Tensor:
    """Return the cosines, then the sines, at checked places."""
    found = specs.load(spec)
    role, working = found.role(by), dtypes.parse(dtype).dtype
    array = as_numbers(by, tensors.share(by, places.cpu()))
    values = found.cos_sin(role, divide).at(array, role, working, found.execution())
    return torch.from_numpy(values.reshape(_table_shape(places, spec, by))).to(places.device)


_table = _define(
    "table",
    "Tensor places, str spec, str by, bool divide, ScalarType dtype",
    _make_table,
    lambda places, spec, by, divide, dtype: places.new_empty(
        _table_shape(places, spec, by), dtype=dtype
    ),
)


@functools.partial(torch.library.register_vmap, "sinpe_fast::table", lib=_library)
def _table_of_batch(
    _: object, axes: tuple[int, ...], places: Tensor, *rest: object
) -> tuple[Tensor, int]:
    return _table(places.movedim(axes[0], 0), *rest), 0


def _parse_fourier(given: Sequence[Any]) -> tuple[Factors, fourier.Settings]:
    return Factors(*given[:3]), fourier.Settings(*given[3:])


@torch_entry(_as_they_are, differentiable=Factors._fields)
def _fourier_entry(
    points: Tensor, frequencies: Tensor, phases: Tensor | None, settings: tuple[Any, ...]
) -> Outcome:
    return fourier.on_kernels(Factors(points, frequencies, phases), fourier.Settings(*settings))


def _fake_fourier(*given: Any) -> Any:
    factors, settings = _parse_fourier(given)
    shape = *factors.points.shape[:-1], settings.arrange(factors).width
    return factors.points.new_empty(shape, dtype=settings.dtype)


def _fourier_as_formulas(*given: Any) -> Tensor:
    return fourier.as_formulas(*_parse_fourier(given))


def _fourier_with_autograd(*given: Any) -> Tensor:
    if routes.needs_formulas(None):
        return _fourier_as_formulas(*given)
    with torch_internals.below_autograd():
        result = _fourier(*given)
    return fourier.recorded(*_parse_fourier(given), result)


# `fourier` has derivatives. Its formulas take their values from `fourier_values`, which has none.
_fourier, _fourier_values = (
    _define(
        name,
        "Tensor points, Tensor frequencies, Tensor? phases, str waves, str channels, str? inputs, "
        "int quarters, ScalarType dtype, str? backend, int? threads",
        lambda *given: _fourier_entry.run(given[0], given[1], given[2], given[3:]),
        _fake_fourier,
    )
    for name in ("fourier", "fourier_values")
)
_library.impl("fourier", _fourier_with_autograd, "Autograd")
_library.impl("fourier", _fourier_as_formulas, torch_internals.UNDER_VMAP)


@functools.partial(torch.library.register_vmap, "sinpe_fast::fourier_values", lib=_library)
def _fourier_values_of_batch(
    info: Any, axes: tuple[int | None, ...], *given: Any
) -> tuple[Tensor, int]:
    if axes[0] is not None and axes[1] is axes[2] is None:
        return _fourier_values(given[0].movedim(axes[0], 0), *given[1:]), 0
    if not info.batch_size:
        first = [t if axis is None else t.sum(axis) for t, axis in zip(given, axes, strict=True)]
        return _fake_fourier(*first)[None][:0], 0
    samples = (  # each has its own frequencies or phases, as in an ensemble
        [
            each if axis is None else each.select(axis, i)
            for each, axis in zip(given, axes, strict=True)
        ]
        for i in range(info.batch_size)
    )
    return torch.stack([_fourier_values(*sample) for sample in samples]), 0
