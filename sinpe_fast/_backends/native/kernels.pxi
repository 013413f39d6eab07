from cpython.pycapsule cimport PyCapsule_New

include "interface.pxi"
include "common.pxi"
include "elements.pxi"
include "direct.pxi"
include "recurrence.pxi"
include "shortcut.pxi"
include "columns.pxi"
include "encode.pxi"
include "points.pxi"
include "ladder.pxi"
include "periodic.pxi"
include "instants.pxi"
include "operations.pxi"
include "sweep.pxi"
include "team.pxi"
include "apply.pxi"
include "alibi.pxi"
include "angles.pxi"
include "fourier.pxi"

cdef Kernels KERNELS = Kernels(
    run_sweeps, encode_rows, encode_points, fill_fourier, fill_alibi, load_half, store_half,
    HAS_HALF_ROWS,
)
for_runner = PyCapsule_New(&KERNELS, KERNELS_CAPSULE, NULL)
