# The `add` and `rotate` kernels, which set up a sweep.


cdef inline Sweep new_sweep(
    Operation operation, int element, PyArrayObject* out, char* x,
    PyArrayObject* table, PyArrayObject* rows, Axis* axes,
) except *:
    """Return a new sweep. The caller must call `add_axis` for each axis, and then `settle`."""
    cdef Sweep sweep
    memset(&sweep, 0, sizeof(Sweep))
    sweep.operation, sweep.element, sweep.axes = operation, element, axes
    sweep.out, sweep.x = PyArray_BYTES(out), x
    sweep.table, sweep.rows = PyArray_BYTES(table), PyArray_BYTES(rows)
    sweep.width = PyArray_DIM(table, 1)
    sweep.channels = sweep.values = PyArray_DIM(out, PyArray_NDIM(out) - 1)
    sweep.item_bytes = bytes_of(element)
    sweep.row_bytes = sweep.channels * sweep.item_bytes
    return sweep


cdef inline void add_axis(
    Sweep* sweep, PyArrayObject* out, Py_ssize_t x_step, PyArrayObject* rows, int axis
) noexcept:
    if PyArray_DIM(out, axis) > 1:
        sweep.values *= PyArray_DIM(out, axis)
        sweep.axes[sweep.count] = Axis(
            PyArray_DIM(out, axis), 0, PyArray_STRIDE(out, axis), x_step,
            PyArray_STRIDE(rows, axis) if PyArray_DIM(rows, axis) > 1 else 0,
        )
        sweep.count += 1


cdef void settle(Sweep* sweep, bint stream) noexcept:
    """Choose how the sweep stages and writes its blocks."""
    if not sweep.count:
        sweep.axes[0] = Axis(1, 0, 0, 0, 0)
        sweep.count = 1
    cdef bint half = is_half(sweep.element), in_place = sweep.out == sweep.x
    # Streaming pays where whole blocks are written, and not read first.
    cdef Axis* written = &sweep.axes[sweep.count - 1 - is_transposed(sweep)]
    sweep.stream = (
        stream and not half and not in_place and sweep.width == sweep.channels
        and written.out_step == sweep.row_bytes and written.length * sweep.width >= BLOCK_VALUES
    )
    sweep.in_registers = not in_place and fits_registers(sweep)
    sweep.is_staged = (half and not sweep.in_registers) or in_place or sweep.stream
    if is_transposed(sweep):
        sweep.looks_ahead = half or sweep.values > CACHED_VALUES
        sweep.height = max(TRANSPOSED_BYTES * (1 if sweep.looks_ahead else 2) // sweep.row_bytes, 1)
    else:
        sweep.height = max(BLOCK_VALUES // sweep.width, 1 if sweep.is_staged else 32)


cdef bint run_sweep(Sweep* sweep) noexcept nogil:
    """Return whether there was the memory to run."""
    cdef char* scratch = NULL
    if sweep.is_staged:
        scratch = <char*>malloc(2 * sweep.height * sweep.width * sizeof(double) + 63)
        if scratch == NULL:
            return False
        sweep.scratch = cache_aligned(scratch)
    visit_stretches(sweep)
    free(scratch)
    return True


def apply(out, x, table, rows, operation, int element, bint stream=False, /):
    cdef Axis axes[MOST_AXES]
    cdef PyArrayObject* source = fields(x)
    cdef Sweep sweep = new_sweep(
        read_operation(operation), element, fields(out), PyArray_BYTES(source), fields(table),
        fields(rows), axes,
    )
    cdef int a
    for a in range(PyArray_NDIM(source) - 1):
        add_axis(&sweep, fields(out), PyArray_STRIDE(source, a), fields(rows), a)
    settle(&sweep, stream)
    if sweep.values < BRIEF_VALUES:
        ran = run_sweep(&sweep)
    else:
        with nogil:
            ran = run_sweep(&sweep)
    if not ran:
        raise MemoryError


add = rotate = apply  # `apply` reads the kernel's name from `operation`
