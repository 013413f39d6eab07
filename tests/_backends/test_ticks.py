"""The kernels divide ticks by guessing in doubles, and must still be exact."""

import bisect

import numpy as np
import pytest

from sinpe_fast._backends import registry
from sinpe_fast._backends.contract import DIGIT_BITS, MOST_TICKS

DAY = 86400


def calendar(months):
    return np.arange(0, 4801, months).astype("M8[M]").astype("M8[D]").astype(np.int64)


def awkward_ticks(length, days):
    """Ticks at and beside whole periods, with quotients of each size in blocks of their own."""
    rng = np.random.default_rng(0)
    counts = [int(n) for bits in (3, 20, 48, 49, 50, 53, 63) for n in draw(rng, bits)]
    ticks = [n * length + beside for n in (*days, *counts) for beside in (-1, 0, 1, length // 2)]
    ticks += [*draw(rng, 63).tolist(), -(2**63), 2**63 - 1]
    return [tick for tick in ticks if -(2**63) <= tick < 2**63]


def draw(rng, bits):
    return rng.integers(-(2**bits), 2**bits, 200)


def assert_exact(build, ticks, length, edges, places):
    digits = np.empty((2, len(ticks)), np.int64)
    kernels = registry.probe(build.partition("-")[0]).kernels
    kernels.phases_of_ticks(digits, np.array(ticks, np.int64), length, edges)
    phases = [(rest << 2 * DIGIT_BITS) // whole for rest, whole in places]
    assert digits.T.tolist() == [list(divmod(phase, 1 << DIGIT_BITS)) for phase in phases]


@pytest.mark.parametrize("length", [1, 3, 24, 16383, DAY * 10**9, 2**53 + 1, MOST_TICKS - 1])
def test_a_fixed_period(build, length):
    ticks = awkward_ticks(length, range(-3, 3))
    places = [(tick % length, length) for tick in ticks]
    assert_exact(build, ticks, length, np.empty(0, np.int64), places)


@pytest.mark.parametrize("day", [1, 24, DAY, DAY * 10**9])
@pytest.mark.parametrize("months", [1, 3, 12])
def test_every_edge_of_a_calendar(build, day, months):
    edges = calendar(months).tolist()

    def place(tick):
        tick %= edges[-1] * day
        index = bisect.bisect_right(edges, tick // day) - 1
        return tick - edges[index] * day, (edges[index + 1] - edges[index]) * day

    ticks = awkward_ticks(day, [*edges, *(edge - edges[-1] for edge in edges)])
    assert_exact(build, ticks, day, calendar(months), map(place, ticks))
