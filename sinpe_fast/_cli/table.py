"""`sinpe-fast table`"""

import argparse
import time

from .. import explain, save_table
from .._inputs import dtypes
from .._inputs.execution import BACKEND_CHOICES
from . import convention, report

SUMMARY = "write a table of any size to a .npy file"


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("length", type=int, metavar="LENGTH")
    parser.add_argument("dim", type=int, metavar="DIM")
    parser.add_argument("-o", "--output", required=True, metavar="FILE.npy")
    parser.add_argument("--start", type=int, default=0, help="the first position")
    parser.add_argument("--dtype", default=dtypes.NAMES[0], help="float32, float64 or float16")
    parser.add_argument("--backend", choices=BACKEND_CHOICES)
    parser.add_argument("--threads", type=int, help="an upper limit")
    convention.add_flags(parser)


def run(arguments: argparse.Namespace) -> None:
    length, dim = arguments.length, arguments.dim
    options = {name: getattr(arguments, name) for name in ("start", "dtype", "backend", "threads")}
    options |= convention.keywords(arguments)
    plan = explain(length, dim, **options)  # first, since it may refuse a setting
    began = time.perf_counter()
    save_table(arguments.output, length, dim, progress=True, **options)
    seconds = time.perf_counter() - began
    report.success(
        f"wrote {arguments.output}: {length} x {dim} {arguments.dtype} in {seconds:.3f} s "
        f"on the {plan.backend} backend ({plan.isa}, {plan.method})"
    )
