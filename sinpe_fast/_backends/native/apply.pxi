# The `add` and `rotate` kernels, which apply rows of a table to the rows of x.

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


cdef void sweep(
    Operation operation, Py_buffer* views, double scale, int element, char* scratch
) noexcept nogil:
    """Visit each row of x. `views` holds out, x, table and rows; `scratch`, two table rows."""
    cdef Axis axes[MOST_AXES]
    cdef Axis* axis
    cdef int a, count = 0, last = views[1].ndim - 1
    for a in range(last):
        if views[1].shape[a] > 1:
            axes[count] = Axis(
                views[1].shape[a], 0, views[0].strides[a], views[1].strides[a],
                views[3].strides[a] if views[3].shape[a] > 1 else 0,
            )
            count += 1

    cdef Py_ssize_t width = views[2].shape[1], row
    cdef Py_ssize_t table_bytes = width * views[2].itemsize
    cdef Py_ssize_t changed_bytes = width * views[1].itemsize
    cdef Py_ssize_t kept_bytes = views[1].shape[last] * views[1].itemsize - changed_bytes
    cdef char* out = <char*>views[0].buf
    cdef char* x = <char*>views[1].buf
    cdef char* rows = <char*>views[3].buf
    cdef char* entry
    cdef char* source
    cdef float* staged = <float*>(scratch + table_bytes)
    cdef bint half = is_half(element), wide = element == FLOAT64
    # Staging a row leaves memory idle while the row is worked on, unless later rows are asked for.
    cdef bint prefetch = (half or out == x) and count and axes[count - 1].x_step == changed_bytes
    while True:
        if prefetch:
            prefetch_ahead(x, changed_bytes)
        row = (<Py_ssize_t*>rows)[0]
        entry = NULL if row == PAD else <char*>views[2].buf + row * table_bytes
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


cdef apply(Operation operation, tuple arrays, double scale, int element):
    cdef Py_buffer views[4]
    cdef int held = 0
    cdef char* scratch = NULL
    try:
        for array in arrays:
            borrow(array, &views[held], held == 0)
            held += 1
        scratch = <char*>malloc(2 * views[2].shape[1] * views[2].itemsize + 63)
        if scratch == NULL:
            raise MemoryError
        with nogil:
            sweep(operation, views, scale, element, cache_aligned(scratch))
    finally:
        free(scratch)
        give_back(views, held)


def add(out, x, table, rows, double scale, int element, /):
    apply(ADD, (out, x, table, rows), scale, element)


def rotate(out, x, table, rows, int pairing, int element, /):
    cdef Operation operation = ROTATE_NEIGHBOURS if pairing == INTERLEAVED else ROTATE_HALVES
    apply(operation, (out, x, table, rows), 1.0, element)
