"""Encode positions inside your own Numba functions. Importing this module imports Numba."""

from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import ArrayLike

from ._backends import contract, registry
from ._backends.contract import Array
from ._encodings.public import public, public_module
from ._inputs import checks
from ._inputs.positions import Limits
from ._spec import conventions, presets
from ._spec.conventions import Layout, OddRule

__all__ = ["Prepared", "encode", "prepare"]
public_module(__name__)


class Prepared(NamedTuple):
    """A convention at one width, as `prepare` returns it.

    Compiled code can read `dim`, the length of a row, and `reach`, the largest size of a
    position. The other fields are private.
    """

    dim: int
    reach: float
    width: int
    layout: int
    waves: Array

    def __reduce__(self) -> tuple[object, ...]:
        # Pickle `waves` as a list. An array's pickle names NumPy's private modules, and comes back
        # writable, which Numba takes for another type and compiles again.
        return _assemble, (*self[:-1], self.waves.tolist())

    def __repr__(self) -> str:
        return f"Prepared(dim={self.dim}, reach={self.reach}, ...)"


def _assemble(dim: int, reach: float, width: int, layout: int, waves: ArrayLike) -> Prepared:
    """Return a Prepared with a read-only copy of `waves`. Pickles name this function."""
    own = np.array(waves, np.float64, order="C")
    own.setflags(write=False)
    return Prepared(dim, reach, width, layout, own)


def _check_prepared(prepared: Any) -> None:
    if not isinstance(prepared, Prepared):
        raise TypeError(f"prepared must be what jit.prepare returned, got {checks.brief(prepared)}")
    dim, _, width, layout, waves = prepared
    if not (
        tuple(map(type, prepared)) == (int, float, int, int, np.ndarray)
        and 0 <= width <= dim
        and layout in conventions.LAYOUTS.values()
        and waves.dtype == np.float64
        and waves.shape == (2, (width + 1) // 2)
    ):
        raise ValueError("prepared has been altered; pass what jit.prepare returned")


def _check_row(out: Any, dim: int) -> None:
    if not isinstance(out, np.ndarray) or out.ndim != 1 or out.dtype not in ("f4", "f8"):
        is_array = isinstance(out, np.ndarray)
        got = f"{out.dtype} of shape {out.shape}" if is_array else checks.brief(out)
        raise TypeError(f"out must be a float32 or float64 array with one axis, got {got}")
    if not out.flags.writeable:
        raise ValueError("out is read-only; pass a writable row")
    if len(out) != dim:
        raise ValueError(f"out has the wrong length, {len(out)}; pass a row of {dim} elements")
    if dim > 1 and abs(out.strides[0]) < out.itemsize:
        raise ValueError("the elements of out overlap in memory; pass a row of its own")


@public
def prepare(
    dim: int,
    *,
    preset: str | None = None,
    base: float | None = None,
    layout: Layout | None = None,
    freq_shift: float | None = None,
    odd: OddRule | None = None,
    scale: float | None = None,
    frequencies: ArrayLike | None = None,
) -> Prepared:
    """Return what `encode` needs for one width and convention. Call this in Python.

    The result may be an argument of a compiled function or a global, and it pickles.

    Parameters
    ----------
    dim
        The width of an encoding.
    preset, base, layout, freq_shift, odd, scale, frequencies
        The convention: a model's by name, and changes to it. `sinpe_fast.table` explains each.

    Examples
    --------
    >>> prepare(384, preset="whisper").dim
    384
    """
    convention = presets.find(preset).override(base, layout, freq_shift, odd, scale, frequencies)
    dim = checks.width("dim", dim, is_dim=True)
    sinusoid = conventions.sinusoid(convention, dim)
    waves = sinusoid.waves[: contract.STEP_SIN]
    return _assemble(dim, sinusoid.limits.reach, sinusoid.width, sinusoid.layout, waves)


@public
def encode(position: float | np.number[Any], prepared: Prepared, out: Array) -> None:
    """Fill one row with the bits of `sinpe_fast.encode`, in compiled code or in Python.

    A position out of range fills the row with NaN and raises ValueError. A worker thread of
    `prange` cannot raise, so there any error is a row of NaN and a RuntimeWarning.

    Parameters
    ----------
    position
        One integer or real number, at most ``prepared.reach`` in size.
    prepared
        What `prepare` returned.
    out
        A float32 or float64 array of shape ``(prepared.dim,)``, with any stride.

    Examples
    --------
    >>> row = np.empty(2)
    >>> encode(0.5, prepare(2), row)
    >>> row.round(4)
    array([0.4794, 0.8776])
    """
    # Only Python runs this body, which compiles nothing. Compiled code runs `row` in its place.
    number: Any = position.item() if isinstance(position, np.integer | np.floating) else position
    if not isinstance(number, int | float) or isinstance(number, bool):
        raise TypeError(f"position must be one integer or real number, got {checks.brief(number)}")
    _check_prepared(prepared)
    dim, reach, width, layout, waves = prepared
    _check_row(out, dim)
    if not abs(number) <= reach:
        out[:] = np.nan
        Limits(reach).refuse("position", number)
    values = np.zeros((1, dim))
    if width:
        # The kernels take two more rows, which only the recurrence uses.
        full = np.zeros((4, waves.shape[1]))
        full[: contract.STEP_SIN] = waves
        positions = np.array([number], np.float64)
        registry.ready().direct(values[:, :width], positions, full, layout, contract.FLOAT64)
    with np.errstate(under="ignore"):
        out[:] = values[0]


if not numba.config.DISABLE_JIT:  # or else the user's functions run as Python, and so does ours
    from ._backends.numba import row

    row.install(encode, Prepared)
