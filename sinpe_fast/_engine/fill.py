"""Fill an array with encodings."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from .._backends import contract
from .._backends.contract import Array
from .._inputs import dtypes
from .._inputs.positions import Limits, bounds
from .._spec.conventions import Sinusoid
from . import dispatch, executor, memory
from .dispatch import Route
from .executor import Job
from .memory import Form
from .threads import Request

_CHECK_VALUES = 1 << 17


class FillPlan(NamedTuple):
    job: Job
    route: Route
    code: int
    allocate: Callable[[], Array]


def _adapt(
    kernel: Callable[..., None], width: int, direct: bool, out: Array, positions: Any, *rest: Any
) -> None:
    """Run the kernel on a piece whose arrays are not in the kernels' form."""
    if width < out.shape[-1]:
        out[..., width:] = 0
        out = out[..., :width]
    if not width:
        return
    if type(positions) is not range:
        positions = memory.as_doubles(positions)
    if direct:
        kernel(out if out.ndim == 2 else out.reshape(-1, width), positions, *rest)
    else:
        staged = np.empty((len(positions), width), out.dtype.newbyteorder("="))
        kernel(staged, positions, *rest)
        staged = staged.reshape(*out.shape[:-1], width)[..., : out.shape[-1]]
        # A short row copies faster as one element.
        if out.strides[-1] == out.itemsize and out.dtype.isnative:
            row = f"V{out.shape[-1] * out.itemsize}"
            out, staged = out.view(row), staged.view(row)
        out[...] = staged


@dispatch.remembered
def plan(
    form: Form, width: int, kind: str, method: str, request: Request, default: str
) -> FillPlan:
    """Plan for positions of a NumPy dtype's `kind`, or "" if they are in the kernels' form."""
    shape, _, dtype, _ = form
    rows, code = math.prod(shape[:-1]), dtypes.of_array("out", dtype).code
    # Real positions seldom form runs, and a row outside a run costs over twice as much.
    work = rows * width * (2 if kind == "f" else 1)
    task = "direct" if method == "auto" and rows <= 2 else method
    route = dispatch.route(task, code, work, request.backend or default)
    direct = memory.is_matrix(form) and width <= shape[-1]
    step = route.writing(direct * rows * width * dtype.itemsize)
    if kind or not direct or len(shape) != 2 or not 0 < width == shape[-1]:
        step = functools.partial(_adapt, step, width, direct)
    most = executor.rows_per_piece(max(shape[-1], width) * dtype.itemsize)
    index_space = shape[:-1] if shape[-1] else (0,)
    # Pieces of whole runs need no extra restarts.
    job = executor.job(
        step, index_space, (0, 1), most, route.most_threads, request, contract.RUN_ROWS
    )
    return FillPlan(job, route, code, memory.allocator(shape, dtype))


def plan_table(
    rows: int, dim: int, width: int, dtype: np.dtype[Any], request: Request, method: str = "auto"
) -> FillPlan:
    """Plan a new table, for positions in the kernels' form."""
    form = memory.new_form((rows, dim), dtype)
    return plan(form, width, "", method, request, dispatch.default_backend())


@dispatch.remembered
def plan_points(
    shape: tuple[int, int], dtype: np.dtype[Any], request: Request, default: str
) -> FillPlan:
    """Plan a new table in which each pair follows one coordinate of its row's point."""
    code = dtypes.of_array("out", dtype).code
    route = dispatch.route("at_points", code, math.prod(shape), request.backend or default)
    most = executor.rows_per_piece(shape[1] * dtype.itemsize)
    job = executor.job(route.run, shape[:1], (0, 1), most, route.most_threads, request)
    return FillPlan(job, route, code, memory.allocator(shape, dtype))


def tabulator(
    sinusoid: Sinusoid, axes: Array | None = None
) -> Callable[[FillPlan, contract.Positions, Any], Array]:
    """Return a function that makes a new table by a plan; with `axes`, by a plan for points."""
    waves, arrangement = sinusoid.waves, sinusoid.layout if axes is None else axes

    def tabulate(plan: FillPlan, positions: contract.Positions, _: Any) -> Array:
        job, _, code, allocate = plan
        table = allocate()
        job(table, positions, waves, arrangement, code)
        return table

    return tabulate


def fill(out: Array, positions: range | Array, sinusoid: Sinusoid, request: Request) -> Array:
    """Encode checked positions, of any dtype and strides, into `out`, of any strides.

    An `out` narrower than the encoding gets its first channels.
    """
    kind = "" if isinstance(positions, range) else positions.dtype.kind
    waves, _, layout, width, _, _ = sinusoid
    if layout == contract.INTERLEAVED and out.shape[-1] < width:  # the rest need not be computed
        width = out.shape[-1]
        waves = waves[:, : (width + 1) // 2].copy()
    job, _, code, _ = plan(
        memory.form(out), width, kind, "auto", request, dispatch.default_backend()
    )
    job(out, positions, waves, layout, code)
    return out


def check_positions(name: str, array: Array, limits: Limits, request: Request) -> None:
    """Do as `limits.check`. For narrow rows that is a large share of the work, so it is split."""
    if array.size > _CHECK_VALUES:
        found: list[Any] = []
        most_threads = dispatch.copy_threads(array.size)

        def look(part: Array) -> None:
            found.extend(bounds(part))

        executor.job(look, array.shape, (0,), _CHECK_VALUES, most_threads, request)(array)
        if all(abs(value) <= limits.reach for value in found):
            return
    limits.check(name, array)


def copy_blocks(out: Array, blocks: Sequence[tuple[slice, Array]], request: Request) -> None:
    """Broadcast arrays, each with the axes of `out`, into their own channels of its rows."""

    def copy(out: Array, *sources: Array) -> None:
        for (channels, _), source in zip(blocks, sources, strict=True):
            out[..., channels] = source

    most = executor.rows_per_piece(out.shape[-1] * out.itemsize)
    threads = dispatch.copy_threads(out.size), request
    if out.size:
        job = executor.job(copy, out.shape[:-1], tuple(range(len(blocks) + 1)), most, *threads)
        job(out, *(source for _, source in blocks))


def encodings(
    positions: Array, sinusoid: Sinusoid, dtype: np.dtype[Any], request: Request
) -> Array:
    return fill(
        memory.allocate((*positions.shape, sinusoid.dim), dtype), positions, sinusoid, request
    )
