"""The convention flags that several commands share."""

import argparse
from typing import Any

from .._spec import conventions


def add_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("convention")
    group.add_argument("--preset", help="a model's convention; the flags below override it")
    group.add_argument("--base", type=float, help="default 10000")
    group.add_argument("--layout", choices=conventions.LAYOUTS)
    group.add_argument("--freq-shift", type=float, help="default 0")
    group.add_argument("--odd", choices=conventions.ODD_RULES, help="what an odd width means")
    group.add_argument("--scale", type=float, help="multiplies the angle")
    group.add_argument(
        "--frequencies", type=float, nargs="+", metavar="W", help="radians per position, by pair"
    )


def keywords(arguments: argparse.Namespace) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in ("preset", *conventions.Convention._fields)}
