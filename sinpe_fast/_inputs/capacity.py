"""Tell whether an array fits in memory. Linux may grant one that does not, and kill us later."""

import os
import sys
from pathlib import Path

_SURELY_FITS = 1 << 30


def _machine_bytes() -> int:
    """Return memory plus swap."""
    try:
        fields = dict(line.split()[:2] for line in Path("/proc/meminfo").read_text().splitlines())
        return 1024 * (int(fields["MemTotal:"]) + int(fields["SwapTotal:"]))
    except (OSError, KeyError, ValueError):
        if hasattr(os, "sysconf"):
            return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
        return sys.maxsize


def fits(nbytes: int) -> bool:
    return nbytes < _SURELY_FITS or nbytes <= _machine_bytes()
