"""What columns of lists share in every engine. A feature is computed on their flat elements."""

import contextlib
import re
from collections.abc import Iterator

import numpy as np

from .._backends.contract import Array
from .core import Feature

_NAMES_A_PLACE = re.compile(r"\brow\b|\[\d+\]")


def offsets_of(lengths: Array) -> Array:
    """Return where each list starts among the elements, and where the last one ends."""
    offsets = np.zeros(len(lengths) + 1, np.int64)
    np.cumsum(lengths, out=offsets[1:])
    return offsets


def refuse_deeper(feature: Feature) -> TypeError:
    return TypeError(
        f"{feature._label} holds lists that are nested in lists; flatten it to lists of numbers "
        "or times"
    )


@contextlib.contextmanager
def counting_elements() -> Iterator[None]:
    """Say that the place in an error is that of an element, and not of its list."""
    try:
        yield
    except (TypeError, ValueError) as error:
        if _NAMES_A_PLACE.search(str(error)):
            error.args = (f"{error}. In a column of lists, each element counts as a row",)
        raise
