# What all repeats share: their kernels, their threads, and computing rows of a table.

cdef struct Table:  # the fields of a `SinusoidTable`
    Frequencies waves
    int layout
    Py_ssize_t width, dim
    Py_ssize_t* axes  # NULL unless a row is for a point
    Py_ssize_t coordinates
    double gain
    bint divide, backward

cdef struct Rows:  # contiguous rows to fill
    char* out
    int element
    bint by_recurrence


cdef class Repeat:
    """The C form of a record in repeats.py. It never changes once it is made."""

    cdef Kernels* kernels
    cdef Team team
    cdef bint needs_python
    cdef bytes surroundings  # in which Python chose the threads, or None if there was no choice
    cdef object table, rotation
    cdef readonly object record

    def __cinit__(self, record):
        self.kernels = <Kernels*>PyCapsule_GetPointer(record.kernels, KERNELS_CAPSULE)
        self.record, self.team = record, Team(NULL, 1)

    cdef set_threads(self, threads):
        if threads is not None:
            self.team, self.needs_python = read_team(threads.team), threads.needs_python
            self.surroundings = surroundings() or b""

    cdef bint is_stale(self) except -1:
        return self.surroundings is not None and self.surroundings != surroundings()

    cdef object run(self, Call* call, Scratch* scratch):
        """Return the result, or None to decline. Nothing has then been written."""
        raise NotImplementedError

    cdef object table_of(self, Call* call):
        """Return the call's `SinusoidTable`, or None if its Rope has not made that yet."""
        if self.rotation is None:
            return self.table
        operation = (<dict?>(<object>call.rope)._rotations).get(self.rotation)
        return None if operation is None else operation.table


cdef bint read_table(Table* found, table, Tokens* tokens, Grid* grid) except -1:
    """Read a table's fields, and return whether it can give a row to each of the tokens."""
    cdef double reach = table.limits.reach
    sinusoid, axes = table.sinusoid, table.axes
    cdef cnp.ndarray waves = sinusoid.waves
    found.waves = Frequencies(<double*>cnp.PyArray_DATA(waves), cnp.PyArray_DIM(waves, 1))
    found.layout, found.width, found.dim = sinusoid.layout, sinusoid.width, sinusoid.dim
    found.gain, found.divide, found.backward = table.gain, table.divide, table.backward
    found.axes = NULL if axes is None else <Py_ssize_t*>cnp.PyArray_DATA(<cnp.ndarray?>axes)
    found.coordinates = grid.coordinates
    is_for_grid = found.width > 0 and (axes is None) == (grid.coordinates == 0)
    return is_for_grid and -reach <= tokens.low and tokens.high <= reach


cdef Status encode(Kernels* kernels, Table* table, Tokens* tokens, Rows rows) noexcept nogil:
    cdef Encoding encoding
    cdef Py_ssize_t item = size_of_element(rows.element), i
    encoding.out, encoding.element, encoding.rows = rows.out, rows.element, tokens.count
    encoding.width, encoding.row_bytes = table.width, table.dim * item
    encoding.item_bytes = encoding.column_bytes = item
    encoding.is_column_major = encoding.stream = False
    encoding.positions, encoding.start = tokens.places, <long long>tokens.low
    if table.axes != NULL:
        kernels.at_points(&encoding, table.waves, table.axes, table.coordinates)
        return DONE
    if table.dim > table.width:
        for i in range(tokens.count):
            memset(rows.out + i * encoding.row_bytes + table.width * item, 0, item)
    cdef Py_ssize_t longest_run = RUN_ROWS if rows.by_recurrence else 1
    return kernels.encode(&encoding, table.waves, table.layout, longest_run)


ctypedef fused working:
    float
    double


cdef void apply_gain(working* out, double* wide, Table* table, Py_ssize_t size) noexcept nogil:
    cdef Py_ssize_t i
    cdef double gain = table.gain
    if table.divide:
        for i in range(size):
            out[i] = <working>(wide[i] / gain)
    else:
        for i in range(size):
            out[i] = <working>(wide[i] * gain)


cdef void negate_sines(working* out, Py_ssize_t count, Py_ssize_t dim) noexcept nogil:
    cdef Py_ssize_t i, k
    for i in range(count):
        for k in range(i * dim + dim // 2, (i + 1) * dim):
            out[k] = -out[k]


cdef Status fill_rows(
    Kernels* kernels, Table* table, Tokens* tokens, Rows rows, Scratch* scratch
) noexcept nogil:
    """Do as `SinusoidTable.rows`. Only the rows of a plain sinusoid may be of a half type."""
    cdef Py_ssize_t size = tokens.count * table.dim
    cdef double* wide
    cdef Status status
    if table.gain == 1:
        status = encode(kernels, table, tokens, rows)
    else:
        wide = <double*>take(scratch, 8 * size)
        if wide == NULL:
            return NO_MEMORY
        status = encode(kernels, table, tokens, Rows(<char*>wide, FLOAT64, False))
        if rows.element == FLOAT64:
            apply_gain(<double*>rows.out, wide, table, size)
        else:
            apply_gain(<float*>rows.out, wide, table, size)
    if table.backward and rows.element == FLOAT64:
        negate_sines(<double*>rows.out, tokens.count, table.dim)
    elif table.backward:
        negate_sines(<float*>rows.out, tokens.count, table.dim)
    return status


cdef int compute(
    Kernels* kernels, Table* table, Tokens* tokens, Rows rows, Scratch* scratch
) except -1:
    cdef Status status
    if tokens.count * table.dim < BRIEF_VALUES:
        status = fill_rows(kernels, table, tokens, rows, scratch)
    else:
        with nogil:
            status = fill_rows(kernels, table, tokens, rows, scratch)
    return check_status(status)
