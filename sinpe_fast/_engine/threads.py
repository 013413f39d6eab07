"""How many threads a call may use."""

import functools
import math
import os
import sys
from pathlib import Path


def _in_worker() -> bool:
    # DataLoader workers are multiprocessing's; datasets uses its fork, multiprocess.
    for name in ("multiprocessing.process", "multiprocess.process"):
        parent_process = getattr(sys.modules.get(name), "parent_process", None)
        if parent_process is not None and parent_process() is not None:
            return True
    return False


def _count(text: str) -> int | None:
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
        if len(words) == 2 and (quota := _count(words[0])) and (period := _count(words[1])):
            quotas.append(math.ceil(quota / period))
    return min(quotas, default=None)


def cpu_count() -> int:
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def limit(requested: int | None = None) -> tuple[int, str]:
    """Return the most threads to use right now, and what set that number."""
    if requested is not None:
        count, source = requested, f"threads={requested}"
    elif text := os.environ.get("SINPE_NUM_THREADS", "").strip():
        count, source = _count(text) or 0, "SINPE_NUM_THREADS"
        if not count:
            raise ValueError(f"SINPE_NUM_THREADS is {text!r}; unset it or use a positive integer")
    elif _in_worker():
        return 1, "being in a worker process"
    elif outermost := _count(os.environ.get("OMP_NUM_THREADS", "").split(",")[0]):
        count, source = outermost, "OMP_NUM_THREADS"
    else:
        count, source = cgroup_quota() or sys.maxsize, "the cgroup's CPU quota"
    cpus = cpu_count()
    return (count, source) if count <= cpus else (cpus, "the CPUs available")
