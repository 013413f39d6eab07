# One thread's sweep, which applies rows of a table to the rows of x.

from libc.string cimport memcpy

cdef Py_ssize_t PAD = contract.PAD
cdef Py_ssize_t SHORT_BLOCK = contract.SHORT_BLOCK
# GCC 12 fuses a subtraction beside an addition into one FMADDSUB, despite -ffp-contract=off.
# A sign that it cannot see at compile time turns both into additions.
cdef float MINUS_ONE = float("-1")

cdef enum:
    MOST_AXES = 64  # NumPy's limit
    TRANSPOSED_BYTES = 2048  # written in a stretch, when x is read in another order
    CACHED_VALUES = 1 << 21  # up to here, prefetching such an x costs more than it saves
    BLOCK_VALUES = 256  # short, so that reading and writing overlap

cdef enum Formula:
    ADD
    ROTATE_NEIGHBOURS
    ROTATE_HALVES

cdef struct Operation:
    Formula formula
    double scale

cdef struct Axis:
    Py_ssize_t length, index, out_step, x_step, rows_step

cdef struct Steps:  # from one row of a block to the next
    Py_ssize_t out, x, rows, count

cdef struct Sweep:
    Operation operation
    int element
    bint stream
    bint in_registers  # bfloat16 rows need no staging
    bint is_staged
    bint looks_ahead  # a transposed x is prefetched
    char* out
    char* x
    char* table
    char* rows
    Py_ssize_t width, channels  # of the table, and of x
    Py_ssize_t row_bytes, values
    Axis* axes  # those of x that are longer than 1, less its channels
    int count
    Py_ssize_t height  # the rows of a block
    char* scratch  # room for two blocks of the working type, if rows are staged


cdef inline inlined add_row(
    reals out, reals x, reals table, double scale, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t k
    if reals is floats:
        factor = <float>scale
    else:
        factor = scale
    if out == x and table == NULL:  # in place, only one of the two names may be used
        for k in range(n):
            out[k] = out[k] * factor
    elif out == x:
        for k in range(n):
            out[k] = out[k] * factor + table[k]
    elif table == NULL:
        for k in range(n):
            out[k] = x[k] * factor
    else:
        for k in range(n):
            out[k] = x[k] * factor + table[k]


cdef inline bint are_consecutive(char* rows, Py_ssize_t step, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t* row = <Py_ssize_t*>rows
    cdef Py_ssize_t i, differs = 0
    if step != sizeof(Py_ssize_t) or row[0] == PAD:
        return False
    for i in range(count):
        differs |= row[i] ^ (row[0] + i)
    return differs == 0


cdef inline inlined rotate_halves(
    reals out_u, reals out_v, reals u, reals v, reals cos, reals sin, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(n):
        out_u[k] = u[k] * cos[k] - v[k] * sin[k]
        out_v[k] = u[k] * sin[k] + v[k] * cos[k]


cdef inline inlined rotate_row(
    bint halves, reals out, reals x, reals entry, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t k, first, second
    cdef float minus = MINUS_ONE
    for k in range(n):
        first, second = (k, k + n) if halves else (2 * k, 2 * k + 1)
        out[first] = x[first] * entry[k] + x[second] * (minus * entry[n + k])
        out[second] = x[first] * entry[n + k] + x[second] * entry[k]


cdef inline inlined rotate_rows(
    Formula formula, reals out, reals x, reals table, char* rows, Steps steps, bint flat,
    Py_ssize_t n,
) noexcept nogil:
    cdef Py_ssize_t i
    if flat:
        entry = table + (<Py_ssize_t*>rows)[0] * 2 * n
        if formula == ROTATE_HALVES:
            for i in range(steps.count):
                rotate_row(True, out + i * 2 * n, x + i * 2 * n, entry + i * 2 * n, n)
        else:
            for i in range(steps.count):
                rotate_row(False, out + i * 2 * n, x + i * 2 * n, entry + i * 2 * n, n)
    elif formula == ROTATE_HALVES:
        for i in range(steps.count):
            entry = table + (<Py_ssize_t*>(rows + i * steps.rows))[0] * 2 * n
            if n <= 3:
                rotate_row(True, out + i * steps.out, x + i * steps.x, entry, n)
            else:
                rotate_halves(
                    out + i * steps.out, out + i * steps.out + n, x + i * steps.x,
                    x + i * steps.x + n, entry, entry + n, n,
                )
    else:
        for i in range(steps.count):
            entry = table + (<Py_ssize_t*>(rows + i * steps.rows))[0] * 2 * n
            rotate_row(False, out + i * steps.out, x + i * steps.x, entry, n)


cdef void apply_rows(
    Sweep* job, reals out, Py_ssize_t out_step, reals x, Py_ssize_t x_step, char* rows,
    Py_ssize_t rows_step, Py_ssize_t count,
) noexcept nogil:
    """Apply the table to evenly spaced rows of the working type; these steps count values."""
    cdef Py_ssize_t i, row, width = job.width
    cdef double scale = job.operation.scale
    cdef Steps steps = Steps(out_step, x_step, rows_step, count)
    table = <reals>job.table
    cdef bint flat = width <= 64 and out_step == x_step == width
    flat = flat and are_consecutive(rows, rows_step, count)
    # A loop for each operation, so that a narrow row pays for no choice.
    if job.operation.formula == ADD and flat:
        add_row(out, x, table + (<Py_ssize_t*>rows)[0] * width, scale, count * width)
    elif job.operation.formula == ADD:
        for i in range(count):
            row = (<Py_ssize_t*>(rows + i * rows_step))[0]
            entry = <reals>NULL if row == PAD else table + row * width
            add_row(out + i * out_step, x + i * x_step, entry, scale, width)
    # With a literal number of pairs, the compiler unrolls a row and works across rows.
    elif width == 2:
        rotate_rows(ROTATE_NEIGHBOURS, out, x, table, rows, steps, flat, 1)
    elif width == 4:
        rotate_rows(job.operation.formula, out, x, table, rows, steps, flat, 2)
    elif width == 6:
        rotate_rows(job.operation.formula, out, x, table, rows, steps, flat, 3)
    elif width == 8:
        rotate_rows(job.operation.formula, out, x, table, rows, steps, False, 4)
    elif width == 64:
        rotate_rows(job.operation.formula, out, x, table, rows, steps, False, 32)
    elif width == 128:
        rotate_rows(job.operation.formula, out, x, table, rows, steps, False, 64)
    else:
        rotate_rows(job.operation.formula, out, x, table, rows, steps, False, width // 2)


cdef inline void copy_rows(
    char* out, Py_ssize_t out_step, char* x, Py_ssize_t x_step, Py_ssize_t count, Py_ssize_t size
) noexcept nogil:
    cdef Py_ssize_t i
    if out_step == x_step == size:
        count, size = 1, count * size
    for i in range(count):
        memcpy(out + i * out_step, x + i * x_step, size)


cdef void apply_block(
    Sweep* job, Axis* along, char* out, char* x, char* rows, Py_ssize_t count
) noexcept nogil:
    """Apply the table to `count` rows along the innermost axis."""
    cdef Py_ssize_t width = job.width, item = item_bytes(job.element), changed = width * item
    cdef Py_ssize_t x_step = along.x_step, out_step = along.out_step
    cdef Py_ssize_t kept, i
    cdef float* staged
    cdef bint safe
    if out != x and job.channels > width:
        kept = job.channels * item - changed
        copy_rows(out + changed, out_step, x + changed, x_step, count, kept)
    # Staging leaves memory idle while rows are worked on, unless later rows are asked for.
    if job.scratch != NULL and x_step == changed:
        prefetch_ahead(x, count * changed)
    if job.in_registers:
        for i in range(count):
            staged = <float*>job.table + (<Py_ssize_t*>(rows + i * along.rows_step))[0] * width
            rotate_bfloat16(
                <uint16_t*>(out + i * out_step), <uint16_t*>(x + i * x_step), staged, width // 2
            )
        return
    if is_half(job.element):
        staged = <float*>job.scratch + count * width
        load_half_rows(<float*>job.scratch, x, x_step, count, width, job.element)
        apply_rows[floats](
            job, staged, width, <float*>job.scratch, width, rows, along.rows_step, count
        )
        # Only a learned table can bring a NaN with a bit set in its low half.
        safe = job.operation.formula != ADD
        store_half_rows(out, out_step, staged, count, width, job.element, safe)
        return
    if out == x and job.operation.formula != ADD:  # a rotation's input and output must not overlap
        copy_rows(job.scratch, changed, x, x_step, count, changed)
        x, x_step = job.scratch, changed
    cdef char* target = job.scratch if job.stream else out
    if job.element == FLOAT64:
        apply_rows[doubles](
            job, <double*>target, out_step // 8, <double*>x, x_step // 8, rows, along.rows_step,
            count
        )
    else:
        apply_rows[floats](
            job, <float*>target, out_step // 4, <float*>x, x_step // 4, rows, along.rows_step,
            count
        )
    if job.stream:
        stream_bytes(out, target, count * changed)


cdef inline bint is_transposed(Sweep* job) noexcept nogil:
    """Return whether out runs along the second axis from the end, where x runs along the last."""
    cdef Axis* last = &job.axes[job.count - 1]
    return job.count > 1 and last[-1].out_step == job.row_bytes and last.out_step != job.row_bytes


cdef inline void sweep_plane(
    Sweep* job, Axis* along, Axis* across, Py_ssize_t height, char* out, char* x, char* rows
) noexcept nogil:
    """Take a few tokens at a time through all heads, so that x is read once and in order."""
    cdef Py_ssize_t top = 0, i, _, head
    cdef char* ahead
    while top < along.length:
        ahead, head = x + (top + height) * along.x_step, 0
        for i in range(across.length):
            for _ in range(height * job.looks_ahead):  # the hardware cannot foresee this order
                prefetch(ahead + head * across.x_step, job.row_bytes)
                head += 1
                if head == across.length:
                    ahead, head = ahead + along.x_step, 0
            apply_block(
                job, along, out + top * along.out_step + i * across.out_step,
                x + top * along.x_step + i * across.x_step,
                rows + top * along.rows_step + i * across.rows_step,
                min(height, along.length - top),
            )
        top += height


cdef void sweep(Sweep* job) noexcept nogil:
    """Visit the rows of x, a block at a time."""
    cdef int outer = job.count - 1
    cdef Axis* along = &job.axes[outer]
    cdef Axis across = Axis(1, 0, 0, 0, 0)
    cdef bint transposed = is_transposed(job)
    # A block too short to repay its start runs along the next axis, once for each of this one.
    # A streamed block cannot: it is staged with the result's steps, so its rows must be adjacent.
    cdef bint is_short = along.length * job.width < SHORT_BLOCK and not job.stream
    if transposed or (is_short and outer and along[-1].length > along.length):
        outer -= 1
        across, along = along[0], &job.axes[outer]
    cdef Axis* axis
    cdef char* out = job.out
    cdef char* x = job.x
    cdef char* rows = job.rows
    cdef Py_ssize_t height = job.height if transposed else max(job.height // across.length, 1)
    cdef int a
    while True:
        sweep_plane(job, along, &across, height, out, x, rows)

        # Move along the outer axes as an odometer does.
        for a in range(outer - 1, -1, -1):
            axis = &job.axes[a]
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
            if job.stream:
                end_streaming()
            return
