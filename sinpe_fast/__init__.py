"""Transformer position encodings on the CPU, exact and at the speed of memory."""

# Pickles and torch's allow-lists know a class by its module, and `inspect.getsource` looks in
# that module's file. So the two public classes are defined here.

import importlib
import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self, Unpack

from numpy.typing import ArrayLike

from ._interop.float_mode import default_floats  # isort: skip

with default_floats():
    from ._backends import contract  # noqa: F401

from . import _compat as _stored
from ._backends import registry
from ._backends.contract import Array
from ._encodings import sinusoid
from ._encodings.keywords import DtypeOptions, ExecutionOptions, TableOptions
from ._encodings.public import documented, public
from ._encodings.sinusoid import encode, table
from ._engine import threadpoolctl_hook
from ._interop.float_mode import in_standard_mode, is_standard
from ._version import __version__

__all__ = [
    "Plan",
    "Rope",
    "__version__",
    "add",
    "alibi",
    "alibi_slopes",
    "analysis",
    "backends",
    "encode",
    "encode_points",
    "explain",
    "grid",
    "jit",
    "learned",
    "periodic",
    "positions_from_lengths",
    "positions_from_mask",
    "save_table",
    "table",
]
_stored.pickle_by_name(__name__)
_stored.keep_former_paths()
threadpoolctl_hook.install()

if TYPE_CHECKING:
    from . import analysis, jit, learned
    from ._encodings.add import add
    from ._encodings.alibi import alibi, alibi_slopes
    from ._encodings.grid import encode_points, grid
    from ._encodings.numbering import positions_from_lengths, positions_from_mask
    from ._encodings.save import save_table
    from ._periodic.features import periodic
else:
    # These load on first use, which halves the time to a first table.
    _HOMES = {
        "analysis": ["analysis"],
        "jit": ["jit"],
        "learned": ["learned"],
        "_encodings.add": ["add"],
        "_encodings.alibi": ["alibi", "alibi_slopes"],
        "_encodings.grid": ["encode_points", "grid"],
        "_encodings.numbering": ["positions_from_lengths", "positions_from_mask"],
        "_periodic.features": ["periodic"],
        "_encodings.save": ["save_table"],
        "_engine.lazy": ["_check_block", "_run_block", "_call_by_name"],
    }

    @in_standard_mode
    def __getattr__(name: str) -> object:
        for home, names in _HOMES.items():
            if name in names:
                module = importlib.import_module(f"{__name__}.{home}")
                return globals().setdefault(name, module if name == home else getattr(module, name))
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__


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
    method: Literal["auto", "direct", "recurrence"] = "auto",
    **options: Unpack[TableOptions],
) -> Plan:
    """Return how `table` would run with these arguments, and why, without running it.

    Parameters
    ----------
    length, dim
        The shape of the table.
    start
        Its first position.

    Examples
    --------
    >>> plan = explain(512, 512, backend="numpy")
    >>> plan.backend, plan.method, plan.threads
    ('numpy', 'recurrence', 1)
    """
    return Plan(*sinusoid.describe(length, dim, start, method, options))


@public
def backends() -> tuple[str, ...]:
    """Return the names of the usable backends. To find out, this imports Numba."""
    return tuple(name for name in registry.NAMES if not isinstance(registry.probe(name), str))


class Rope:
    """Rotary position embedding: turns pairs of channels by their position's angles.

    It is immutable, keeps nothing between calls and has no maximum length.

    Parameters
    ----------
    head_dim
        The width of a head, which is the last axis of `x`.
    base
        Pair k turns by base^(-2k / rotary_dim) radians per position; 10000 by default.
    pairing
        "half" pairs channel k with k + rotary_dim/2 (Llama), and "interleaved" pairs 2k
        with 2k + 1 (GPT-J).
    rotary_dim
        How many channels turn, counted from the first; all of them by default.
    frequencies
        Radians per position, one per pair, in place of `base`.
    gain
        Multiplies the turned channels.
    axes
        For each pair, the coordinate of `points` that it follows, counted from 0. `positions`
        and `start` then put every coordinate at the same place, as for text.

    Examples
    --------
    >>> Rope(4)([[1.0, 2, 3, 4]], start=1).round(4)
    array([[-1.9841,  1.9599,  2.4624,  4.0198]])
    """

    __slots__ = ("_rotation",)

    def __init__(
        self,
        head_dim: int,
        *,
        base: float | None = None,
        pairing: Literal["half", "interleaved"] = "half",
        rotary_dim: int | None = None,
        frequencies: ArrayLike | None = None,
        gain: float = 1.0,
        axes: ArrayLike | None = None,
    ) -> None:
        self._set_up(head_dim, base, pairing, rotary_dim, frequencies, gain, None, axes)

    # dill and cloudpickle store a class method's code, so stored programs call these three by name.

    @in_standard_mode
    def _set_up(self, *settings: Any, **named: Any) -> None:
        import sinpe_fast._encodings.rope as rope  # `from` would cost a new base 3% of its time

        self._rotation = rope.Rotation(*settings, **named)

    @in_standard_mode
    def _read_config(self, *arguments: Any) -> None:
        from ._configs import read

        self._set_up(**read(*arguments)._asdict())

    def _set_up_axial(self, widths: Any, base: Any, pairing: Any, head_dim: Any) -> None:
        from ._spec.axes import axial_settings

        settings = axial_settings(widths, head_dim)
        self._set_up(base=base, pairing=pairing, frequencies=None, gain=1.0, **settings)

    @classmethod
    def axial(
        cls,
        widths: Sequence[int],
        *,
        base: float | None = None,
        pairing: Literal["half", "interleaved"] = "half",
        head_dim: int | None = None,
    ) -> Self:
        """Return a RoPE in which each coordinate of `points` has a ladder of its own.

        Parameters
        ----------
        widths
            For each coordinate, how many channels it turns. Pairs are numbered axis by axis.
        base
            Pair k of an axis of width w turns by base^(-2k / w); 10000 by default.
        pairing
            As for `Rope`, over the whole rotary width.
        head_dim
            The width of a head; the sum of `widths` by default.

        Examples
        --------
        >>> rope = Rope.axial([2, 4], base=100)
        >>> rope.axes, rope.frequencies.tolist()
        ((0, 1, 1), [1.0, 1.0, 0.1])
        """
        rope = cls.__new__(cls)
        rope._set_up_axial(widths, base, pairing, head_dim)
        return rope

    @classmethod
    @documented
    def from_config(
        cls,
        config: str | os.PathLike[str] | Any,
        *,
        length: int | None = None,
        pairing: Literal["half", "interleaved"] | None = None,
        layer_type: str | None = None,
    ) -> Self:
        """Return the RoPE of a transformers or diffusers config, or refuse it by name.

        Parameters
        ----------
        config
            A config object, a dict, or the path of a config.json or its folder.
        length
            The sequence length, which the dynamic and longrope kinds need.
        pairing
            Overrides the pairing of the config's family.
        layer_type
            Picks one of several sets of frequencies, as in Gemma 3.
        """
        rope = cls.__new__(cls)
        rope._read_config(config, length, pairing, layer_type)
        return rope

    @property
    def head_dim(self) -> int:
        return self._rotation.head_dim

    @property
    def rotary_dim(self) -> int:
        return self._rotation.sinusoid.width

    @property
    def pairing(self) -> str:
        return self._rotation.pairing

    @property
    def gain(self) -> float:
        return self._rotation.gain

    @property
    def axes(self) -> tuple[int, ...] | None:
        """The coordinate that each pair follows, or None if there is only the position."""
        return self._rotation.axes

    @property
    @in_standard_mode
    def frequencies(self) -> Array:
        """Radians per position for each pair, rounded to float64 and read-only."""
        return self._rotation.radians.view()

    @documented
    def __call__(
        self,
        x: ArrayLike,
        *,
        positions: ArrayLike | None = None,
        start: Any = 0,
        points: ArrayLike | None = None,
        axis: int = -2,
        inverse: bool = False,
        out: Any = None,
        **options: Unpack[ExecutionOptions],
    ) -> Any:
        """Return `x` with each token turned by its position, in the dtype of `x`."""
        # `public` would do this too, but passing keywords on costs one token a tenth of its time.
        turn = self._rotation.turn if is_standard() else in_standard_mode(self._rotation.turn)
        return turn(self, x, positions, start, points, axis, inverse, out, options)

    @documented
    def qk(
        self,
        q: ArrayLike,
        k: ArrayLike,
        *,
        positions: ArrayLike | None = None,
        start: Any = 0,
        points: ArrayLike | None = None,
        axis: int = -2,
        out: Any = None,
        **options: Unpack[ExecutionOptions],
    ) -> tuple[Any, Any]:
        """Return queries and keys turned, with the bits of two calls and one table for both.

        Parameters
        ----------
        q, k
            They have the same tokens, and may differ in their number of heads.
        out
            A pair of arrays to fill and return; ``out=(q, k)`` works in place.
        """
        turn = self._rotation.turn_pair
        turn = turn if is_standard() else in_standard_mode(turn)
        return turn(self, q, k, positions, start, points, axis, out, options)

    @public
    def shift(
        self,
        x: ArrayLike,
        by: ArrayLike,
        *,
        axis: int = -2,
        out: Any = None,
        **options: Unpack[ExecutionOptions],
    ) -> Any:
        """Return turned keys moved to other positions, without applying the gain again.

        Parameters
        ----------
        x
            Keys that this Rope has turned, such as a cache.
        by
            How far each token moves: a number, or any shape that `positions` may have. With
            several axes, every coordinate moves.
        """
        return self._rotation.shift(self, x, by, axis, out, options)

    @public
    def tables(
        self,
        positions: ArrayLike | None = None,
        *,
        points: ArrayLike | None = None,
        **options: Unpack[DtypeOptions],
    ) -> tuple[Any, Any]:
        """Return cos and sin times the gain, each with a last axis of rotary_dim // 2 pairs.

        Parameters
        ----------
        positions
            Integers or reals, in any shape.
        points
            In place of `positions`, for a Rope with axes. The pairs replace its last axis.
        """
        cos, sin = self._rotation.tables(self, positions, points, options)
        return cos, sin

    def __getstate__(self) -> dict[str, Any]:
        return dict(self._rotation.state)

    @in_standard_mode
    def __setstate__(self, state: dict[str, Any]) -> None:
        from ._encodings.rope import Rotation

        self._rotation = Rotation.from_state(state)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Rope) and self._rotation.state == other._rotation.state

    def __hash__(self) -> int:
        if not hasattr(self, "_rotation"):  # torch.compile asks early, and expects this error
            raise TypeError("this Rope is not set up yet")
        return hash(tuple(self._rotation.state.values()))

    def __repr__(self) -> str:
        base, factors, widths = map(self._rotation.state.get, ("base", "factors", "widths"))
        if widths and factors is None:
            arguments = f"base={base}, pairing={self.pairing!r}, head_dim={self.head_dim}"
            return f"Rope.axial({widths}, {arguments})"
        source = "frequencies=..." if base is None or factors is not None else f"base={base}"
        return (
            f"Rope({self.head_dim}, {source}, pairing={self.pairing!r}, "
            f"rotary_dim={self.rotary_dim}, gain={self.gain}{', axes=...' * bool(self.axes)})"
        )
