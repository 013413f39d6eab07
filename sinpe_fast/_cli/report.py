"""What a command prints once its file is in place."""

import os
import sys


def drop_output() -> None:
    """Send standard output nowhere, so that Python's own flush at exit cannot fail."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def success(message: str) -> None:
    """Print the message, and ignore a failure: an error would suggest that no file was written."""
    try:
        print(message, flush=True)
    except (OSError, UnicodeError):
        drop_output()
