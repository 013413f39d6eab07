"""All that defines a RoPE, as plain values."""

from typing import Any, Literal, NamedTuple, TypeAlias

from .._backends import contract
from .._inputs import checks
from .._inputs.positions import as_integers
from . import conventions
from .conventions import Convention, Sinusoid

Pairing: TypeAlias = Literal["half", "interleaved"]

PAIRINGS = {"half": contract.SIN_COS, "interleaved": contract.INTERLEAVED}
_CONVENTION = Convention(layout="cos_sin")
_FORMAT, _FORMAT_WITH_AXES = 1, 2


class RopeSettings(NamedTuple):
    """A RoPE. If it has `widths`, the frequencies of `base` start again from 1 in each."""

    head_dim: int
    rotary_dim: int
    pairing: str
    base: float | None = None
    frequencies: tuple[float, ...] | None = None  # in place of the base
    gain: float = 1.0
    factors: tuple[float, ...] | None = None  # multiply the base's frequencies
    axes: tuple[int, ...] | None = None  # the coordinate that each pair follows
    widths: tuple[int, ...] | None = None

    def sinusoid(self) -> Sinusoid:
        base = self.base or _CONVENTION.base
        convention = Convention(base, _CONVENTION.layout, frequencies=self.frequencies)
        if self.factors is None and self.widths is None:
            return conventions.sinusoid(convention, self.rotary_dim)
        return conventions.ladders(convention, self.widths or (self.rotary_dim,), self.factors)

    def state(self) -> dict[str, object]:
        """Return the stored form. Only a Rope with axes needs the second format."""
        fields = self._asdict()
        if self.axes is not None:
            return {"format": _FORMAT_WITH_AXES, **fields}
        del fields["axes"], fields["widths"]
        return {"format": _FORMAT, **fields}


def runs(counts: list[int]) -> list[int]:
    """Return the axes of pairs that follow each coordinate in turn, `counts[axis]` for each."""
    return [axis for axis, count in enumerate(counts) for _ in range(count)]


def _check_axes(axes: Any, pairs: int) -> tuple[int, ...]:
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


def check(
    *,
    head_dim: Any,
    rotary_dim: Any,
    pairing: Any,
    base: Any,
    frequencies: Any = None,
    gain: Any = 1.0,
    factors: Any = None,
    axes: Any = None,
    widths: Any = None,
) -> RopeSettings:
    head_dim = checks.size("head_dim", head_dim, least=2, is_dim=True)
    name, width = ("head_dim", head_dim) if rotary_dim is None else ("rotary_dim", rotary_dim)
    width = checks.width(name, width, least=2, is_dim=True)
    if width % 2 or width > head_dim:
        raise ValueError(
            f"{name} is {width}, but channels turn in pairs within the head; "
            f"pass an even rotary_dim of at most head_dim={head_dim}"
        )
    convention = _CONVENTION.override(base=base, frequencies=frequencies)
    return RopeSettings(
        head_dim=head_dim,
        rotary_dim=width,
        pairing=checks.choice("pairing", pairing, PAIRINGS),
        base=convention.base if frequencies is None else None,
        frequencies=convention.frequencies,
        gain=checks.positive("gain", gain),
        factors=None if factors is None else tuple(factors),
        axes=None if axes is None else _check_axes(axes, width // 2),
        widths=None if widths is None else tuple(widths),
    )


def axial(widths: Any, base: Any, pairing: Any, head_dim: Any) -> RopeSettings:
    """Return the settings that give each axis a full set of frequencies."""
    if checks.is_scalar(widths) or not (sizes := checks.sizes("widths", widths, least=2)):
        raise ValueError(f"widths must list a width for each axis; got {checks.brief(widths)}")
    if any(width % 2 for width in sizes):
        raise ValueError(
            f"widths is {checks.brief(sizes)}, but channels turn in pairs; use even ones"
        )
    total = checks.width("the sum of widths", sum(sizes))
    if head_dim is not None and checks.integer("head_dim", head_dim, is_dim=True) < total:
        raise ValueError(f"head_dim is {head_dim}, but widths sum to {total}; raise it, or omit it")
    return check(
        head_dim=total if head_dim is None else head_dim,
        rotary_dim=total,
        pairing=pairing,
        base=base,
        axes=runs([width // 2 for width in sizes]),
        widths=sizes,
    )


def from_state(state: dict[str, Any]) -> RopeSettings:
    fields = dict(state)
    if (found := fields.pop("format")) not in (_FORMAT, _FORMAT_WITH_AXES):
        raise ValueError(f"this Rope was saved in format {found}; upgrade sinpe_fast to load it")
    return check(**fields)
