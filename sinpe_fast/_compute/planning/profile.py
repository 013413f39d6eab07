"""Load and save the costs that `sinpe-fast tune` measured on this machine."""

import itertools
import json
import os
import platform
import zlib
from pathlib import Path
from typing import Any

import platformdirs

from ..machine import files
from .costs import BUILT_IN, Cost, Costs

#: These go into the file's name, so "version" stays as it was, and an upgrade finds the profile.
_FORMAT = {"format": 1, "version": "0.1.0"}
_BUILT_IN_NAME = "the built-in rule"


def _folder() -> Path:
    if chosen := os.environ.get("SINPE_CACHE_DIR"):
        return Path(chosen)
    return platformdirs.user_cache_path("sinpe_fast", appauthor=False, opinion=False)


def _cpu_model() -> str:
    try:
        with Path("/proc/cpuinfo").open(errors="replace") as file:
            first_cpu = [line.partition(":") for line in itertools.takewhile(str.strip, file)]
        names = ("model name", "cpu family", "model", "CPU part")
        fields = [value.strip() for name, _, value in first_cpu if name.strip() in names]
    except OSError:
        fields = [platform.processor()]
    return " ".join([platform.machine(), *fields, f"x{os.cpu_count()}"])


def _key() -> dict[str, object]:
    """Return what must match for a profile's figures to hold."""
    isa = os.environ.get("SINPE_ISA") or None
    return _FORMAT | {"cpu": _cpu_model(), "isa": isa}


def path() -> Path:
    # Machines that share a home folder each keep a file of their own.
    return _folder() / f"profile-{zlib.crc32(repr(_key()).encode()):08x}.json"


def _cost(fields: dict[str, Any]) -> Cost:
    cost = Cost(**fields)
    if type(cost.thread_values) is not int or not all(0 <= x < 1e18 for x in cost):
        raise ValueError(cost)
    return cost


def load() -> tuple[Costs, str]:
    """Return the costs to dispatch by and their source. No fault in a profile is an error."""
    try:
        if not _folder().is_dir() or not (file := path()).is_file():
            return BUILT_IN, _BUILT_IN_NAME
    except (OSError, RuntimeError):  # the folder is unreadable, or there is no home
        return BUILT_IN, _BUILT_IN_NAME
    try:
        saved = json.loads(file.read_bytes())
        if any(saved[name] != value for name, value in _key().items()):
            return BUILT_IN, f"{_BUILT_IN_NAME} ({file} is stale)"
        costs = {
            backend: {kernel: _cost(saved["costs"][backend][kernel]) for kernel in kernels}
            for backend, kernels in BUILT_IN.items()
        }
    except (OSError, ValueError, TypeError, KeyError, RecursionError):
        return BUILT_IN, f"{_BUILT_IN_NAME} ({file} is unreadable)"
    return costs, f"the tuning profile {file}"


def save(costs: Costs) -> None:
    table = {
        backend: {kernel: cost._asdict() for kernel, cost in kernels.items()}
        for backend, kernels in costs.items()
    }
    with files.replacing(path()) as file:
        file.write(json.dumps(_key() | {"costs": table}, indent=1).encode())
