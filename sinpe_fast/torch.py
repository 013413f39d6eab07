"""PyTorch modules, with gradients, for any device. They need the `torch` extra."""

from typing import TYPE_CHECKING, Any, Literal, NoReturn, Unpack

from . import Rope, table
from ._encodings.keywords import AddOptions, Parser, TableOptions
from ._encodings.public import documented
from ._inputs import checks
from ._interop import extras
from ._interop.float_mode import in_standard_mode

if TYPE_CHECKING:
    import torch
else:
    torch = extras.require("torch", "torch")

from ._torch import formulas as _formulas
from ._torch import patch as _patch
from ._torch import routes as _routes
from ._torch import specs as _specs

__all__ = ["LearnedEncoding", "RotaryEmbedding", "SinusoidalEncoding", "encode", "patch"]

_sinusoid_options = Parser("SinusoidalEncoding", AddOptions)
_learned_options = Parser("LearnedEncoding", AddOptions)


@documented
def encode(positions: torch.Tensor, dim: int, **options: Unpack[TableOptions]) -> torch.Tensor:
    """Return `sinpe_fast.encode`'s values on the positions' device, with derivatives to them.

    It is for timesteps and coordinates inside a model, and can be compiled and exported.

    Parameters
    ----------
    positions
        Integers or reals of any sign, in any shape. The result has one more axis.
    """
    return _routes.encode(positions, dim, dict(options))


def patch(model: torch.nn.Module) -> _patch.Patch:
    """Give a loaded transformers model our RoPE, in place, and return a handle to `remove` it.

    Only `model` changes, and of a multimodal one only the text part. The patch is first checked
    against the model's own code; if they differ, this raises ValueError and changes nothing.
    """
    return _patch.patch(model)


# Pickles of a patched model name these two, so their names and arguments are a stored format.


def _patched_module(original: type[torch.nn.Module]) -> object:
    return object.__new__(_patch.subclasses.patched(original))


def _patched_ropes(config: dict[str, Any], kinds: dict[str | None, str]) -> object:
    return _patch.stand_ins.Ropes(config, kinds)


def _refuse_script(*_: object) -> NoReturn:
    raise TypeError(
        "torch.jit.script cannot compile sinpe_fast; use torch.export.export, torch.onnx.export, "
        "torch.jit.trace or torch.compile"
    )


encode.__prepare_scriptable__ = _refuse_script  # type: ignore[attr-defined]


class _Module(torch.nn.Module):
    __prepare_scriptable__ = _refuse_script


class _Fixed(_Module):
    """An encoding with no parameter or buffer, so that casting the module cannot blunt it."""

    axis: int

    def __init__(self, spec: str, axis: int) -> None:
        super().__init__()
        self.axis = checks.integer("axis", axis)
        self._spec = spec
        self._encoding = _specs.load(spec)  # keeps its tables on other devices alive

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()  # type: ignore[no-untyped-call]
        return {key: value for key, value in state.items() if key != "_encoding"}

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
        return _routes.add(x, self._encoding, positions, start, self.axis, mask, self.x_scale)

    def extra_repr(self) -> str:
        return f"{self.dim}, axis={self.axis}, x_scale={self.x_scale}"


@documented
class RotaryEmbedding(_Fixed):
    """Applies `rope`, a `sinpe_fast.Rope`, to queries or keys."""

    def __init__(self, rope: Rope, *, axis: int = -2) -> None:
        if not isinstance(rope, Rope):
            raise TypeError(f"rope must be a sinpe_fast.Rope, such as Rope(64); got {rope!r}")
        super().__init__(_specs.of_rope(rope), axis)

    @property
    def rope(self) -> Rope:
        rope: Rope = self._encoding.rope
        return rope

    @documented
    def forward(
        self,
        x: torch.Tensor,
        positions: Any = None,
        *,
        start: Any = 0,
        points: Any = None,
        inverse: bool = False,
    ) -> torch.Tensor:
        """Return `x` with each token turned by its position."""
        by, places = self._encoding.rotation.placed(positions, points)
        inverse = inverse is not False and checks.flag("inverse", inverse)
        return _routes.turn(x, self._encoding, by, places, start, self.axis, inverse)

    @documented
    def qk(
        self,
        q: torch.Tensor,
        k: torch.Tensor,
        positions: Any = None,
        *,
        start: Any = 0,
        points: Any = None,
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Return `q` and `k` turned, as two calls would. Their numbers of heads may differ."""
        by, places = self._encoding.rotation.placed(positions, points)
        return _routes.turn_pair(q, k, self._encoding, by, places, start, self.axis)

    def shift(self, x: torch.Tensor, by: Any) -> torch.Tensor:
        """Return turned keys, `x`, moved `by` so many positions, as `Rope.shift` does."""
        return _routes.shift(x, self._encoding, by, self.axis)

    def extra_repr(self) -> str:
        return f"{self.rope}, axis={self.axis}"


@documented
class LearnedEncoding(_Module):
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
        values = table(length, dim, dtype=_formulas.working(self.weight.dtype), **self._convention)
        with torch.no_grad():
            self.weight.copy_(torch.from_numpy(values))

    @documented
    def forward(
        self, x: torch.Tensor, positions: Any = None, *, start: Any = 0, mask: Any = None
    ) -> torch.Tensor:
        """Return ``x * x_scale + weight[positions]``."""
        return _routes.add_learned(x, self.weight, positions, start, self.axis, mask, self.x_scale)

    def extra_repr(self) -> str:
        length, dim = self.weight.shape
        return f"{length}, {dim}, init={self.init!r}, axis={self.axis}, x_scale={self.x_scale}"
