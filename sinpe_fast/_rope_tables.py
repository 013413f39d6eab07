"""The tables that RoPE's kernel reads: each position's cosines, then its sines."""

import functools

import numpy as np

from . import _conventions, _dtypes, _frequencies
from ._apply import MakeTable
from ._backends import contract
from ._backends.contract import Array
from ._conventions import Sinusoid
from ._dispatch import Request
from ._dtypes import Element
from ._fill import make_table


@functools.lru_cache(maxsize=64)
def scaled_sinusoid(base: float, factors: tuple[float, ...]) -> Sinusoid:
    width = 2 * len(factors)
    scaled = _frequencies.times(_frequencies.ladder(base, width), factors)
    return _conventions.from_frequencies(scaled, width, width, contract.COS_SIN)


def maker(sinusoid: Sinusoid, gain: float, backward: bool, divide: bool) -> MakeTable:
    """The inverse turns backward and divides by the gain; the gradient only turns backward."""
    if gain == 1 and not backward:
        return functools.partial(make_table, sinusoid)

    def make(positions: range | Array, element: Element, request: Request) -> Array:
        if gain == 1:
            table = make_table(sinusoid, positions, element, request)
        else:  # the gain goes in before the one rounding
            exact = make_table(sinusoid, positions, _dtypes.FLOAT64, request)
            with np.errstate(all="ignore"):
                (np.divide if divide else np.multiply)(exact, gain, out=exact)
                table = _dtypes.round_to(exact, element)
        if backward:
            table[..., sinusoid.width // 2 :] *= -1
        return table

    return make
