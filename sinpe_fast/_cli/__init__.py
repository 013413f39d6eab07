"""The `sinpe-fast` command. Each subcommand has a file of its own."""

from .command import main

__all__ = ["main"]
