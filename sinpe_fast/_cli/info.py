"""`sinpe-fast info`"""

import argparse

from .. import _dispatch, _threads
from .._backends import registry
from .._version import __version__

SUMMARY = "show the backends, the instruction set and the thread limit"


def configure(parser: argparse.ArgumentParser) -> None:
    """This command takes no arguments."""


def run(arguments: argparse.Namespace) -> None:
    lines = {"version": __version__}
    for name in registry.NAMES:
        outcome = registry.probe(name)
        usable = not isinstance(outcome, str)
        lines[name] = (
            f"usable, instruction set {registry.load(name).isa}" if usable else f"{outcome}"
        )
    count, source = _threads.limit()
    lines["threads"] = f"at most {count}, set by {source}"
    lines["dispatch"] = f"follows {_dispatch.rule()[1]}"
    for label, text in lines.items():
        print(f"{label:8} {text}")
