"""All that defines a RoPE, as plain values."""
from typing import NamedTuple

class RopeSettings(NamedTuple):
    head_dim: int
    rotary_dim: int
    pairing: str
    base: float | None = None
    frequencies: tuple[float, ...] | None = None
    gain: float = 1.0
    factors: tuple[float, ...] | None = None
    axes: tuple[int, ...] | None = None
    widths: tuple[int, ...] | None = None
