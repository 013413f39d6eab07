"""T5's relative positions: each near distance has a bucket, and far ones share theirs."""

import bisect
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from .._caches import cached
from .._inputs import arrays, checks
from .._inputs.arrays import AnyArray
from .._inputs.positions import as_integers
from .public import public

_MOST_BUCKETS = 1024  # `_boundaries` raises integers to powers that grow with this


class Buckets(NamedTuple):
    """A distance's bucket is the number of `boundaries` that it reaches."""

    boundaries: tuple[int, ...]
    #: The first bucket of the keys after the query. With 0, they all count as distance 0.
    ahead: int


@cached
def _boundaries(count: int, max_distance: int) -> tuple[int, ...]:
    """Return the least distance in each of `count` buckets but the first.

    T5 puts d in bucket near + floor(far * log(d / near) / log(max_distance / near)). That is at
    least near + j if d^far >= max_distance^j * near^(far - j), which integers decide exactly.
    """
    near, far = count // 2, count - count // 2
    powers = (max_distance**j * near ** (far - j) for j in range(1, far))
    distances = range(max_distance)
    shared = (bisect.bisect_left(distances, power, key=lambda d: d**far) for power in powers)
    return *range(1, near + 1), *shared


def check_buckets(buckets: Any, max_distance: Any, bidirectional: Any) -> Buckets:
    sides = 2 if checks.flag("bidirectional", bidirectional) else 1
    buckets = checks.width("buckets", buckets, least=2 * sides, most=_MOST_BUCKETS)
    max_distance, count = checks.width("max_distance", max_distance, most=2**53), buckets // sides
    if max_distance <= count // 2:
        raise ValueError(
            f"max_distance is {max_distance}, but with buckets={buckets} each distance below "
            f"{count // 2} has a bucket to itself; pass more than {count // 2}, or fewer buckets"
        )
    return Buckets(_boundaries(count, max_distance), count if bidirectional else 0)


@public
def relative_buckets(
    offsets: ArrayLike, *, buckets: int = 32, max_distance: int = 128, bidirectional: bool = True
) -> AnyArray:
    """Return T5's bucket for each offset, as int64.

    Parameters
    ----------
    offsets
        Integers in any shape: a key's position minus the query's.
    buckets
        How many there are. In each direction, half of them hold one distance each.
    max_distance
        The other half widen logarithmically up to here, and the last also holds all beyond.
    bidirectional
        Give half of the buckets to the keys after the query, as an encoder does. Otherwise those
        keys all get bucket 0.

    Examples
    --------
    >>> relative_buckets([-1000, -16, 0, 16, 1000])
    array([15, 10,  0, 26, 31])
    """
    rule = check_buckets(buckets, max_distance, bidirectional)
    array = as_integers("offsets", offsets)
    distances = np.abs(array) if rule.ahead else -array
    found = np.searchsorted(rule.boundaries, distances, side="right") + rule.ahead * (array > 0)
    return arrays.like(offsets, np.asarray(found, np.int64, order="C"))
