"""The Numba backend, whose kernels compile on first use."""

from ..numpy import scale as scale  # one pass over a small table does not repay a compile
from .kernels import add as add
from .kernels import at_points as at_points
from .kernels import direct as direct
from .kernels import harmonics as harmonics
from .kernels import is_compiled as is_compiled
from .kernels import phases_of_reals as phases_of_reals
from .kernels import phases_of_ticks as phases_of_ticks
from .kernels import recurrence as recurrence
from .kernels import rotate as rotate
