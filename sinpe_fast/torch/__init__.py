"""PyTorch modules, with gradients, for any device. They need the `torch` extra."""

from typing import TYPE_CHECKING, Any, Literal, Unpack

import numpy as np

from .. import Rope, table
from .._backends.float_mode import in_standard_mode
from .._encodings.keywords import AddOptions, Parser
from .._encodings.public import documented
from .._inputs import arrays, checks, extras, tensors
from .._inputs.positions import EXACT, as_numbers

if TYPE_CHECKING:
    import torch
else:
    torch = extras.require("torch", "torch")

from . import _gradients, _ops, _specs

__all__ = ["LearnedEncoding", "RotaryEmbedding", "SinusoidalEncoding"]

_sinusoid_options = Parser("SinusoidalEncoding", AddOptions)
_learned_options = Parser("LearnedEncoding", AddOptions)


def _tensor(name: str, value: Any) -> torch.Tensor | None:
    if value is None:
        return None
    if isinstance(value, torch.Tensor):
        tensors.refuse_special(name, value)
        if value.requires_grad:
            raise ValueError(
                f"{name} requires gradients, and none flow to it; pass {name}.detach()"
            )
        return value
    # Through NumPy, since torch would round a list of reals to float32.
    if torch.compiler.is_compiling():
        return torch.tensor(np.array(value))
    array = (arrays.as_array if name == "mask" else as_numbers)(name, value)
    return torch.from_numpy(array.astype(array.dtype.newbyteorder("="), order="C"))


def _placement(positions: Any, start: Any) -> tuple[torch.Tensor | None, torch.Tensor | None, Any]:
    """Return the operators' positions, starts and start."""
    if not isinstance(start, int | torch.SymInt) or isinstance(start, bool):
        return _tensor("positions", positions), _tensor("start", start), 0
    if not torch.compiler.is_compiling():  # the operators take 64 bits
        EXACT.check_run(int(start), 1)
    return _tensor("positions", positions), None, start


def _check_width(x: torch.Tensor, dim: int) -> None:
    if not isinstance(x, torch.Tensor):
        raise TypeError(f"x must be a tensor, got {type(x).__name__}; use torch.as_tensor(x)")
    tensors.refuse_special("x", x)
    if x.ndim < 2 or x.shape[-1] != dim:
        raise ValueError(
            f"x has shape {tuple(x.shape)}, but needs a sequence axis and a last axis of {dim}"
        )


class _Fixed(torch.nn.Module):
    """An encoding with no parameter or buffer, so that casting the module cannot blunt it."""

    axis: int

    def __init__(self, spec: str, axis: int) -> None:
        super().__init__()
        self.axis = checks.integer("axis", axis)
        self._spec = spec
        self._encoding = _specs.load(spec)  # keeps its tables on other devices alive

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "_encoding"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        self._encoding = _specs.load(self._spec)


@documented
class SinusoidalEncoding(_Fixed):
    """Adds the sinusoidal encoding to its input, as `sinpe_fast.add` does."""

    dim: int
    x_scale: float

    @in_standard_mode
    def __init__(
        self, dim: int, *, axis: int = -2, x_scale: float = 1.0, **options: Unpack[AddOptions]
    ) -> None:
        dim = checks.size("dim", dim)
        super().__init__(_specs.of_sinusoid(dim, _sinusoid_options.parse(options)), axis)
        self.dim = dim
        self.x_scale = checks.real("x_scale", x_scale)

    @documented
    def forward(
        self, x: torch.Tensor, positions: Any = None, *, start: Any = 0, mask: Any = None
    ) -> torch.Tensor:
        """Return ``x * x_scale + PE``."""
        _check_width(x, self.dim)
        placement = *_placement(positions, start), self.axis, _tensor("mask", mask)
        return _gradients.add(x, self._spec, *placement, self.x_scale)

    def extra_repr(self) -> str:
        return f"{self.dim}, axis={self.axis}, x_scale={self.x_scale}"


@documented
class RotaryEmbedding(_Fixed):
    """Applies `rope`, a `sinpe_fast.Rope`, to queries or keys."""

    def __init__(self, rope: Rope, *, axis: int = -2) -> None:
        if not isinstance(rope, Rope):
            raise TypeError(f"rope must be a sinpe_fast.Rope, such as Rope(64); got {rope!r}")
        super().__init__(_specs.of_rope(rope), axis)
        self._head_dim = rope.head_dim

    @property
    def rope(self) -> Rope:
        return _specs.load_rope(self._spec).rope

    @documented
    def forward(
        self, x: torch.Tensor, positions: Any = None, *, start: Any = 0, inverse: bool = False
    ) -> torch.Tensor:
        """Return `x` with each token turned by its position."""
        _check_width(x, self._head_dim)
        placement = *_placement(positions, start), self.axis
        inverse = checks.flag("inverse", inverse)
        return _gradients.rotate(x, self._spec, *placement, inverse, inverse)

    def extra_repr(self) -> str:
        return f"{self.rope}, axis={self.axis}"


@documented
class LearnedEncoding(torch.nn.Module):
    """Adds a trainable table, `weight`, to its input, as `sinpe_fast.learned.add` does.

    Parameters
    ----------
    length, dim
        The shape of the table.
    init
        "normal" (standard deviation 0.02), or "sinusoidal", which takes the convention keywords.
    """

    weight: torch.nn.Parameter
    init: str
    axis: int
    x_scale: float

    @in_standard_mode
    def __init__(
        self,
        length: int,
        dim: int,
        *,
        init: Literal["normal", "sinusoidal"] = "normal",
        axis: int = -2,
        x_scale: float = 1.0,
        **options: Unpack[AddOptions],
    ) -> None:
        super().__init__()
        self.init = checks.choice("init", init, ("normal", "sinusoidal"))
        self._convention = _specs.keywords(_learned_options.parse(options))
        if options and init != "sinusoidal":
            raise ValueError(f"{', '.join(options)} would be ignored; pass init='sinusoidal' too")
        self.axis = checks.integer("axis", axis)
        self.x_scale = checks.real("x_scale", x_scale)
        shape = checks.size("length", length, least=1), checks.size("dim", dim)
        self.weight = torch.nn.Parameter(torch.empty(shape))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        if self.init == "normal":
            torch.nn.init.normal_(self.weight, std=0.02)
            return
        length, dim = self.weight.shape
        values = table(length, dim, dtype=_ops.working(self.weight.dtype), **self._convention)
        with torch.no_grad():
            self.weight.copy_(torch.from_numpy(values))

    @documented
    def forward(
        self, x: torch.Tensor, positions: Any = None, *, start: Any = 0, mask: Any = None
    ) -> torch.Tensor:
        """Return ``x * x_scale + weight[positions]``."""
        length, dim = self.weight.shape
        _check_width(x, dim)
        placement = *_placement(positions, start), self.axis, _tensor("mask", mask)
        rows = _ops.learned_rows(x.detach(), length, *placement)
        return _ops.add_rows(x, self.weight, rows, self.x_scale)

    def extra_repr(self) -> str:
        length, dim = self.weight.shape
        return f"{length}, {dim}, init={self.init!r}, axis={self.axis}, x_scale={self.x_scale}"
