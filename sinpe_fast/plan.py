"""Find out how a call would run."""

from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from ._backends import contract, registry
from ._compute.machine import memory
from ._compute.machine import threads as thread_limits
from ._compute.planning import dispatch, fills
from ._compute.planning.dispatch import Method
from ._encodings.public import public, public_module
from ._inputs import checks, dtypes
from ._inputs.execution import Execution
from ._spec import conventions, presets
from ._spec.conventions import Layout, OddRule

__all__ = ["Plan", "backends", "explain"]
public_module(__name__)


class Plan(NamedTuple):
    """How a table would be computed, and why."""

    backend: str
    method: str
    isa: str
    threads: int
    reason: str


@public
def explain(
    length: int,
    dim: int,
    *,
    start: int = 0,
    method: Method = "auto",
    dtype: Any = None,
    preset: str | None = None,
    base: float | None = None,
    layout: Layout | None = None,
    freq_shift: float | None = None,
    odd: OddRule | None = None,
    scale: float | None = None,
    frequencies: ArrayLike | None = None,
    backend: str | None = None,
    threads: int | None = None,
) -> Plan:
    """Return how `table` would run with these arguments, and why, without running it.

    Parameters
    ----------
    length, dim, start, method, dtype, backend, threads
        As in `sinpe_fast.table`.
    preset, base, layout, freq_shift, odd, scale, frequencies
        The convention: a model's by name, and changes to it. `sinpe_fast.table` explains each.

    Examples
    --------
    >>> plan = explain(512, 512, backend="numpy")
    >>> plan.backend, plan.method, plan.threads
    ('numpy', 'recurrence', 1)
    """
    convention = presets.find(preset).override(base, layout, freq_shift, odd, scale, frequencies)
    element, execution = dtypes.parse(dtype), Execution.parse(backend, threads)
    checks.choice("method", method, dispatch.METHOD_CHOICES)
    length, dim = checks.size("length", length), checks.size("dim", dim, is_dim=True)
    sinusoid = conventions.sinusoid(convention, dim)
    sinusoid.limits.check_run(checks.integer("start", start), length)
    size = element.dtype.itemsize
    form = memory.Form((length, dim), (dim * size, size), element.dtype, aligned=True)
    kernel = fills.plan(form, sinusoid.width, None, method, execution).kernel
    if method != "auto":
        why_method = f"{method} was asked for"
    elif kernel.name == "recurrence":
        why_method = "the guarded recurrence is the faster method for consecutive positions"
    elif element.code == contract.FLOAT64:
        why_method = "only direct evaluation is exact in float64"
    else:
        why_method = "the table is too small for the recurrence to pay"
    most, source = thread_limits.limit(execution)
    count = max(1, min(kernel.most_threads, most, length))
    why_threads = f"threads are limited by {source if count == most else 'the size of the job'}"
    if kernel.backend == "numpy":
        why_threads = "NumPy gains nothing from threads"
    reason = "; ".join((kernel.reason, why_method, why_threads))
    return Plan(kernel.backend, kernel.name, kernel.build.isa, count, reason)


@public
def backends() -> tuple[str, ...]:
    """Return the names of the usable backends. To find out, this imports Numba."""
    return tuple(name for name in registry.NAMES if not isinstance(registry.probe(name), str))
