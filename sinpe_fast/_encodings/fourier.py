"""Fourier features of coordinates, in any model's order of channels."""

import functools
from typing import Any

from numpy.typing import ArrayLike

from .._compute.machine import memory
from .._compute.running import lazy
from .._compute.running.entry import Outcome, entry
from .._compute.running.fourier import Angles, FourierRecipe
from .._inputs import arrays, dtypes
from .._inputs.arrays import AnyArray
from .._inputs.execution import Execution
from .._inputs.positions import as_reals
from .._interop import tensors
from .._spec.arrangement import Inputs, Waves, arrange
from .public import public


@public
def fourier(
    points: ArrayLike,
    frequencies: ArrayLike,
    *,
    phases: ArrayLike | None = None,
    waves: Waves = "sin cos",
    channels: str = "band wave axis",
    inputs: Inputs | None = None,
    dtype: Any = None,
    out: Any = None,
    backend: str | None = None,
    threads: int | None = None,
) -> AnyArray:
    """Return a channel ``wave(points[..., axis] * frequencies[band] + phases[band])`` for each.

    A NaN, an infinity or an angle of 2^53 or more gives NaN in its own channels.

    Parameters
    ----------
    points
        Integers or reals of shape (..., axes). The result has the shape (..., channels).
    frequencies, phases
        Radians, taken as exact. Their shape is (bands,), or (axes, bands) for each axis its own.
    waves
        "sin cos", "cos sin", "sin" or "cos".
    channels
        The words band, wave and axis, from the one that changes slowest to the fastest.
    inputs
        "first" or "last" also copies the points into the result, there.
    dtype
        float32 (the default), float64, float16 or bfloat16.
    out
        An array of the result's shape and dtype to fill and return.
    backend, threads
        The backend to use, and the most threads to use. Neither changes a bit of the result.

    Examples
    --------
    >>> fourier([[0.5]], [1, 2], inputs="first", dtype="float64").round(4)
    array([[0.5   , 0.4794, 0.8776, 0.8415, 0.5403]])
    """
    words = waves, channels, inputs
    return _fourier.run(points, frequencies, phases, words, dtype, out, backend, threads)


@entry
def _fourier(
    points: Any,
    frequencies: Any,
    phases: Any,
    words: tuple[Any, Any, Any],
    dtype: Any,
    out: Any,
    backend: Any,
    threads: Any,
) -> Outcome:
    element, execution = dtypes.parse(dtype), Execution.parse(backend, threads).on(points, out)
    frequencies = as_reals("frequencies", frequencies)
    phases = None if phases is None else as_reals("phases", phases)
    if arrays.is_dask(points):
        arrange(words, arrays.check_chunks("points", points), frequencies, phases)
        keywords = dict(zip(("waves", "channels", "inputs"), words, strict=True))
        keywords |= {"phases": phases, "dtype": dtype, "backend": backend, "threads": threads}
        call = functools.partial(fourier, frequencies=frequencies, **keywords)
        return Outcome(lazy.map_rows(call, "points", points, out, inner=1))
    array = as_reals("points", points)
    arrangement = arrange(words, array, frequencies, phases)
    shape = *array.shape[:-1], arrangement.width
    result = memory.encodings_result(out, shape, element, tensors.is_tensor(points))
    recipe = FourierRecipe(result, arrangement, execution)
    array = array if out is None else memory.apart_from(array, result)
    recipe.fill(result, Angles(array, frequencies, phases))
    return recipe.outcome(arrays.like(points, result, out))
