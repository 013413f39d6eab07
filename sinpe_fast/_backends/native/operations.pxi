# The operations that a sweep applies, as loops in the working type.

cdef extern from "half_rows.h" nogil:
    const bint HAS_HALF_ROWS "SINPE_HAS_HALF_ROWS"
    void sinpe_add_half_row(uint16_t*, uint16_t*, void*, bint, float, Py_ssize_t, bint)
    void sinpe_rotate_half_row(uint16_t*, uint16_t*, float*, Py_ssize_t, bint)
    void sinpe_rotate_half_neighbours(uint16_t*, uint16_t*, float*, Py_ssize_t, bint)

# GCC 12 fuses a subtraction beside an addition into one FMADDSUB, despite -ffp-contract=off.
# A sign that it cannot see at compile time turns both into additions.
cdef float MINUS_ONE = float("-1")

cdef struct Steps:  # from one row of a block to the next
    Py_ssize_t out, x, rows, count


cdef inline inlined add_row(
    reals out, reals x, reals table, double scale, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t k
    if reals is floats:
        factor = <float>scale
    else:
        factor = scale
    if out == x and table == NULL:  # `restrict` forbids using both pointers when they are equal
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
    Sweep* sweep, reals out, Py_ssize_t out_step, reals x, Py_ssize_t x_step, char* rows,
    Py_ssize_t rows_step, Py_ssize_t count,
) noexcept nogil:
    """Apply the table to evenly spaced rows of the working type; these steps count values."""
    cdef Py_ssize_t i, row, width = sweep.width
    cdef Formula formula = sweep.operation.formula
    cdef double scale = sweep.operation.scale
    cdef Steps steps = Steps(out_step, x_step, rows_step, count)
    table = <reals>sweep.table
    cdef bint flat = (width <= 64 or formula == ADD) and out_step == x_step == width
    flat = flat and are_consecutive(rows, rows_step, count)
    # A loop for each formula, so that a narrow row pays for no choice.
    if formula == ADD and flat:
        add_row(out, x, table + (<Py_ssize_t*>rows)[0] * width, scale, count * width)
    elif formula == ADD:
        for i in range(count):
            row = (<Py_ssize_t*>(rows + i * rows_step))[0]
            entry = <reals>NULL if row == PAD else table + row * width
            add_row(out + i * out_step, x + i * x_step, entry, scale, width)
    elif formula == ROTATE_NEIGHBOURS or formula == ROTATE_HALVES:
        # With a literal number of pairs, the compiler unrolls a row and works across rows.
        if width == 2:
            rotate_rows(ROTATE_NEIGHBOURS, out, x, table, rows, steps, flat, 1)
        elif width == 4:
            rotate_rows(formula, out, x, table, rows, steps, flat, 2)
        elif width == 6:
            rotate_rows(formula, out, x, table, rows, steps, flat, 3)
        elif width == 8:
            rotate_rows(formula, out, x, table, rows, steps, False, 4)
        elif width == 64:
            rotate_rows(formula, out, x, table, rows, steps, False, 32)
        elif width == 128:
            rotate_rows(formula, out, x, table, rows, steps, False, 64)
        else:
            rotate_rows(formula, out, x, table, rows, steps, False, width // 2)


cdef inline bint fits_registers(Sweep* sweep) noexcept nogil:
    """Return whether `apply_half_rows` can take this sweep's rows, which then need no staging."""
    cdef bint is_known = sweep.element == BFLOAT16 or sweep.element == FLOAT16
    cdef Py_ssize_t step = 16 if sweep.operation.formula == ADD else 32
    return HAS_HALF_ROWS and is_known and sweep.width % step == 0


cdef inline inlined apply_half_rows(
    Sweep* sweep, uint16_t* out, uint16_t* x, char* rows, Steps steps, bint is_bfloat
) noexcept nogil:
    cdef Py_ssize_t i, row, width = sweep.width
    cdef Formula formula = sweep.operation.formula
    cdef float scale = <float>sweep.operation.scale
    cdef float* table = <float*>sweep.table
    for i in range(steps.count):
        row = (<Py_ssize_t*>(rows + i * steps.rows))[0]
        if formula == ROTATE_HALVES:
            sinpe_rotate_half_row(out, x, table + row * width, width >> 1, is_bfloat)
        elif formula == ROTATE_NEIGHBOURS:
            sinpe_rotate_half_neighbours(out, x, table + row * width, width >> 1, is_bfloat)
        elif row == PAD:
            sinpe_add_half_row(out, x, NULL, False, scale, width, is_bfloat)
        elif sweep.has_half_table:
            halves = <uint16_t*>table + row * width
            sinpe_add_half_row(out, x, halves, True, scale, width, is_bfloat)
        else:
            sinpe_add_half_row(out, x, table + row * width, False, scale, width, is_bfloat)
        out += steps.out
        x += steps.x
