"""The ways in which models deal their pairs to coordinates.

Coordinates are numbered as in the model's own position ids.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from .._inputs.checks import brief
from .._spec.rope_settings import runs
from .._spec.wide import power
from .settings import ConfigValues


class Dealt(NamedTuple):
    axes: Sequence[int]
    widths: Sequence[int] = ()  # if given, the frequencies start again from 1 in each width
    factors: Sequence[float] = ()


def _misfit(values: ConfigValues, key: str, rule: str) -> ValueError:
    name, value = values.find(key)
    return ValueError(
        f"config's {name} is {brief(value)}, by its own word or by default, but it must {rule}; "
        f"correct {name} or the width of a head"
    )


def in_runs(values: ConfigValues, base: float, width: int) -> Dealt:
    section = values.counts("mrope_section")
    if sum(section) != width // 2:
        raise _misfit(values, "mrope_section", f"sum to the {width // 2} pairs")
    return Dealt([run % 3 for run in runs(section)])


def in_turns(values: ConfigValues, base: float, width: int) -> Dealt:
    """Deal pairs to time, row and column in turn. Time also gets any past the others' shares."""
    section = values.counts("mrope_section")
    if len(section) != 3:
        raise _misfit(values, "mrope_section", "list three counts")
    # Some families' own default does not fit their default head, and their code runs on it.
    if sum(section) != width // 2 and tuple(section) != values.default("mrope_section"):
        raise _misfit(values, "mrope_section", f"sum to the {width // 2} pairs")
    return Dealt([k % 3 if k // 3 < section[k % 3] else 0 for k in range(width // 2)])


def time_last(values: ConfigValues, base: float, width: int) -> Dealt:
    """Deal pairs to row and column in turn, and the slowest ones to time."""
    section = values.counts("mrope_section")
    if len(section) != 3 or section[0] != section[1] or sum(section) != width // 2:
        raise _misfit(values, "mrope_section", f"be [n, n, m] and sum to the {width // 2} pairs")
    return Dealt([1, 2] * section[0] + [0] * section[2])


def _share(width: int) -> int:
    """Return the number of pairs for each of two coordinates."""
    if width % 4:
        raise ValueError(
            f"config gives a rotary width of {width}, but two axes need a multiple of 4; "
            "check head_dim, hidden_size and the number of heads"
        )
    return width // 4


def alternating(values: ConfigValues, base: float, width: int) -> Dealt:
    return Dealt([0, 1] * _share(width))


def halves(values: ConfigValues, base: float, width: int) -> Dealt:
    return Dealt(runs([_share(width)] * 2), widths=[width // 2] * 2)


def halves_swapped(values: ConfigValues, base: float, width: int) -> Dealt:
    return Dealt(runs([_share(width)] * 2)[::-1], widths=[width // 2] * 2)


def halves_staggered(values: ConfigValues, base: float, width: int) -> Dealt:
    """Give the first coordinate frequencies 0, 2, 4..., and the second 1, 3, 5..."""
    factors = [1.0] * _share(width) + [power(base, -2 / width)] * _share(width)
    return halves(values, base, width)._replace(factors=factors)


def halves_woven(values: ConfigValues, base: float, width: int) -> Dealt:
    """Alternate the second coordinate with the first, and give both frequencies 0, 2, 4..."""
    return Dealt([1, 0] * _share(width), factors=[1.0, power(base, 2 / width)] * _share(width))


def _of_widths(widths: list[int], head: int) -> Dealt:
    if min(widths) < 2:
        raise ValueError(f"config's head_dim is {head}, too narrow for three axes; correct it")
    return Dealt(runs([width // 2 for width in widths]), widths)


def thirds(values: ConfigValues, base: float, width: int) -> Dealt:
    return _of_widths([width // 6 * 2] * 3, width)


def thirds_and_rest(values: ConfigValues, base: float, width: int) -> Dealt:
    third = width // 6 * 2
    return _of_widths([width - 2 * third, third, third], width)


def listed(values: ConfigValues, base: float, width: int) -> Dealt:
    widths = values.counts("axes_dims_rope")
    if sum(widths) != width or any(part % 2 or not part for part in widths):
        raise _misfit(values, "axes_dims_rope", f"list even widths that sum to {width}")
    return _of_widths(widths, width)


#: Takes a config's values, the base and the rotary width.
AxisRule = Callable[[ConfigValues, float, int], Dealt]

#: M-RoPE keeps the usual frequencies, so that equal coordinates give the RoPE of plain text.
BY_SECTION = in_runs, in_turns, time_last
#: In axial RoPE, each coordinate has the whole range of frequencies.
AXIAL = halves, halves_swapped, halves_staggered, halves_woven, thirds, thirds_and_rest, listed
#: No model defines a scaling for these.
UNSCALED = *AXIAL, time_last
