# The `add` and `rotate` kernels, which apply rows of a table to the rows of x, and `scale`.

from libc.stdlib cimport free, malloc
from libc.string cimport memcpy

cdef Py_ssize_t PAD = contract.PAD
# GCC 12 fuses a subtraction beside an addition into one FMADDSUB, despite -ffp-contract=off.
# A sign that it cannot see at compile time turns both into additions.
cdef float MINUS_ONE = float("-1")

cdef enum:
    MOST_AXES = 64  # NumPy's limit

cdef enum Operation:
    ADD
    ROTATE_NEIGHBOURS
    ROTATE_HALVES

cdef struct Axis:
    Py_ssize_t length, index, out_step, x_step, rows_step

cdef struct Sweep:
    Operation operation
    double scale
    int element
    char* out
    char* x
    char* table
    char* rows
    Py_ssize_t width, channels  # of the table, and of x
    Axis* axes  # those of x that are longer than 1, less its channels
    int count


cdef inline void add_row(
    reals out, reals x, reals table, double scale, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t k
    if reals is floats:
        factor = <float>scale
    else:
        factor = scale
    if table == NULL:
        for k in range(n):
            out[k] = x[k] * factor
    else:
        for k in range(n):
            out[k] = x[k] * factor + table[k]


cdef inline void rotate_neighbours(
    reals out, reals x, reals cos, reals sin, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t k
    cdef float minus = MINUS_ONE
    for k in range(n):
        out[2 * k] = x[2 * k] * cos[k] + x[2 * k + 1] * (minus * sin[k])
        out[2 * k + 1] = x[2 * k] * sin[k] + x[2 * k + 1] * cos[k]


cdef inline void rotate_halves(
    reals out_u, reals out_v, reals u, reals v, reals cos, reals sin, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(n):
        out_u[k] = u[k] * cos[k] - v[k] * sin[k]
        out_v[k] = u[k] * sin[k] + v[k] * cos[k]


cdef inline void apply_row(
    Operation operation, reals out, reals x, reals table, double scale, Py_ssize_t width
) noexcept nogil:
    cdef Py_ssize_t n = width // 2
    if operation == ADD:
        add_row(out, x, table, scale, width)
    elif operation == ROTATE_NEIGHBOURS:
        rotate_neighbours(out, x, table, table + n, n)
    else:
        rotate_halves(out, out + n, x, x + n, table, table + n, n)


cdef void sweep(Sweep* job, char* scratch) noexcept nogil:
    """Visit each row of x. `scratch` holds two rows of the table, if rows are staged."""
    cdef Operation operation = job.operation
    cdef double scale = job.scale
    cdef Axis* axes = job.axes
    cdef Axis* axis
    cdef int a, count = job.count, element = job.element
    cdef Py_ssize_t width = job.width, row
    cdef Py_ssize_t table_bytes = width * (8 if element == FLOAT64 else 4)
    cdef Py_ssize_t changed_bytes = width * item_bytes(element)
    cdef Py_ssize_t kept_bytes = job.channels * item_bytes(element) - changed_bytes
    cdef char* out = job.out
    cdef char* x = job.x
    cdef char* rows = job.rows
    cdef char* entry
    cdef char* source
    cdef bint half = is_half(element), wide = element == FLOAT64
    cdef float* staged = <float*>(scratch + table_bytes) if half else NULL
    # Staging a row leaves memory idle while the row is worked on, unless later rows are asked for.
    cdef bint prefetch = (half or out == x) and count and axes[count - 1].x_step == changed_bytes
    while True:
        if prefetch:
            prefetch_ahead(x, changed_bytes)
        row = (<Py_ssize_t*>rows)[0]
        entry = NULL if row == PAD else job.table + row * table_bytes
        if half:
            load_half(<float*>scratch, x, width, element)
            apply_row[floats](operation, staged, <float*>scratch, <float*>entry, scale, width)
            store_half(out, staged, width, element, False)
        else:
            # The row loops are promised that their input and output do not overlap.
            source = <char*>memcpy(scratch, x, changed_bytes) if out == x else x
            if wide:
                apply_row[doubles](
                    operation, <double*>out, <double*>source, <double*>entry, scale, width
                )
            else:
                apply_row[floats](
                    operation, <float*>out, <float*>source, <float*>entry, scale, width
                )
        if kept_bytes and out != x:
            memcpy(out + changed_bytes, x + changed_bytes, kept_bytes)

        # Move to the next row as an odometer does.
        for a in range(count - 1, -1, -1):
            axis = &axes[a]
            if axis.index + 1 < axis.length:
                axis.index += 1
                out += axis.out_step
                x += axis.x_step
                rows += axis.rows_step
                break
            out -= axis.index * axis.out_step
            x -= axis.index * axis.x_step
            rows -= axis.index * axis.rows_step
            axis.index = 0
        else:
            return


cdef apply(
    Operation operation, PyArrayObject* out, PyArrayObject* x, PyArrayObject* table,
    PyArrayObject* rows, double scale, int element,
):
    cdef Axis axes[MOST_AXES]
    cdef int a, last = PyArray_NDIM(x) - 1
    cdef Sweep job = Sweep(
        operation, scale, element, PyArray_BYTES(out), PyArray_BYTES(x), PyArray_BYTES(table),
        PyArray_BYTES(rows), PyArray_DIM(table, 1), PyArray_DIM(x, last), &axes[0], 0,
    )
    cdef Py_ssize_t values = job.channels
    for a in range(last):
        if PyArray_DIM(x, a) > 1:
            values *= PyArray_DIM(x, a)
            axes[job.count] = Axis(
                PyArray_DIM(x, a), 0, PyArray_STRIDE(out, a), PyArray_STRIDE(x, a),
                PyArray_STRIDE(rows, a) if PyArray_DIM(rows, a) > 1 else 0,
            )
            job.count += 1
    cdef char* scratch = NULL
    if is_half(element) or job.out == job.x:
        scratch = <char*>malloc(2 * job.width * sizeof(double) + 63)
        if scratch == NULL:
            raise MemoryError
    if values < BRIEF_VALUES:
        sweep(&job, cache_aligned(scratch))
    else:
        with nogil:
            sweep(&job, cache_aligned(scratch))
    free(scratch)


def add(out, x, table, rows, double scale, int element, /):
    apply(ADD, fields(out), fields(x), fields(table), fields(rows), scale, element)


def rotate(out, x, table, rows, int pairing, int element, /):
    cdef Operation operation = ROTATE_NEIGHBOURS if pairing == INTERLEAVED else ROTATE_HALVES
    apply(operation, fields(out), fields(x), fields(table), fields(rows), 1.0, element)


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
