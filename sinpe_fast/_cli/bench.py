"""`sinpe-fast bench`"""

import argparse
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from .. import backends, table
from .._backends.contract import Array
from .._compute.planning import costs
from . import timing
from .naive import naive_table

SUMMARY = "time every backend and method beside naive NumPy"
_SIZES = ((1, 512), (512, 512), (8192, 1024))
_NAIVE = "naive NumPy"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--size", type=int, nargs=2, metavar=("LENGTH", "DIM"), help="time this table alone"
    )


def _report(length: int, dim: int) -> None:
    ours: Any = functools.partial(table, length, dim)
    calls: dict[str, Callable[[], Array]] = {"auto": functools.partial(ours, backend="auto")}
    for backend in backends():
        for method in costs.METHODS:
            calls[f"{backend} {method}"] = functools.partial(ours, backend=backend, method=method)
    calls[_NAIVE] = functools.partial(naive_table, length, dim)
    seconds = timing.race(calls, 0.2)
    reference = naive_table(length, dim, dtype=np.float64)
    print(f"{f'{length} x {dim} float32':24}{'time (us)':>12}{'speed-up':>11}{'largest error':>15}")
    for name, call in calls.items():
        error = np.abs(call() - reference).max(initial=0.0)
        speed_up = seconds[_NAIVE] / seconds[name]
        print(f"  {name:22}{seconds[name] * 1e6:12.1f}{speed_up:10.1f}x{error:15.1e}")
    print()


def run(arguments: argparse.Namespace) -> None:
    for length, dim in [arguments.size] if arguments.size else _SIZES:
        _report(length, dim)
    print("Errors are against NumPy in float64. Rounding to float32 alone costs up to 3.0e-08.")
