"""The kernels, which setup.py compiles here with the baseline flags."""

include "kernels.pxi"

cdef extern from "machine.h":
    int sinpe_cpu_level()


def cpu_level():
    """Return the index of the widest build that this CPU can run."""
    return sinpe_cpu_level()
