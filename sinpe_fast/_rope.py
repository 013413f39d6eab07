"""Rotary position embedding."""

import functools
import os
from collections.abc import Iterable
from typing import Any, Literal, Self, Unpack

import numpy as np
from numpy.typing import ArrayLike

from . import (
    _apply,
    _checks,
    _conventions,
    _decoding,
    _interop,
    _positions,
    _rope_tables,
    _tokens,
)
from ._backends import contract
from ._backends.contract import Array
from ._conventions import Convention
from ._options import DtypeOptions, ExecutionOptions, Parser

Pairing = Literal["half", "interleaved"]
PAIRINGS = {"half": contract.SIN_COS, "interleaved": contract.INTERLEAVED}
_STATE_FORMAT = 1

_call_options = Parser("Rope", ExecutionOptions)
_tables_options = Parser("Rope.tables", DtypeOptions)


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

    Examples
    --------
    >>> Rope(4)([[1.0, 2, 3, 4]], start=1).round(4)
    array([[-1.9841,  1.9599,  2.4624,  4.0198]])
    """

    __module__ = "sinpe_fast"  # pickles name the public path
    __slots__ = (
        "_convention",
        "_factors",
        "_forward",
        "_gain",
        "_head_dim",
        "_pairing",
        "_sinusoid",
    )

    def __init__(
        self,
        head_dim: int,
        *,
        base: float | None = None,
        pairing: Pairing = "half",
        rotary_dim: int | None = None,
        frequencies: ArrayLike | None = None,
        gain: float = 1.0,
    ) -> None:
        self._set_up(head_dim, base, pairing, rotary_dim, frequencies, gain, factors=None)

    def _set_up(
        self,
        head_dim: Any,
        base: Any,
        pairing: Any,
        rotary_dim: Any,
        frequencies: Any,
        gain: Any,
        factors: Iterable[float] | None,
    ) -> None:
        """`factors` multiply the exact frequencies of `base`, as the scaled kinds need."""
        self._head_dim = _checks.size("head_dim", head_dim, least=2)
        name, width = ("head_dim", head_dim) if rotary_dim is None else ("rotary_dim", rotary_dim)
        width = _checks.size(name, width, least=2)
        if width % 2 or width > self._head_dim:
            raise ValueError(
                f"{name} is {width}, but channels turn in pairs within the head; "
                f"pass an even rotary_dim of at most head_dim={head_dim}"
            )
        self._pairing = _checks.choice("pairing", pairing, PAIRINGS)
        self._gain = _checks.positive("gain", gain)
        given = {"base": base, "frequencies": frequencies}
        given = {key: value for key, value in given.items() if value is not None}
        self._convention = _conventions.override(Convention(layout="cos_sin"), given)
        self._factors = None if factors is None else tuple(factors)
        if self._factors is None:
            self._sinusoid = _conventions.sinusoid(self._convention, width)
        else:
            self._sinusoid = _rope_tables.scaled_sinusoid(self._convention.base, self._factors)
        self._forward = self._operation(backward=False, divide=False)

    @classmethod
    def from_config(
        cls,
        config: str | os.PathLike[str] | Any,
        *,
        length: int | None = None,
        pairing: Pairing | None = None,
        layer_type: str | None = None,
    ) -> Self:
        """Return the RoPE of a Hugging Face config: an object, a dict, or a config.json's path.

        `length` is the sequence length, which the dynamic and longrope kinds need.
        `layer_type` picks one of several sets of frequencies, as in Gemma 3.
        """
        from ._rope_config import read

        rope = cls.__new__(cls)
        rope._set_up(frequencies=None, **read(config, length, pairing, layer_type))
        return rope

    @property
    def head_dim(self) -> int:
        return self._head_dim

    @property
    def rotary_dim(self) -> int:
        return self._sinusoid.width

    @property
    def pairing(self) -> str:
        return self._pairing

    @property
    def gain(self) -> float:
        return self._gain

    @property
    def frequencies(self) -> Array:
        """Radians per position for each pair, rounded to float64 and read-only."""
        return self._sinusoid.radians.view()

    def __call__(
        self,
        x: ArrayLike,
        *,
        positions: ArrayLike | None = None,
        start: Any = 0,
        axis: int = -2,
        inverse: bool = False,
        out: Any = None,
        **options: Unpack[ExecutionOptions],
    ) -> Any:
        """Return `x` with each token turned by its position, in the dtype of `x`.

        `positions`, `start`, `axis` and `out` are as in `add`. `inverse` undoes the call.
        """
        if (
            positions is None
            and out is None
            and inverse is False
            and not options
            and self._gain == 1
            and type(x) is np.ndarray
            and type(start) is type(axis) is int
            and x.ndim > 1
            and x.shape[-1] == self._head_dim
        ):
            result = _decoding.rotate(self._sinusoid, PAIRINGS[self._pairing], x, start, axis)
            if result is not None:
                return result
        inverse = _checks.flag("inverse", inverse)
        return self._rotate(inverse, inverse, x, positions, start, axis, out, options)

    def _rotate(
        self,
        backward: bool,
        divide: bool,
        x: Any,
        positions: Any,
        start: Any,
        axis: Any,
        out: Any = None,
        options: Any = None,
    ) -> Any:
        request, limits = _call_options(options).request, self._sinusoid.limits
        array, element = _apply.check_x(x)
        shape = array.shape
        if shape[-1] != self._head_dim:
            raise ValueError(
                f"x has shape {shape}, but its last axis must be head_dim={self._head_dim}; "
                "give the heads an axis of their own"
            )
        if type(array) is not np.ndarray:
            from . import _dask

            call = functools.partial(self.__call__, inverse=backward, **options)
            return _dask.apply(call, x, axis, positions, start, None, limits, out)
        tokens = _tokens.locate(shape, axis, positions, start, None, limits)
        operation = self._operation(backward, divide) if backward or divide else self._forward
        return _apply.apply(operation, x, array, element, tokens, out, request)

    def _operation(self, backward: bool, divide: bool) -> _apply.Operation:
        table = _rope_tables.maker(self._sinusoid, self._gain, backward, divide)
        return _apply.Operation("rotate", PAIRINGS[self._pairing], self._sinusoid.width, table)

    def tables(self, positions: ArrayLike, **options: Unpack[DtypeOptions]) -> tuple[Any, Any]:
        """Return cos and sin times the gain, each of shape positions.shape + (rotary_dim // 2,)."""
        element, _, request, _ = _tables_options(options)
        array = _positions.as_numbers("positions", positions)
        self._sinusoid.limits.check("positions", array)
        cos, sin = np.split(self._forward.make_table(array, element, request), 2, axis=-1)
        return _interop.like(positions, cos.copy()), _interop.like(positions, sin.copy())

    def __getstate__(self) -> dict[str, Any]:
        explicit = self._convention.frequencies
        return {
            "format": _STATE_FORMAT,
            "head_dim": self._head_dim,
            "base": self._convention.base if explicit is None else None,
            "pairing": self._pairing,
            "rotary_dim": self.rotary_dim,
            "frequencies": explicit,
            "gain": self._gain,
            "factors": self._factors,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        fields = dict(state)
        if (found := fields.pop("format")) != _STATE_FORMAT:
            raise ValueError(
                f"this Rope was saved in format {found}; upgrade sinpe_fast to load it"
            )
        self._set_up(**fields)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Rope) and self.__getstate__() == other.__getstate__()

    def __hash__(self) -> int:
        return hash(tuple(self.__getstate__().values()))

    def __repr__(self) -> str:
        plain = self._factors is None and self._convention.frequencies is None
        source = f"base={self._convention.base}" if plain else "frequencies=..."
        return (
            f"Rope({self._head_dim}, {source}, pairing={self._pairing!r}, "
            f"rotary_dim={self.rotary_dim}, gain={self._gain})"
        )
