"""The arrays that the portable form looks up, on each device and within the cache's budget."""

import weakref
from collections.abc import Hashable
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from .. import _caches
from .._backends import loading
from .._backends.contract import Array
from .._compute.machine import executor
from .._inputs.arrays import AnyArray
from .._inputs.placement import POSITIONS, SHIFT
from .._interop import streams
from .._interop.float_mode import in_standard_mode
from .._interop.torch_internals import assume_constant_result
from .._spec.constants import GraphConstants
from . import specs
from .target import Target

BASE = 256


class Part(NamedTuple):
    """Names one of an encoding's arrays."""

    #: "rows" for each value of a digit, the "radians" of one unit in its place, or "axes".
    kind: str
    place: int = 0  # the digit counts BASE**place positions
    gain: str = ""  # rows are multiplied by the gain with "*", and divided by it with "/"


class Held(dict[Hashable, AnyArray]):
    """An encoding's arrays, for as long as a module holds this."""


_held: weakref.WeakValueDictionary[str, Held] = weakref.WeakValueDictionary()


def hold(spec: str) -> Held:
    """Return what keeps an encoding's arrays, so that a module uploads each only once."""
    return _held.setdefault(spec, Held())


@in_standard_mode
def _make(encoding: specs.GraphEncoding, part: Part, precision: str) -> Array:
    constants, working = encoding.constants, np.dtype(precision)
    if part.kind == "radians":
        return np.array([each * BASE**part.place for each in constants.radians()], working)
    if part.kind == "axes":  # each pair's place among all the pairs of all the coordinates
        return np.array([axis * len(constants.axes) + k for k, axis in enumerate(constants.axes)])
    positions = np.minimum(np.arange(BASE) * float(BASE) ** part.place, constants.reach)
    table = encoding.cos_sin(POSITIONS if part.gain else SHIFT, divide=part.gain == "/")
    # One large result would lie in a recycled block, which outlives it and is not in our budget.
    rows = np.empty((BASE, table.dim), working)
    step = executor.rows_per_piece(rows[0].nbytes)
    for top in range(0, BASE, step):
        piece = slice(top, top + step)
        rows[piece] = table.rows(positions[piece], working, encoding.execution(in_module=False))
    return rows


def _uploaded(values: Array, xp: Any, device: Any) -> AnyArray:
    """Upload on another thread, so that no tracer records it."""
    found: list[AnyArray] = []
    loading.uninterrupted(lambda: found.append(xp.asarray(values, device=device)))
    return found[0]


@assume_constant_result
def _constant(
    spec: str, part: tuple[str, int, str], precision: str, xp: Any, device: Any
) -> tuple[AnyArray]:
    """Return an array in a tuple, since Dynamo would give all our bare tensors one name."""
    held, key = _held.get(spec, Held()), (spec, part, precision, xp and xp.__name__, device)
    if key not in held:
        if (kept := _caches.find(key)) is None:
            values = _make(specs.load(spec), Part(*part), precision)
            array = values if xp is None else _uploaded(values, xp, device)
            # Not every library's array tells the cache its size.
            kept = _caches.keep(key, SimpleNamespace(array=array, nbytes=values.nbytes))
        held.setdefault(key, kept.array)
    streams.note_use(held[key])
    return (held[key],)


def find(constants: GraphConstants, part: Part, target: Target) -> AnyArray:
    naming = constants.spec, (part.kind, part.place, part.gain), target.precision
    if target.lifts:
        return target.put(_constant(*naming, None, None)[0])
    return _constant(*naming, target.xp, target.device)[0]
