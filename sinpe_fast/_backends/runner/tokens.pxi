# Find each token's position, as `TokenAxes.locate` does. A function returns False to decline.

cdef struct Grid:
    int ndim  # with the axis of a point's coordinates
    Py_ssize_t shape[MOST_AXES]
    Py_ssize_t count, coordinates

cdef struct Tokens:
    Py_ssize_t count
    double* places  # NULL if they count up from `low`
    double* real  # 1 for a real token and 0 for a pad; NULL if there is no mask
    double low, high  # over the real tokens
    bint are_whole  # the places are positions of an integer type

# Counting on from a start of this size cannot round.
cdef double FARTHEST_START = EXACT // 2


cdef Grid read_grid(record) except *:
    cdef Grid grid
    shape = (*record.shape, record.coordinates) if record.coordinates else record.shape or (1,)
    if len(shape) > MOST_AXES:
        raise ValueError(f"a grid has the shape {shape}, but the runner reads no such array")
    grid.ndim, grid.coordinates, grid.count = len(shape), record.coordinates, 1
    for a, length in enumerate(shape):
        grid.shape[a] = length
    for length in record.shape:
        grid.count *= length
    return grid


cdef bint read_mask(Tokens* tokens, View* mask, Grid* grid, Scratch* scratch) noexcept nogil:
    """Python refuses a mask of floats that has only pads."""
    cdef Py_ssize_t i
    cdef bint is_valid = True, has_real = False
    tokens.real = <double*>take(scratch, 8 * grid.count)
    if tokens.real == NULL or not read_values(tokens.real, mask, grid.ndim, grid.shape):
        return False
    for i in range(grid.count):
        is_valid &= (tokens.real[i] == 0) | (tokens.real[i] == 1)
        has_real |= tokens.real[i] == 1
    return is_valid and (has_real or is_integer(mask.number))


cdef double* read_starts(View* start, Py_ssize_t count, Scratch* scratch) noexcept nogil:
    """Return so many starts, or NULL."""
    cdef double* starts = <double*>take(scratch, 8 * count)
    cdef Py_ssize_t i
    if starts == NULL:
        return NULL
    if start.holder == ABSENT:
        memset(starts, 0, 8 * count)
    elif not read_values(starts, start, 1, &count):
        return NULL
    for i in range(count):
        if not fabs(starts[i]) <= FARTHEST_START:
            return NULL
    return starts


cdef bint is_zero(View* start, Scratch* scratch) noexcept nogil:
    cdef Py_ssize_t i, count = 1 if start.holder == ABSENT else size_of(start)
    cdef double* starts = read_starts(start, count, scratch)
    if starts == NULL:
        return False
    for i in range(count):
        if starts[i] != 0:
            return False
    return True


cdef void count_tokens(Tokens* tokens, double* starts, Grid* grid) noexcept nogil:
    """Number each sample's real tokens from its start."""
    cdef Py_ssize_t sample, i, length = grid.shape[1]
    cdef double position
    for sample in range(grid.shape[0]):
        position = starts[sample]
        for i in range(sample * length, (sample + 1) * length):
            tokens.places[i] = position
            position += 1 if tokens.real == NULL else tokens.real[i]


cdef bint find_bounds(Tokens* tokens, Py_ssize_t size) noexcept nogil:
    """Decline a NaN. A pad's position may be anything, so it is replaced by the lowest."""
    cdef double low = INFINITY, high = -INFINITY, place
    cdef bint has_nan = False
    cdef Py_ssize_t i
    for i in range(size):
        if tokens.real == NULL or tokens.real[i]:
            place = tokens.places[i]
            low, high = min(low, place), max(high, place)
            has_nan |= place != place
    tokens.low, tokens.high = (low, high) if low <= high else (0.0, 0.0)
    if tokens.real != NULL:
        for i in range(size):
            tokens.places[i] = tokens.places[i] if tokens.real[i] else tokens.low
    return not has_nan


cdef bint locate(Tokens* tokens, Call* call, Grid* grid, Scratch* scratch) noexcept nogil:
    """Read the positions, starts and mask. The caller must check `low` and `high`."""
    cdef View* places = &call.views[<int>PLACES]
    cdef View* start = &call.views[<int>START]
    cdef View* mask = &call.views[<int>MASK]
    cdef Py_ssize_t size = grid.count * max(grid.coordinates, 1)
    cdef double* starts = NULL
    tokens.count, tokens.places, tokens.real = grid.count, NULL, NULL
    tokens.are_whole = not grid.coordinates
    if mask.holder != ABSENT and (grid.coordinates or not read_mask(tokens, mask, grid, scratch)):
        return False
    if places.holder == ABSENT:
        starts = read_starts(start, grid.shape[0], scratch)
        if starts == NULL or grid.ndim != 2:
            return False
        if grid.shape[0] == 1 and tokens.real == NULL:
            tokens.low, tokens.high = starts[0], starts[0] + (grid.count - 1)
            return True
    elif not is_zero(start, scratch):
        return False

    tokens.places = <double*>take(scratch, 8 * size)
    if tokens.places == NULL:
        return False
    if starts != NULL:
        count_tokens(tokens, starts, grid)
    elif read_values(tokens.places, places, grid.ndim, grid.shape):
        tokens.are_whole &= is_integer(places.number)
    else:
        return False
    return find_bounds(tokens, size)


cdef Py_ssize_t* rows_by_position(Tokens* tokens, double first, Scratch* scratch) noexcept nogil:
    """Return each token's row in a table that starts at the position `first`, or NULL."""
    cdef Py_ssize_t* rows = <Py_ssize_t*>take(scratch, tokens.count * sizeof(Py_ssize_t))
    cdef Py_ssize_t i, lowest = <Py_ssize_t>(tokens.low - first)
    if rows == NULL:
        return NULL
    if tokens.places == NULL:
        for i in range(tokens.count):
            rows[i] = lowest + i
    else:
        for i in range(tokens.count):
            rows[i] = <Py_ssize_t>(tokens.places[i] - first)
    return mark_pads(rows, tokens)


cdef Py_ssize_t* fewest_rows(Tokens* tokens, Tokens* needed, Scratch* scratch) noexcept nogil:
    """Find the fewest places that a table needs, and return each token's row in it, or NULL."""
    cdef Py_ssize_t* rows
    cdef Py_ssize_t i
    needed[0] = tokens[0]
    if tokens.are_whole and tokens.high - tokens.low < tokens.count:
        needed.places, needed.count = NULL, <Py_ssize_t>(tokens.high - tokens.low) + 1
        return rows_by_position(tokens, tokens.low, scratch)
    rows = <Py_ssize_t*>take(scratch, tokens.count * sizeof(Py_ssize_t))
    if rows == NULL:
        return NULL
    for i in range(tokens.count):
        rows[i] = i
    return mark_pads(rows, tokens)


cdef inline Py_ssize_t* mark_pads(Py_ssize_t* rows, Tokens* tokens) noexcept nogil:
    cdef Py_ssize_t i
    if tokens.real != NULL:
        for i in range(tokens.count):
            rows[i] = rows[i] if tokens.real[i] else PAD
    return rows
