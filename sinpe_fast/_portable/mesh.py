"""Under JAX's explicit mesh, an array's type says how it is sharded, and operands must agree.

Each function leaves any other array as it is.
"""

import importlib
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._inputs.arrays import AnyArray
from .._interop import tensors


def _axes(array: AnyArray) -> tuple[Any, ...]:
    """Return the mesh's axis, or None, for each axis of an array; nothing if it is not sharded."""
    jax = None if tensors.is_tensor(array) else sys.modules.get("jax")
    if jax is None or not isinstance(array, jax.Array):
        return ()
    axes = tuple(jax.typeof(array).sharding.spec)
    return axes + (None,) * (array.ndim - len(axes)) if any(axes) else ()


def _sharding(sharded: AnyArray, axes: Sequence[Any]) -> Any:
    jax = sys.modules["jax"]
    holder = jax.typeof(sharded) if isinstance(sharded, jax.core.Tracer) else sharded
    return jax.NamedSharding(holder.sharding.mesh, jax.sharding.PartitionSpec(*axes))


def _resharded(array: AnyArray, sharding: Any) -> AnyArray:
    reshard = getattr(sys.modules["jax"].sharding, "reshard", None)
    return (reshard or importlib.import_module("jax.experimental.shard").reshard)(array, sharding)


def like(array: AnyArray, model: AnyArray, count: int) -> AnyArray:
    """Shard an array's first `count` axes as the model's, where it does not broadcast."""
    wanted = _axes(model)
    if not (wanted or _axes(array)) or isinstance(array, np.ndarray):  # JAX would round its reals
        return array
    axes = [axis if n != 1 else None for axis, n in zip(wanted[:count], array.shape, strict=False)]
    return _resharded(array, _sharding(model if wanted else array, axes))


def with_whole_rows(array: AnyArray) -> AnyArray:
    """Gather an array along its last axis."""
    if not (axes := _axes(array)) or axes[-1] is None:
        return array
    return _resharded(array, _sharding(array, axes[:-1]))


def look_up(rows: AnyArray, index: AnyArray) -> AnyArray | None:
    """Return a row for each element of a sharded index, or None if it is not sharded."""
    axes = _axes(index)
    return rows.at[index].get(out_sharding=_sharding(index, axes)) if axes else None
