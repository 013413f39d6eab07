"""Bind plans to the forms of tensors, so that a module's call makes no arrays of them."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from .._backends.contract import Array
from .._interop import team, tensors
from . import dispatch, memory, plans
from .plans import Kind, Plan
from .threads import Request

if TYPE_CHECKING:
    from torch import Tensor

#: Takes tensors, a table, its rows and the kernel's argument. Returns new tensors, or None if it
#: cannot serve these; the plain plans then do, or say what is wrong.
Sweep: TypeAlias = Callable[[tuple[Any, ...], Array, Array, float], tuple["Tensor", ...] | None]


class TensorPlan(NamedTuple):
    first: Plan  # places the tokens, and plans the table
    sweep: Sweep


@dispatch.remembered
def _slot(*key: Any) -> list[TensorPlan | None]:
    """A description does not say enough to make a plan, so the caller fills this in."""
    return []


def _bind(
    kind: Kind, dim: int, xs: tuple[Any, ...], axis: int, request: Request, description: bytes
) -> TensorPlan | None:
    default = dispatch.default_backend()
    forms = [memory.form(tensors.share("x", x)) for x in xs]
    if not all(form[0][-1:] == (dim,) and memory.kernel_ready(form) for form in forms):
        return None
    each: list[Plan]
    if len(forms) == 1:
        each, shared = [plans.of_one(kind, forms[0], None, axis, request, True, default)], True
    else:
        q, k = forms
        *each, shared = plans.of_pair(kind, q, k, (None, None), axis, request, default)
    if not shared or any(plan.route.backend != "cython" for plan in each):
        return None
    sweeps = [
        (
            plan.order or range(len(plan.axes.shape) - 1),
            plan.code,
            plan.route.streams(plan.nbytes),
            plan.allocate,
        )
        for plan in each
    ]
    repays_pool = any(plan.route.most_threads > 1 for plan in each)
    count = team.counter(sum(plan.values for plan in each), request, repays_pool)
    loop = team.parallel_for() if count else 0
    if count and repays_pool and not loop:
        return None
    kernels: Any = each[0].route.loaded.kernels
    exchange = tensors.exchange_of(kernels)
    native = kernels.TensorSweep(exchange, description, kind.kernel, sweeps, count, loop)
    return TensorPlan(each[0], native.run)


def find(
    kind: Kind, dim: int, xs: tuple[Any, ...], axis: Any, request: Request
) -> TensorPlan | None:
    """Return the plan for x, or for q and k, with `dim` channels; or None if there is none."""
    exchange = tensors.exchange()
    if type(axis) is not int or not exchange or not (description := exchange.describe(xs)):
        return None
    if not (slot := _slot(description, kind, dim, axis, request, dispatch.default_backend())):
        try:
            slot[:] = [_bind(kind, dim, xs, axis, request, description)]
        except (TypeError, ValueError):
            return None
    return slot[0]
