"""What a call does to x. An operation names its kernel, and the kernel reads its parameter."""

from collections.abc import Hashable
from typing import Any, TypeAlias

from ..._inputs import checks, dtypes
from ..._inputs.arrays import AnyArray
from ..planning.sweeps import OperationForm
from .tables import SinusoidTable, Table


class Add:
    """Multiply x by `scale`, and add each token's row of the table."""

    kernel = "add"

    def __init__(self, table: Table, scale: float) -> None:
        self.table, self.scale = table, scale
        self.form = OperationForm(self.kernel, table.dim, table.dim)


class Rotate:
    """Turn the pairs in each head of x by the angles in its token's row of the table."""

    kernel = "rotate"

    def __init__(self, table: SinusoidTable, pairing: int, head_dim: int, key: Hashable) -> None:
        """`key` is where its Rope keeps it, and where the runner finds its like in another Rope."""
        self.table, self.pairing, self.key = table, pairing, key
        self.form = OperationForm(self.kernel, table.dim, head_dim, on_heads=True)


Operation: TypeAlias = Add | Rotate


def check_x_scale(x_scale: Any, x: AnyArray) -> float:
    scale = checks.real("x_scale", x_scale)
    is_too_large = abs(scale) > dtypes.FLOAT32_MAX and getattr(x.dtype, "itemsize", 0) < 8
    if is_too_large and dtypes.name_of(x.dtype) != "float64":  # not every dtype tells its size
        raise ValueError(f"x_scale is {scale}, beyond float32's range; use a smaller one")
    return scale
