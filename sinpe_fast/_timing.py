"""Time several calls side by side."""

import time
from collections.abc import Callable, Mapping
from typing import TypeVar

Name = TypeVar("Name")
_ROUNDS = 7


def race(calls: Mapping[Name, Callable[[], object]], seconds_each: float) -> dict[Name, float]:
    """Return each call's best time in seconds. They take turns, so that noise hits all alike."""
    for call in calls.values():
        call()  # compiles, and starts the pool
    best = dict.fromkeys(calls, float("inf"))
    for _ in range(_ROUNDS):
        for name, call in calls.items():
            began, count = time.perf_counter(), 0
            while (spent := time.perf_counter() - began) < seconds_each / _ROUNDS or not count:
                call()
                count += 1
            best[name] = min(best[name], spent / count)
    return best
