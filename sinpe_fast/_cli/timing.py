"""Time several calls side by side, and tell whether the machine is idle."""

import time
import zlib
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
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


def share_of_cores(count: int, seconds: float) -> float:
    """Keep `count` threads busy for a while, and return the share of that time that they ran."""
    data, end = bytes(4 << 20), time.perf_counter() + seconds

    def spin(_: int) -> None:
        while time.perf_counter() < end:
            zlib.crc32(data)  # releases the GIL

    began, used = time.perf_counter(), time.process_time()
    with ThreadPoolExecutor(count) as spinners:
        list(spinners.map(spin, range(count)))
    return (time.process_time() - used) / (count * (time.perf_counter() - began))
