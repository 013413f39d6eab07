"""Which coordinate each pair of a RoPE follows."""

from typing import Any

from .._inputs import checks
from .._inputs.positions import as_integers


def runs(counts: list[int]) -> list[int]:
    """Return the axes of pairs that follow each coordinate in turn, so many for each."""
    return [axis for axis, count in enumerate(counts) for _ in range(count)]


def check_axes(axes: Any, pairs: int) -> tuple[int, ...]:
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


def axial_settings(widths: Any, head_dim: Any) -> dict[str, Any]:
    """Return the settings that give each axis a ladder of its own."""
    if checks.is_scalar(widths) or not (sizes := checks.sizes("widths", widths, least=2)):
        raise ValueError(f"widths must list a width for each axis; got {checks.brief(widths)}")
    if any(width % 2 for width in sizes):
        raise ValueError(
            f"widths is {checks.brief(sizes)}, but channels turn in pairs; use even ones"
        )
    total = checks.width("the sum of widths", sum(sizes))
    if head_dim is not None and checks.integer("head_dim", head_dim) < total:
        raise ValueError(f"head_dim is {head_dim}, but widths sum to {total}; raise it, or omit it")
    return {
        "head_dim": total if head_dim is None else head_dim,
        "rotary_dim": total,
        "axes": runs([width // 2 for width in sizes]),
        "widths": sizes,
    }
