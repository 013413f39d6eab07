"""Which coordinate each pair of a RoPE follows."""

from typing import Any

from .._inputs import checks
from .._inputs.positions import as_integers


def runs(counts: list[int]) -> list[int]:
    """Return the axes of pairs that follow each coordinate in turn, so many for each."""
    return [axis for axis, count in enumerate(counts) for _ in range(count)]


def check(axes: Any, pairs: int) -> tuple[int, ...]:
    if checks.is_scalar(axes) or len(axes) != pairs:
        raise ValueError(
            f"axes must name a coordinate for each of the {pairs} pairs; got {checks.brief(axes)}"
        )
    array = as_integers("axes", axes)
    if array.ndim != 1 or not 0 <= array.min() <= array.max() < checks.MOST_AXES:
        raise ValueError(
            f"axes must list integers from 0 to {checks.MOST_AXES - 1}; got {checks.brief(axes)}"
        )
    return tuple(array.tolist())
