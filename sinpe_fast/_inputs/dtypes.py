"""The four element types, and the type that each is computed in."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from .._backends import contract
from .._interop.extras import register_dtype
from .checks import brief

DType: TypeAlias = np.dtype[Any]

CODES = {
    "float32": contract.FLOAT32,
    "float64": contract.FLOAT64,
    "float16": contract.FLOAT16,
    "bfloat16": contract.BFLOAT16,
}
NAMES = tuple(CODES)
FLOAT32_MAX = 2.0**128 - 2.0**104


class Element(NamedTuple):
    """Stored pickles name this class and hold its fields; see `_compat`."""

    dtype: DType  # in native byte order
    code: int

    @property
    def name(self) -> str:
        return self.dtype.type.__name__

    @property
    def working(self) -> "Element":
        return FLOAT64 if self.code == contract.FLOAT64 else FLOAT32


FLOAT32 = Element(np.dtype(np.float32), contract.FLOAT32)
FLOAT64 = Element(np.dtype(np.float64), contract.FLOAT64)


def find(dtype: DType) -> Element | None:
    name = dtype.type.__name__  # `dtype.name` takes a microsecond
    if name not in CODES:
        return None
    return Element(dtype if dtype.isnative else dtype.newbyteorder("="), CODES[name])


def of_array(name: str, dtype: DType) -> Element:
    element = find(dtype)
    if element is None:
        raise TypeError(f"{name} has dtype {dtype}; convert it to one of {', '.join(NAMES)}")
    return element


def name_of(dtype: Any) -> str:
    """Return the name of any array library's dtype, such as "float32"."""
    return str(dtype).rpartition(".")[2]


def parse(dtype: Any) -> Element:
    """Return the element that a `dtype` argument names, in any array library's spelling."""
    if dtype is None:
        return FLOAT32
    is_foreign = type(dtype).__module__.startswith(("torch", "array_api"))
    named = name_of(dtype) if is_foreign else dtype
    if isinstance(named, str):
        register_dtype(named)
    try:
        element = find(np.dtype(named))
    except (TypeError, ValueError, SyntaxError):
        element = None
    if element is None:
        raise ValueError(f"unsupported dtype {brief(dtype)}; use one of {', '.join(NAMES)}")
    return element


def round_to(values: contract.Array, element: Element) -> contract.Array:
    """Return a new C-ordered array, rounded by the one rule: to float32, then to a half type."""
    with np.errstate(all="ignore"):
        if element.dtype != element.working.dtype:
            values = values.astype(element.working.dtype, copy=False)
        return values.astype(element.dtype, order="C")
