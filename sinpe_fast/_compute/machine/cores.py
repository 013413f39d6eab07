"""The cores that the process was given."""

import contextlib
import ctypes
import functools
import math
import os
import re
from pathlib import Path

from ..._caches import cached

_BINDING = "OMP_PROC_BIND", "OMP_PLACES", "GOMP_CPU_AFFINITY", "KMP_AFFINITY"


def positive_integer(text: str) -> int | None:
    try:
        return int(text) if int(text) > 0 else None
    except ValueError:
        return None


def _words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except (OSError, ValueError):
        return []


@functools.cache
def cgroup_quota(
    root: Path = Path("/sys/fs/cgroup"), membership: Path = Path("/proc/self/cgroup")
) -> int | None:
    """Return the tightest CPU quota on this process's cgroup or a parent, rounded up."""
    groups = {Path(line.split(":", 2)[-1].lstrip("/")) for line in _words(membership)} | {Path()}
    quotas = []
    for group in groups.union(*(member.parents for member in groups)):
        legacy = root / "cpu" / group
        words = _words(root / group / "cpu.max") or (
            _words(legacy / "cpu.cfs_quota_us") + _words(legacy / "cpu.cfs_period_us")
        )
        if (
            len(words) == 2
            and (quota := positive_integer(words[0]))
            and (period := positive_integer(words[1]))
        ):
            quotas.append(math.ceil(quota / period))
    return min(quotas, default=None)


def _openmp_places(library: str) -> list[frozenset[int]]:
    runtime = ctypes.CDLL(library, os.RTLD_NOLOAD)
    places = []
    for place in range(runtime.omp_get_num_places()):
        cores = (ctypes.c_int * runtime.omp_get_place_num_procs(place))()
        runtime.omp_get_place_proc_ids(place, cores)
        places.append(frozenset(cores))
    return places


@cached
def _before_binding(mine: frozenset[int]) -> frozenset[int]:
    """Return the process's cores, even if OpenMP has pinned this thread to a few, `mine`."""
    if any(os.environ.get(name) for name in _BINDING):
        for word in set(_words(Path("/proc/self/maps"))):
            if re.search(r"/lib[gi]?omp[^/]*\.so", word):
                with contextlib.suppress(OSError, AttributeError):
                    if mine in (places := _openmp_places(word)):
                        return mine.union(*places)
    return mine


def _given() -> frozenset[int]:
    return _before_binding(frozenset(os.sched_getaffinity(0)))


def count() -> int:
    return len(_given()) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def unpin_this_thread() -> None:
    """Let this thread use all the process's cores. It inherited its starter's pinning."""
    if hasattr(os, "sched_setaffinity"):
        with contextlib.suppress(OSError):
            os.sched_setaffinity(0, _given())
