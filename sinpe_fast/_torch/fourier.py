"""`fourier` on tensors.

A wave's derivative is the same wave a quarter turn on. So backward calls `fourier` again, which
keeps no angles, and gives derivatives of every order the speed of the kernels.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from .._compute.machine import memory
from .._compute.running.entry import Outcome, torch_entry
from .._compute.running.fourier import Angles, FourierRecipe
from .._inputs import dtypes
from .._inputs.execution import Execution
from .._inputs.positions import as_reals
from .._interop import tensors, torch_internals
from .._interop.float_mode import in_standard_mode
from .._portable import fourier as in_graph
from .._portable import specs
from .._portable.formulas import CosSin, composed
from .._portable.fourier import Factors
from .._portable.target import Target, precision_of
from .._spec.arrangement import Arrangement, arrange
from . import arguments, fourier_gradient, routes, traceable
from .calls import quickest
from .routes import Route
from .traceable import DTYPES


class Settings(NamedTuple):
    """All of a call but its three arrays. The operators take these fields in this order."""

    waves: Any
    channels: Any
    inputs: Any
    quarters: int  # the order of the derivative
    dtype: Any
    backend: Any
    threads: Any

    def checked(self) -> "Settings":
        """Check all but the words, which wait for the arrays."""
        if self.backend is not None or self.threads is not None:
            Execution.parse(self.backend or "auto", self.threads)
        return self._replace(dtype=DTYPES[specs.dtype_name(self.dtype)])

    def arrange(self, given: Factors) -> Arrangement:
        return arrange((self.waves, self.channels, self.inputs), *given)


def _converted(
    convert: Callable[[str, Any], Any], points: Any, frequencies: Any, phases: Any
) -> Factors:
    return Factors(
        convert("points", points),
        convert("frequencies", frequencies),
        None if phases is None else convert("phases", phases),
    )


def _with_gradient(
    result: Tensor, points: Any, frequencies: Any, phases: Any, settings: tuple[Any, ...], _: Any
) -> Tensor:
    given = _converted(_as_tensor, points, frequencies, phases)
    return _node(*given, (result,), Settings(*settings))


def _as_tensor(name: str, value: Any) -> Any:
    """The runner has checked each tensor already."""
    return value if isinstance(value, Tensor) else arguments.tensor(name, value)


@torch_entry(_with_gradient, differentiable=Factors._fields)
@arguments.quiet
def fourier(
    points: Any, frequencies: Any, phases: Any, settings: tuple[Any, ...], portable: Any
) -> Outcome:
    """`settings` holds the fields of `Settings` in a plain tuple, which the runner can read."""
    checked = Settings(*settings).checked()
    places = arguments.placed(arguments.tensor("points", points), points)
    if routes.is_portable(portable, points, frequencies, phases, checked.dtype):
        given = _converted(arguments.factor, places, frequencies, phases)
        return Outcome(_in_graph(given, checked, in_graph.cos_sin))
    given = _converted(arguments.tensor, places, frequencies, phases)
    route = routes.choose_for_all([each for each in given if each is not None])
    if route is Route.FORMULAS:
        return Outcome(as_formulas(given, checked))
    if route is Route.OPERATOR:
        checked.arrange(given)
        return Outcome(torch.ops.sinpe_fast.fourier.default(*given, *checked))
    result, describe = on_kernels(given, checked)
    return Outcome(recorded(given, checked, result), describe if places is points else None)


@in_standard_mode
def on_kernels(given: Factors, settings: Settings) -> Outcome:
    def read(name: str, value: Tensor) -> Any:
        return as_reals(name, tensors.share(name, arguments.cpu_value(name, value)))

    arrangement, angles = settings.arrange(given), Angles(*_converted(read, *given))
    execution = Execution.parse(settings.backend, settings.threads, in_module=True)
    shape = *angles.points.shape[:-1], arrangement.width
    rows = memory.encodings_result(None, shape, dtypes.parse(settings.dtype), for_tensor=True)
    recipe = FourierRecipe(rows, arrangement, execution, settings.quarters)
    recipe.fill(rows, angles)
    if not given.points.is_cpu:
        return Outcome(tensors.wrap(rows).to(given.points.device))
    return recipe.outcome(tensors.wrap(rows))


def _in_graph(given: Factors, settings: Settings, evaluate: in_graph.Evaluate) -> Tensor:
    arrangement, target = settings.arrange(given), Target(given.points, settings.dtype)
    rows: Tensor = in_graph.features(given, arrangement, target, evaluate, settings.quarters)
    return rows.to(settings.dtype)


def _pairs_from_kernels(given: Factors, settings: Settings) -> CosSin:
    """Return each angle's pair, with an axis for bands and one for coordinates in their order."""
    order = [word for word in settings.channels.split() if word != "wave"]
    words, working = ("cos sin", " ".join(["wave", *order]), None), precision_of(settings.dtype)
    pairs = Settings(*words, 0, DTYPES[working], settings.backend, settings.threads)
    rows = torch.ops.sinpe_fast.fourier_values.default(*_converted(_detached, *given), *pairs)
    cos, sin = rows.reshape(*rows.shape[:-1], *pairs.arrange(given).sizes).unbind(-3)
    return cos, sin


def _detached(_: str, value: Tensor) -> Tensor:
    return value.detach()


def as_formulas(given: Factors, settings: Settings) -> Tensor:
    """Give the kernels' bits, and torch's own derivatives. Only an export computes them itself."""

    def evaluate(spread: Factors, target: Target) -> CosSin:
        spread = _converted(lambda name, each: target.numbers(name, target.put(each)), *spread)
        if torch_internals.is_exporting():
            cos, sin = traceable.fourier_pairs(_converted(_detached, *spread))
            pairs = cos.to(target.working), sin.to(target.working)
        else:
            pairs = _pairs_from_kernels(given, settings)
        reals = _converted(lambda _, each: _at_least(each, target.working), *spread)
        angle = in_graph.zero_angle(reals, target).to(target.working)
        return composed(pairs, (angle.cos(), angle.sin()))

    return _in_graph(given, settings, evaluate)


def _at_least(value: Tensor, dtype: torch.dtype) -> Tensor:
    return value.to(torch.promote_types(value.dtype, dtype))


def recorded(given: Factors, settings: Settings, result: Tensor) -> Tensor:
    """Return `result`, with a node if one of the arrays needs a gradient."""
    if torch.is_grad_enabled() and any(each is not None and each.requires_grad for each in given):
        return _node(*given, (result,), settings)
    return result


class _FourierNode(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        points: Tensor,
        frequencies: Tensor,
        phases: Tensor | None,
        result: tuple[Tensor],
        settings: Settings,
    ) -> Tensor:
        given, ctx.settings = (points, frequencies, phases), settings
        # Autograd cannot keep a tensor that was made in inference mode.
        ctx.save_for_backward(
            *(t if t is None or not t.is_inference() else t.clone() for t in given)
        )
        return result[0]

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        given, settings = Factors(*ctx.saved_tensors), ctx.settings
        arrangement = settings.arrange(given)
        working = torch.promote_types(grad.dtype, torch.float32)
        turned = settings._replace(inputs=None, quarters=settings.quarters + 1, dtype=working)
        slopes = quickest(fourier)(*given, tuple(turned), False)
        return (
            *fourier_gradient.to_factors(given, arrangement, slopes, grad, ctx.needs_input_grad),
            None,
            None,
        )


_node: Callable[..., Tensor] = _FourierNode.apply
