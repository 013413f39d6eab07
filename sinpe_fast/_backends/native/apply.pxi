# The `add` and `rotate` kernels, which set up a sweep, and `scale`.

from libc.stdlib cimport free, malloc


cdef Operation read_operation(record) except *:
    kernel = record.kernel
    if kernel == "add":
        return Operation(ADD, record.scale)
    if kernel != "rotate":
        raise ValueError(f"unknown kernel {kernel!r}; use 'add' or 'rotate'")
    cdef int pairing = record.pairing
    if pairing == INTERLEAVED:
        return Operation(ROTATE_NEIGHBOURS, 1.0)
    if pairing == SIN_COS:
        return Operation(ROTATE_HALVES, 1.0)
    raise ValueError(f"unknown pairing {pairing}; use INTERLEAVED or SIN_COS")


cdef inline Sweep new_sweep(
    Operation operation, int element, PyArrayObject* out, char* x,
    PyArrayObject* table, PyArrayObject* rows, Axis* axes,
) noexcept:
    """Return a sweep that still needs its axes, and then `settle`."""
    cdef Py_ssize_t channels = PyArray_DIM(out, PyArray_NDIM(out) - 1)
    return Sweep(
        operation=operation, element=element, stream=False, in_registers=False,
        is_staged=False, looks_ahead=False, out=PyArray_BYTES(out), x=x, table=PyArray_BYTES(table),
        rows=PyArray_BYTES(rows), width=PyArray_DIM(table, 1), channels=channels,
        row_bytes=channels * item_bytes(element), values=channels, axes=axes, count=0, height=0,
        scratch=NULL,
    )


cdef inline void add_axis(
    Sweep* job, PyArrayObject* out, Py_ssize_t x_step, PyArrayObject* rows, int axis
) noexcept:
    if PyArray_DIM(out, axis) > 1:
        job.values *= PyArray_DIM(out, axis)
        job.axes[job.count] = Axis(
            PyArray_DIM(out, axis), 0, PyArray_STRIDE(out, axis), x_step,
            PyArray_STRIDE(rows, axis) if PyArray_DIM(rows, axis) > 1 else 0,
        )
        job.count += 1


cdef void settle(Sweep* job, bint stream) noexcept:
    """Choose how the sweep stages and writes its blocks."""
    if not job.count:
        job.axes[0] = Axis(1, 0, 0, 0, 0)
        job.count = 1
    cdef bint half = is_half(job.element), in_place = job.out == job.x
    # Streaming pays where whole blocks are written, and not read first.
    cdef Axis* written = &job.axes[job.count - 1 - is_transposed(job)]
    job.stream = (
        stream and not half and not in_place and job.width == job.channels
        and written.out_step == job.row_bytes and written.length * job.width >= BLOCK_VALUES
    )
    job.in_registers = (
        job.element == BFLOAT16 and job.operation.formula == ROTATE_HALVES and not in_place
        and can_rotate_bfloat16(job.width // 2)
    )
    job.is_staged = (half and not job.in_registers) or in_place or job.stream
    if is_transposed(job):
        job.looks_ahead = half or job.values > CACHED_VALUES
        job.height = max(TRANSPOSED_BYTES * (1 if job.looks_ahead else 2) // job.row_bytes, 1)
    else:
        job.height = max(BLOCK_VALUES // job.width, 1 if job.is_staged else 32)


cdef bint run_sweep(Sweep* job) noexcept nogil:
    """Return whether there was the memory to run."""
    cdef char* scratch = NULL
    if job.is_staged:
        scratch = <char*>malloc(2 * job.height * job.width * sizeof(double) + 63)
        if scratch == NULL:
            return False
        job.scratch = cache_aligned(scratch)
    sweep(job)
    free(scratch)
    return True


cdef apply(
    PyArrayObject* out, PyArrayObject* x, PyArrayObject* table, PyArrayObject* rows, record,
    int element, bint stream,
):
    cdef Operation operation = read_operation(record)
    cdef Axis axes[MOST_AXES]
    cdef Sweep job = new_sweep(operation, element, out, PyArray_BYTES(x), table, rows, axes)
    cdef int a
    for a in range(PyArray_NDIM(x) - 1):
        add_axis(&job, out, PyArray_STRIDE(x, a), rows, a)
    settle(&job, stream)
    if job.values < BRIEF_VALUES:
        ran = run_sweep(&job)
    else:
        with nogil:
            ran = run_sweep(&job)
    if not ran:
        raise MemoryError


def add(out, x, table, rows, operation, int element, bint stream=False, /):
    apply(fields(out), fields(x), fields(table), fields(rows), operation, element, stream)


def rotate(out, x, table, rows, operation, int element, bint stream=False, /):
    apply(fields(out), fields(x), fields(table), fields(rows), operation, element, stream)


cdef void scale_values(
    reals out, doubles table, double gain, bint divide, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t k
    if divide:
        for k in range(n):
            out[k] = table[k] / gain
    else:
        for k in range(n):
            out[k] = table[k] * gain


def scale(out, table, double gain, bint divide, /):
    cdef char* target = PyArray_BYTES(fields(out))
    cdef double* source = <double*>PyArray_BYTES(fields(table))
    cdef Py_ssize_t n = PyArray_DIM(fields(out), 0) * PyArray_DIM(fields(out), 1)
    if out.itemsize == 8:
        scale_values[doubles](<double*>target, source, gain, divide, n)
    else:
        scale_values[floats](<float*>target, source, gain, divide, n)
