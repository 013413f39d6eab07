"""What an encoding is, in plain Python values that every tracer can read."""

from typing import NamedTuple

from .._backends import contract
from .conventions import Sinusoid


class GraphConstants(NamedTuple):
    spec: str  # names the encoding, in JSON
    dim: int  # the channels of x
    width: int  # the channels that hold a sine or a cosine, or that turn
    layout: int  # of a sinusoid's channels, or of a Rope's pairs
    reach: float  # the largest position
    #: Turns per position for each pair, as the sum of two doubles.
    high: tuple[float, ...]
    low: tuple[float, ...]
    # Only a Rope has these.
    gain: float = 1.0
    axes: tuple[int, ...] = ()

    def radians(self) -> list[float]:
        """Return the radians per position for each pair."""
        return [turns * contract.TWO_PI for turns in self.high]


def constants_of(spec: str, sinusoid: Sinusoid) -> GraphConstants:
    high, low = (tuple(sinusoid.waves[row].tolist()) for row in (contract.HIGH, contract.LOW))
    reach = float(sinusoid.limits.reach)
    return GraphConstants(spec, sinusoid.dim, sinusoid.width, sinusoid.layout, reach, high, low)
