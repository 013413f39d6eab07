"""`sinpe-fast info`"""

import argparse

from .. import explain
from .._backends import registry
from .._compute.machine import threads
from .._version import __version__

SUMMARY = "show the backends, the instruction set and the thread limit"


def configure(parser: argparse.ArgumentParser) -> None:
    """This command takes no arguments."""


def run(arguments: argparse.Namespace) -> None:
    lines = {"version": __version__}
    for name in registry.NAMES:
        outcome = registry.probe(name)
        lines[name] = (
            outcome if isinstance(outcome, str) else f"usable, instruction set {outcome.isa}"
        )
    count, source = threads.limit()
    lines["threads"] = f"at most {count}, set by {source}"
    for label, text in lines.items():
        print(f"{label:8} {text}")
    print(f"dispatch for a 512 x 512 table, {explain(512, 512).reason}")
