"""The sinusoidal encoding's properties, as tools.

Every function takes the convention keywords, for any convention with whole pairs.
"""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ._backends import contract
from ._backends.contract import Array
from ._compute.machine import memory
from ._compute.running import fill
from ._encodings.public import public, public_module
from ._inputs import arrays, checks, dtypes
from ._inputs.arrays import AnyArray
from ._inputs.execution import Execution
from ._inputs.positions import as_numbers
from ._spec import conventions, presets
from ._spec.conventions import Convention, Layout, OddRule

__all__ = ["decode", "min_distance", "rotation", "shift", "similarity", "wavelengths"]
public_module(__name__)

_BLOCK_VALUES = 1 << 18
_DECODE_ROWS, _DECODE_PAIRS = 4096, 16


class _Pairs:
    """A convention at one width, seen as pairs."""

    def __init__(self, convention: Convention, dim: Any, execution: Execution) -> None:
        self.execution = execution
        self.sinusoid = conventions.sinusoid(convention, checks.size("dim", dim, 2, is_dim=True))
        if self.sinusoid.width % 2:
            raise ValueError(
                f"width {dim} leaves a sine without its cosine; use an even width, or odd='zero'"
            )
        self.sines, self.cosines = contract.channel_slices(
            self.sinusoid.width, self.sinusoid.layout
        )

    def checked(self, name: str, values: Any) -> Array:
        array = as_numbers(name, values)
        self.sinusoid.limits.check(name, array)
        return array

    def split(self, encodings: Array) -> tuple[Array, Array]:
        return encodings[..., self.sines], encodings[..., self.cosines]

    def at(self, positions: Array) -> tuple[Array, Array]:
        return self.split(
            fill.encodings(positions, self.sinusoid, dtypes.FLOAT64.dtype, self.execution)
        )

    def blocks(self, count: int) -> Iterator[tuple[int, int]]:
        height = max(1, _BLOCK_VALUES // self.sinusoid.dim)
        return ((top, min(top + height, count)) for top in range(0, count, height))


def _check_encodings(encodings: Any) -> tuple[Array, dtypes.Element]:
    array = arrays.as_array("encodings", encodings)
    element = dtypes.of_array("encodings", array.dtype)
    if array.ndim == 0 or array.shape[-1] < 2:
        raise ValueError(f"encodings has shape {array.shape}; its last axis must hold whole pairs")
    return array, element


@public
def wavelengths(
    dim: int,
    *,
    preset: str | None = None,
    base: float | None = None,
    layout: Layout | None = None,
    freq_shift: float | None = None,
    odd: OddRule | None = None,
    scale: float | None = None,
    frequencies: ArrayLike | None = None,
    backend: str | None = None,
    threads: int | None = None,
) -> Array:
    """Return each pair's period in positions: from 2 pi up toward 2 pi * base.

    Parameters
    ----------
    dim
        The width of an encoding.
    preset, base, layout, freq_shift, odd, scale, frequencies, backend, threads
        The convention, the backend and the most threads, as in `sinpe_fast.table`.

    Examples
    --------
    >>> wavelengths(512)[[0, -1]].round().tolist()
    [6.0, 60611.0]
    """
    convention = presets.find(preset).override(base, layout, freq_shift, odd, scale, frequencies)
    pairs = _Pairs(convention, dim, Execution.parse(backend, threads))
    with np.errstate(all="ignore"):
        return np.divide(math.tau, np.abs(pairs.sinusoid.radians))


@public
def rotation(
    k: ArrayLike,
    dim: int,
    *,
    preset: str | None = None,
    base: float | None = None,
    layout: Layout | None = None,
    freq_shift: float | None = None,
    odd: OddRule | None = None,
    scale: float | None = None,
    frequencies: ArrayLike | None = None,
    backend: str | None = None,
    threads: int | None = None,
) -> AnyArray:
    """Return M_k, which moves each pair's (sin, cos) on by k positions.

    The result is float64, of shape ``k.shape + (dim // 2, 2, 2)``.

    Parameters
    ----------
    dim
        The width of an encoding.
    preset, base, layout, freq_shift, odd, scale, frequencies, backend, threads
        The convention, the backend and the most threads, as in `sinpe_fast.table`.

    Examples
    --------
    >>> rotation(1, 2).round(4)
    array([[[ 0.5403,  0.8415],
            [-0.8415,  0.5403]]])
    """
    convention = presets.find(preset).override(base, layout, freq_shift, odd, scale, frequencies)
    pairs = _Pairs(convention, dim, Execution.parse(backend, threads).on(k))
    sin, cos = pairs.at(pairs.checked("k", k))
    matrices = np.stack((cos, sin, 0.0 - sin, cos), axis=-1).reshape(*sin.shape, 2, 2)
    return arrays.like(k, matrices)


@public
def shift(
    encodings: ArrayLike,
    k: ArrayLike,
    *,
    preset: str | None = None,
    base: float | None = None,
    layout: Layout | None = None,
    freq_shift: float | None = None,
    odd: OddRule | None = None,
    scale: float | None = None,
    frequencies: ArrayLike | None = None,
    backend: str | None = None,
    threads: int | None = None,
) -> AnyArray:
    """Turn `encodings` of pos into those of pos + k without knowing pos, keeping the dtype.

    `k` is a number, or an array that broadcasts against the positions of `encodings`.

    Parameters
    ----------
    preset, base, layout, freq_shift, odd, scale, frequencies, backend, threads
        The convention, the backend and the most threads, as in `sinpe_fast.table`.
    """
    array, element = _check_encodings(encodings)
    convention = presets.find(preset).override(base, layout, freq_shift, odd, scale, frequencies)
    pairs = _Pairs(convention, array.shape[-1], Execution.parse(backend, threads).on(encodings, k))
    offsets = pairs.checked("k", k)
    try:
        shape = np.broadcast_shapes(array.shape, (*offsets.shape, 1))
    except ValueError:
        raise ValueError(
            f"k has shape {offsets.shape}; pass a number, or a shape that broadcasts "
            f"against {array.shape[:-1]}"
        ) from None
    result = memory.allocate(shape, np.dtype(np.float64))
    result[...] = array
    (sin, cos), (step_sin, step_cos) = pairs.split(result), pairs.at(offsets)
    with np.errstate(all="ignore"):
        sin[...], cos[...] = sin * step_cos + cos * step_sin, cos * step_cos - sin * step_sin
    return arrays.like(encodings, dtypes.round_to(result, element))


@public
def similarity(
    offsets: ArrayLike,
    dim: int,
    *,
    preset: str | None = None,
    base: float | None = None,
    layout: Layout | None = None,
    freq_shift: float | None = None,
    odd: OddRule | None = None,
    scale: float | None = None,
    frequencies: ArrayLike | None = None,
    backend: str | None = None,
    threads: int | None = None,
) -> AnyArray:
    """Return PE(pos) . PE(pos + k) for each k of `offsets`, in float64, whatever pos is.

    Parameters
    ----------
    dim
        The width of an encoding.
    preset, base, layout, freq_shift, odd, scale, frequencies, backend, threads
        The convention, the backend and the most threads, as in `sinpe_fast.table`.

    Examples
    --------
    >>> similarity([0, 1], 512).round(2).tolist()
    [256.0, 249.1]
    """
    convention = presets.find(preset).override(base, layout, freq_shift, odd, scale, frequencies)
    pairs = _Pairs(convention, dim, Execution.parse(backend, threads).on(offsets))
    array = pairs.checked("offsets", offsets)
    result = memory.allocate(array.shape, np.dtype(np.float64))
    for top, bottom in pairs.blocks(array.size):
        result.flat[top:bottom] = pairs.at(array.flat[top:bottom])[1].sum(axis=-1)
    return arrays.like(offsets, result)


@public
def min_distance(
    length: int,
    dim: int,
    *,
    preset: str | None = None,
    base: float | None = None,
    layout: Layout | None = None,
    freq_shift: float | None = None,
    odd: OddRule | None = None,
    scale: float | None = None,
    frequencies: ArrayLike | None = None,
    backend: str | None = None,
    threads: int | None = None,
) -> float:
    """Return the Euclidean distance between the nearest two of `length` consecutive encodings.

    Parameters
    ----------
    dim
        The width of an encoding.
    preset, base, layout, freq_shift, odd, scale, frequencies, backend, threads
        The convention, the backend and the most threads, as in `sinpe_fast.table`.

    Examples
    --------
    >>> round(min_distance(10000, 512), 4)
    3.7143
    """
    convention = presets.find(preset).override(base, layout, freq_shift, odd, scale, frequencies)
    pairs = _Pairs(convention, dim, Execution.parse(backend, threads))
    pairs.sinusoid.limits.check_run(0, checks.size("length", length, least=2))
    # The chord 2 sin(k w / 2) keeps its precision where 2 - 2 cos(k w) would cancel.
    halves = (np.arange(top + 1, bottom + 1) / 2 for top, bottom in pairs.blocks(int(length) - 1))
    return 2 * math.sqrt(min(np.square(pairs.at(half)[0]).sum(axis=-1).min() for half in halves))


def _refine(guess: Array, phases: Iterable[Array], frequencies: Array) -> tuple[Array, Array]:
    """Correct a guess by ever faster pairs; return the positions and their squared misfit.

    Each pair's phase settles the position within its own wavelength. The corrections are
    weighted as in least squares, so that the noise of many pairs averages out.
    """
    positions, weight, misfit = guess.copy(), 0.0, np.zeros_like(guess)
    for phase, frequency in zip(phases, frequencies, strict=True):
        miss = (phase - positions * frequency + math.pi) % math.tau - math.pi
        weight += frequency**2
        positions += miss * frequency / weight
        misfit += miss**2 * (1 - frequency**2 / weight)
    return positions, misfit


def _agrees(positions: Array, phases: Iterable[Array], frequencies: Array) -> Array:
    """Return whether the phases are more like those of the positions than chance makes them.

    The mean cosine of the misses is 1 for an exact encoding. For noise it stays below about
    3.5 / sqrt(pairs). With few pairs, a noisy encoding that decodes rightly can score less than
    that, but hardly less than the cap.
    """
    each = zip(phases, frequencies, strict=True)
    total = sum(np.cos(phase - positions * frequency) for phase, frequency in each)
    return np.asarray(total / len(frequencies) > min(3.5 / math.sqrt(len(frequencies)), 0.2))


@public
def decode(
    encodings: ArrayLike,
    *,
    preset: str | None = None,
    base: float | None = None,
    layout: Layout | None = None,
    freq_shift: float | None = None,
    odd: OddRule | None = None,
    scale: float | None = None,
    frequencies: ArrayLike | None = None,
    backend: str | None = None,
    threads: int | None = None,
) -> AnyArray:
    """Return the positions of `encodings`, from 0 up to the longest wavelength.

    The result is float64, as near as the encodings' precision allows; round it for integers.
    It is NaN where the best position's own encoding is nothing like the input.

    Parameters
    ----------
    preset, base, layout, freq_shift, odd, scale, frequencies, backend, threads
        The convention, the backend and the most threads, as in `sinpe_fast.table`.

    Examples
    --------
    >>> from sinpe_fast import encode
    >>> decode(encode([0, 7.5, 60000], 512, dtype="float16")).round(2).tolist()
    [0.0, 7.5, 60000.0]
    """
    array, _ = _check_encodings(encodings)
    convention = presets.find(preset).override(base, layout, freq_shift, odd, scale, frequencies)
    pairs = _Pairs(convention, array.shape[-1], Execution.parse(backend, threads))
    radians = pairs.sinusoid.radians
    order = np.argsort(np.abs(radians))
    order = order[np.abs(radians[order]) > 1e-150]
    if not order.size:
        raise ValueError("every frequency is zero, so nothing can be decoded; check scale")
    if not (finite := np.isfinite(array)).all():
        index = finite.argmin()
        where = arrays.element_name("encodings", array.shape, index)
        raise ValueError(f"{where} is {array.flat[index]}; encodings must be finite")
    frequencies, signs = np.abs(radians[order]), np.sign(radians[order])
    longest, rows = math.tau / frequencies[0], array.reshape(-1, array.shape[-1])
    result = np.empty(len(rows))
    sines, cosines = (channels[order] for channels in pairs.split(np.arange(rows.shape[1])))

    def phases(indices: Array) -> Iterator[Array]:
        """Yield the phases of some rows pair by pair, working on a few pairs at a time."""
        for top in range(0, len(order), _DECODE_PAIRS):
            part = slice(top, top + _DECODE_PAIRS)
            sin, cos = (rows[indices[:, None], at[part]].astype(float) for at in (sines, cosines))
            yield from np.ascontiguousarray((np.arctan2(sin, cos) * signs[part]).T)

    # Each pair costs a few NumPy calls per block, so blocks stay tall even when rows are wide.
    for top in range(0, len(rows), _DECODE_ROWS):
        block = np.arange(top, min(top + _DECODE_ROWS, len(rows)))
        turn = next(phases(block)) / math.tau % 1
        positions, misfit = _refine(turn * longest, phases(block), frequencies)
        # Noise can carry the slowest phase over the end of its cycle, so try the other side.
        if (edge := np.abs(turn - 0.5) > 0.45).any():
            across = turn[edge] - np.sign(turn[edge] - 0.5)
            other, other_misfit = _refine(across * longest, phases(block[edge]), frequencies)
            positions[edge] = np.where(
                other_misfit + 1e-12 < misfit[edge] / 4, other, positions[edge]
            )
        is_found = _agrees(positions, phases(block), frequencies) & rows[block].any(axis=1)
        result[block] = np.where(is_found, positions, np.nan)
    return arrays.like(encodings, result.reshape(array.shape[:-1]))
