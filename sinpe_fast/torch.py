"""PyTorch modules, with gradients, for any device. They need the `torch` extra."""

from typing import Any, Literal, NoReturn, Self

from numpy.typing import ArrayLike

from . import _compat
from ._encodings import sinusoid
from ._encodings.buckets import Buckets, check_buckets
from ._encodings.public import public, public_module
from ._inputs import checks
from ._interop import extras
from ._portable import digit_rows, specs
from ._portable.target import precision_of
from ._spec import presets
from ._spec.arrangement import Inputs, Waves
from ._spec.conventions import Layout, OddRule
from .rope import Rope

with extras.needing("torch"):
    import torch

    extras.check_version("torch")

from ._torch import (
    biases,
    encoding,
    entries,
    fusion,
    learned,
    operators,  # noqa: F401 (it registers them)
    routes,
)
from ._torch.calls import Results, quickest
from ._torch.checkpoints import loading as checkpoints
from ._torch.fourier import fourier as _fourier
from ._torch.patch import install, subclasses

__all__ = [
    "LearnedEncoding",
    "RelativeBias",
    "RotaryEmbedding",
    "SinusoidalEncoding",
    "alibi",
    "encode",
    "encode_points",
    "fourier",
    "patch",
]


def _or_default(dtype: Any) -> Any:
    """Settle the dtype before an entry sees it, since the default may change between repeats."""
    return torch.get_default_dtype() if dtype is None else dtype


def encode(
    positions: torch.Tensor,
    dim: int,
    *,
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
    portable: bool | None = None,
) -> torch.Tensor:
    """Return `sinpe_fast.encode`'s values on the positions' device, with derivatives to them.

    It is for timesteps and coordinates inside a model, and can be compiled and exported.

    Parameters
    ----------
    positions
        Integers or reals of any sign, in any shape. The result has one more axis.
    dtype
        float32, float64, float16 or bfloat16; by default, torch's default dtype.
    dim, preset, base, layout, freq_shift, odd, scale, frequencies, backend, threads
        As in `sinpe_fast.encode`.
    portable
        Whether to work on the device, in float32 and without reading a value, as
        `sinpe_fast.portable` does. By default only an export or a trace does, unless it is float64.
    """
    changes = base, layout, freq_shift, odd, scale, frequencies
    run, dtype = quickest(encoding.encode), _or_default(dtype)
    encoded: torch.Tensor = run(positions, dim, dtype, preset, changes, backend, threads, portable)
    return encoded


def encode_points(
    points: torch.Tensor,
    dim: int,
    *,
    order: Any = None,
    widths: Any = None,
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
    portable: bool | None = None,
) -> torch.Tensor:
    """Return `sinpe_fast.encode_points`'s values on the points' device, with derivatives to them.

    Parameters
    ----------
    points
        Integers or reals of shape (..., axes). The result has the shape (..., dim).
    dtype
        float32, float64, float16 or bfloat16; by default, torch's default dtype.
    dim, order, widths, backend, threads
        As in `sinpe_fast.grid`.
    preset, base, layout, freq_shift, odd, scale, frequencies
        The convention: a model's by name, and changes to it. `sinpe_fast.table` explains each.
    portable
        Whether to work on the device, in float32 and without reading a value, as
        `sinpe_fast.portable` does. By default only an export or a trace does, unless it is float64.
    """
    changes = base, layout, freq_shift, odd, scale, frequencies
    keywords = encoding.Keywords(_or_default(dtype), preset, changes, backend, threads, portable)
    return encoding.encode_points(points, dim, order, widths, keywords)


def fourier(
    points: torch.Tensor,
    frequencies: torch.Tensor | ArrayLike,
    *,
    phases: torch.Tensor | ArrayLike | None = None,
    waves: Waves = "sin cos",
    channels: str = "band wave axis",
    inputs: Inputs | None = None,
    dtype: Any = None,
    backend: str | None = None,
    threads: int | None = None,
    portable: bool | None = None,
) -> torch.Tensor:
    """Return `sinpe_fast.fourier`'s values on the points' device, with derivatives to all three.

    Parameters
    ----------
    points
        Integers or reals of shape (..., axes). The result has the shape (..., channels).
    frequencies, phases
        Radians, of shape (bands,) or (axes, bands). Either may be a parameter.
    waves, channels, inputs, backend, threads
        As in `sinpe_fast.fourier`.
    dtype
        float32, float64, float16 or bfloat16; by default, torch's default dtype.
    portable
        Whether to work on the device, in float32 and without reading a value, as
        `sinpe_fast.portable` does. By default only an export or a trace does, unless it is float64.
    """
    settings = waves, channels, inputs, 0, _or_default(dtype), backend, threads
    features: torch.Tensor = quickest(_fourier)(points, frequencies, phases, settings, portable)
    return features


def alibi(
    heads: int,
    queries: int,
    keys: int | None = None,
    *,
    causal: bool = False,
    max_bias: float = 8.0,
    dtype: Any = None,
    device: torch.device | str | int | None = None,
) -> torch.Tensor:
    """Return `sinpe_fast.alibi`'s bias as a tensor of shape (heads, queries, keys).

    Parameters
    ----------
    heads, queries, keys
        The queries are the last of the keys, as with a cache; by default there are as many.
    causal
        Put -inf on future keys.
    max_bias
        The least slope is 2^-max_bias.
    dtype
        float32, float64, float16 or bfloat16; by default, torch's default dtype.
    device
        Where the result goes; by default, on torch's default device.
    """
    if device is None and not torch.compiler.is_compiling():
        device = torch.empty(0).device  # the default may have changed since the last call
    bias: torch.Tensor = quickest(biases.alibi)(
        heads, queries, keys, causal, max_bias, _or_default(dtype), device
    )
    return bias


class Patch:
    """The handle of a patch. As a context manager, it leaves the model as it was before.

    Attributes
    ----------
    patched, left
        The names of the modules that got our RoPE, and of those that keep a RoPE of their own, as
        in a vision tower.
    """

    def __init__(
        self, model: torch.nn.Module, modules: list[torch.nn.Module], is_new: bool
    ) -> None:
        self._modules, self._is_new = modules, is_new
        self.patched, self.left = install.names(model)

    def __repr__(self) -> str:
        patched, left = install.summary(self.patched), install.summary(self.left)
        return f"<Patch{'' if self._modules else ', removed'}: patched {patched}; left {left}>"

    def remove(self) -> None:
        """Restore the model exactly. A second call does nothing."""
        while self._modules:
            subclasses.restore(self._modules.pop())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._is_new:
            self.remove()


def patch(model: torch.nn.Module, *, portable: bool | None = None) -> Patch:
    """Give a loaded transformers model our RoPE, in place, and return a handle to `remove` it.

    Only `model` changes, and of a multimodal one only the text part. The patch is first checked
    against the model's own code; if they differ, this raises ValueError and changes nothing.
    With `portable`, the model works on its own device as `sinpe_fast.portable` does. By default
    only its exports and traces do.
    """
    portable = routes.check_portable(portable)
    if earlier := install.patched_modules(model, portable):
        return Patch(model, earlier, is_new=False)
    return Patch(model, install.patch(model, portable), is_new=True)


def _refuse_script(*_: object) -> NoReturn:
    raise TypeError(
        "torch.jit.script cannot compile sinpe_fast; use torch.export.export, torch.onnx.export "
        "or torch.compile"
    )


for _function in (alibi, encode, encode_points, fourier):
    vars(_function)["__prepare_scriptable__"] = _refuse_script


class _Module(torch.nn.Module):
    __prepare_scriptable__ = _refuse_script


class _Encoding(_Module):
    axis: int
    portable: bool | None = False  # for a module that was stored without it

    def __init__(self, axis: int, portable: bool | None) -> None:
        super().__init__()
        self.axis, self.portable = checks.integer("axis", axis), routes.check_portable(portable)

    def extra_repr(self) -> str:
        return f"axis={self.axis}" + f", portable={self.portable}" * (self.portable is not None)


class _Fixed(_Encoding):
    """An encoding with no parameter or buffer, so that casting the module loses no precision."""

    def __init__(self, loaded: specs.GraphEncoding, axis: int, portable: bool | None) -> None:
        super().__init__(axis, portable)
        self._spec, self._encoding = loaded.spec, loaded  # only the spec is pickled
        self._rows = digit_rows.hold(self._spec)

    def __getstate__(self) -> dict[str, Any]:
        state = super().__getstate__()  # type: ignore[no-untyped-call]
        return {key: value for key, value in state.items() if key not in ("_encoding", "_rows")}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)  # type: ignore[no-untyped-call]
        self._encoding, self._rows = specs.load(self._spec), digit_rows.hold(self._spec)

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *rest: Any) -> None:
        """Take the tensors of a module that this one replaced. torch passes a copy of the dict."""
        own = {name.partition(".")[0] for name in self.state_dict(keep_vars=True)}  # a subclass's
        own.update(name for name, _ in self.named_children())
        names = [key.removeprefix(prefix) for key in state_dict if key.startswith(prefix)]
        keys = [prefix + name for name in names if name.partition(".")[0] not in own]
        errors: list[str] = rest[-1]
        errors += checkpoints.drop_old(self._encoding, state_dict, keys)
        super()._load_from_state_dict(state_dict, prefix, *rest)


class SinusoidalEncoding(_Fixed):
    """Adds the sinusoidal encoding to its input, as `sinpe_fast.add` does.

    Parameters
    ----------
    dim
        The width of the input.
    axis
        The sequence axis (S) of x. The batch (B) is the first other one, and channels are last.
    x_scale
        Multiplies x first; it is often the square root of the width.
    preset, base, layout, freq_shift, odd, scale, frequencies
        The convention: a model's by name, and changes to it. `sinpe_fast.table` explains each.
    backend, threads
        The backend to use, and the most threads to use. Neither changes a bit of the result.
    portable
        Whether to work on the device, in float32 and without reading a value, as
        `sinpe_fast.portable` does. By default only an export or a trace does, unless it is float64.
    """

    _encoding: specs.GraphSinusoid
    dim: int
    x_scale: float

    @public
    def __init__(
        self,
        dim: int,
        *,
        axis: int = -2,
        x_scale: float = 1.0,
        preset: str | None = None,
        base: float | None = None,
        layout: Layout | None = None,
        freq_shift: float | None = None,
        odd: OddRule | None = None,
        scale: float | None = None,
        frequencies: ArrayLike | None = None,
        backend: str | None = None,
        threads: int | None = None,
        portable: bool | None = None,
    ) -> None:
        dim = checks.size("dim", dim, is_dim=True)
        convention = presets.find(preset).override(
            base, layout, freq_shift, odd, scale, frequencies
        )
        super().__init__(specs.of_sinusoid(dim, convention, backend, threads), axis, portable)
        self.dim = dim
        self.x_scale = checks.real("x_scale", x_scale)

    def forward(
        self, x: torch.Tensor, positions: Any = None, *, start: Any = 0, mask: Any = None
    ) -> torch.Tensor:
        """Return ``x * x_scale + PE``.

        Parameters
        ----------
        positions
            Of shape (S,), (1, S) or (B, S), or with three or more axes that broadcast against x.
        start
            The first position, if `positions` is left out: an integer, or one for each sample.
        mask
            Of shape (S,), (1, S) or (B, S): 1 for a real token, and 0 for an uncounted pad.
        """
        results: Results = quickest(entries.add)(
            self._encoding, (x,), self.x_scale, positions, start, mask, self.axis, self.portable
        )
        return results[0]

    def extra_repr(self) -> str:
        return f"{self.dim}, {super().extra_repr()}, x_scale={self.x_scale}"


class RotaryEmbedding(_Fixed):
    """Applies `rope`, a `sinpe_fast.Rope`, to queries or keys.

    Parameters
    ----------
    axis
        The sequence axis (S) of x. The batch (B) is the first other one, and channels are last.
    portable
        Whether to work on the device, in float32 and without reading a value, as
        `sinpe_fast.portable` does. By default only an export or a trace does, unless it is float64.
    """

    _encoding: specs.GraphRope

    def __init__(self, rope: Rope, *, axis: int = -2, portable: bool | None = None) -> None:
        super().__init__(specs.of_rope(specs.settings_of(rope)), axis, portable)

    @property
    def rope(self) -> Rope:
        return self._encoding.rope

    def forward(
        self,
        x: torch.Tensor,
        positions: Any = None,
        *,
        start: Any = 0,
        points: Any = None,
        inverse: bool = False,
    ) -> torch.Tensor:
        """Return `x` with each token turned by its position.

        Parameters
        ----------
        positions
            Of shape (S,), (1, S) or (B, S), or with three or more axes that broadcast against x.
        start
            The first position, if `positions` is left out: an integer, or one for each sample.
        points
            For a Rope with axes: shaped as `positions`, with a last axis of coordinates.
        inverse
            Undo the call: turn back, and divide by the gain.
        """
        results: Results = quickest(entries.rotate)(
            self._encoding, (x,), positions, start, points, self.axis, inverse, self.portable
        )
        return results[0]

    def qk(
        self,
        q: torch.Tensor,
        k: torch.Tensor,
        positions: Any = None,
        *,
        start: Any = 0,
        points: Any = None,
        inverse: bool = False,
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Return `q` and `k` turned, as two calls would. Their numbers of heads may differ.

        `positions`, `start`, `points` and `inverse` are as in `forward`.
        """
        q, k = quickest(entries.rotate)(
            self._encoding, (q, k), positions, start, points, self.axis, inverse, self.portable
        )
        return q, k

    def shift(self, x: torch.Tensor, by: Any) -> torch.Tensor:
        """Return turned keys, `x`, moved `by` so many positions, as `Rope.shift` does."""
        results: Results = quickest(entries.shift)(
            self._encoding, (x,), by, self.axis, self.portable
        )
        return results[0]

    def extra_repr(self) -> str:
        return f"{self.rope}, {super().extra_repr()}"


class LearnedEncoding(_Encoding):
    """Adds a trainable table, `weight`, to its input, as `sinpe_fast.learned.add` does.

    Parameters
    ----------
    length, dim
        The shape of the table.
    init
        "normal" (standard deviation 0.02), or "sinusoidal", which takes the convention keywords.
    axis, x_scale, portable
        As in `SinusoidalEncoding`.
    preset, base, layout, freq_shift, odd, scale, frequencies
        The convention: a model's by name, and changes to it. `sinpe_fast.table` explains each.
    backend, threads
        The backend to use, and the most threads to use. Neither changes a bit of the result.
    """

    weight: torch.nn.Parameter
    init: str
    x_scale: float

    @public
    def __init__(
        self,
        length: int,
        dim: int,
        *,
        init: Literal["normal", "sinusoidal"] = "normal",
        axis: int = -2,
        x_scale: float = 1.0,
        preset: str | None = None,
        base: float | None = None,
        layout: Layout | None = None,
        freq_shift: float | None = None,
        odd: OddRule | None = None,
        scale: float | None = None,
        frequencies: ArrayLike | None = None,
        backend: str | None = None,
        threads: int | None = None,
        portable: bool | None = None,
    ) -> None:
        super().__init__(axis, portable)
        self.init = checks.choice("init", init, ("normal", "sinusoidal"))
        changes = base, layout, freq_shift, odd, scale, frequencies
        convention = presets.find(preset).override(*changes)
        self._convention = specs.options(convention, backend, threads)
        given = preset, *changes, backend, threads
        names = "preset", *convention._fields, "backend", "threads"
        unused = [name for name, value in zip(names, given, strict=True) if value is not None]
        if init != "sinusoidal" and unused:
            raise ValueError(f"{', '.join(unused)} would be ignored; pass init='sinusoidal' too")
        self.x_scale = checks.real("x_scale", x_scale)
        shape = checks.size("length", length, least=1), checks.size("dim", dim, is_dim=True)
        self.weight = torch.nn.Parameter(torch.empty(shape))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        if self.init == "normal":
            torch.nn.init.normal_(self.weight, std=0.02)
            return
        length, dim = self.weight.shape
        dtype = precision_of(self.weight.dtype)
        values = sinusoid.table(length, dim, dtype=dtype, **self._convention)
        with torch.no_grad():
            self.weight.copy_(torch.from_numpy(values))

    def forward(
        self, x: torch.Tensor, positions: Any = None, *, start: Any = 0, mask: Any = None
    ) -> torch.Tensor:
        """Return ``x * x_scale + weight[positions]``.

        `positions`, `start` and `mask` are as in `SinusoidalEncoding.forward`.
        """
        results: Results = quickest(learned.add)(
            (x,), self.weight, self.x_scale, positions, start, mask, self.axis, self.portable
        )
        return results[0]

    def extra_repr(self) -> str:
        length, dim = self.weight.shape
        return (
            f"{length}, {dim}, init={self.init!r}, {super().extra_repr()}, x_scale={self.x_scale}"
        )


class RelativeBias(_Module):
    """T5's trainable bias on attention scores. Its `weight` has the shape (buckets, heads).

    Parameters
    ----------
    heads
        The number of attention heads.
    buckets, max_distance, bidirectional
        How offsets share the rows of `weight`; `sinpe_fast.relative_buckets` explains each. An
        encoder is bidirectional, and a decoder is not.
    """

    weight: torch.nn.Parameter

    @public
    def __init__(
        self, heads: int, *, buckets: int = 32, max_distance: int = 128, bidirectional: bool = True
    ) -> None:
        super().__init__()
        # Plain values, so that a pickle names no private class.
        self._boundaries, self._ahead = check_buckets(buckets, max_distance, bidirectional)
        self._max_distance = int(max_distance)
        shape = int(buckets), checks.width("heads", heads, least=1)
        self.weight = torch.nn.Parameter(torch.empty(shape))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        torch.nn.init.normal_(self.weight, std=0.02)

    def forward(self, queries: int, keys: int | None = None) -> torch.Tensor:
        """Return the bias, of shape (heads, queries, keys). It masks nothing.

        Parameters
        ----------
        queries, keys
            The queries are the last of the keys, as with a cache; by default there are as many.
        """
        rule = Buckets(self._boundaries, self._ahead)
        return biases.relative(self.weight, rule, biases.check_lengths(queries, keys))

    def extra_repr(self) -> str:
        buckets, heads = self.weight.shape
        max_distance, bidirectional = self._max_distance, bool(self._ahead)
        return f"{heads}, {buckets=}, {max_distance=}, {bidirectional=}"


public_module(__name__)
fusion.install()
_compat.keep_names(__name__, f"{__name__}._patch")
