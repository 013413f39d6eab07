"""The runner. It is compiled once, and calls the kernels of whichever build Python chose."""

cimport numpy as cnp
from cpython.object cimport PyObject
from cpython.pycapsule cimport PyCapsule_GetPointer, PyCapsule_IsValid
from libc.math cimport INFINITY, fabs

from sinpe_fast._backends.runner import repeats

cnp.import_array()

include "interface.pxi"
include "views.pxi"
include "tensors.pxi"
include "calls.pxi"
include "scratch.pxi"
include "tokens.pxi"
include "results.pxi"
include "threads.pxi"
include "repeat.pxi"
include "sweep_repeat.pxi"
include "fill_repeat.pxi"
include "fourier_repeat.pxi"
include "alibi_repeat.pxi"
include "entry.pxi"
