# The `direct` and `recurrence` kernels: cut the rows into runs and tiles, and fill each.

cdef int HIGH = contract.HIGH
cdef int LOW = contract.LOW
cdef int STEP_SIN = contract.STEP_SIN
cdef int STEP_COS = contract.STEP_COS


cdef void fill_tile(
    Encoding* encoding, Tile* t, char* run, Py_ssize_t rows, double position, Py_ssize_t first,
    Py_ssize_t n,
) noexcept nogil:
    """Fill pairs first to first + n for a run of rows, of which the first is direct."""
    cdef double* high = encoding.high + first
    cdef double* low = encoding.low + first
    cdef int element = encoding.element
    cdef bint half = is_half(element), split = encoding.gap != 0
    cdef Py_ssize_t row = 0, count = 1, i, gap_bytes = encoding.gap * encoding.item_bytes
    cdef char* out = run + (encoding.sin_at + (first if split else 2 * first)) * encoding.item_bytes
    cdef double* wide
    cdef double reach
    cdef Band band

    if rows > 1:
        reach = max(fabs(position), fabs(position + (rows - 1)))
        begin_run(t, n, reach, high, encoding.step_sin + first, encoding.step_cos + first)
    if element == FLOAT64:
        evaluate(position, high, low, t.sin, t.cos, n)
        for row in range(rows):
            if row:
                advance_unguarded(t, n)
            wide = <double*>(out + row * encoding.row_bytes)
            store[doubles](wide, wide + encoding.gap if split else NULL, t.sin, t.cos, n)
        return

    while row < rows:
        for i in range(BAND):
            if half or encoding.stream or i >= count:  # rows past the run's end are dropped
                band.sin[i] = &t.staged[i][0]
                band.cos[i] = band.sin[i] + TILE if split else NULL
            else:
                band.sin[i] = <float*>(out + i * encoding.row_bytes)
                band.cos[i] = band.sin[i] + encoding.gap if split else NULL
        if row:
            if advance(t, n, &band):
                repair(t, n, &band, count, position + row, high, low)
        elif (
            rows > 1
            or not HAS_FMA
            or not fabs(position) < encoding.shortcut_reach
            or not shortcut(t, position, high, low, band.sin[0], band.cos[0], n)
        ):
            evaluate(position, high, low, t.sin, t.cos, n)
            store[floats](band.sin[0], band.cos[0], t.sin, t.cos, n)
        for i in range(count):
            if half:
                store_half(out, band.sin[i], n if split else 2 * n, element, True)
                if split:
                    store_half(out + gap_bytes, band.cos[i], n, element, True)
            elif encoding.stream:
                stream_bytes(out, <char*>band.sin[i], 4 * n if split else 8 * n)
                if split:
                    stream_bytes(out + gap_bytes, <char*>band.cos[i], 4 * n)
            out += encoding.row_bytes
        row += count
        count = min(rows - row, <Py_ssize_t>BAND)


cdef void fill_lone_sine(Encoding* encoding, char* row, double position) noexcept nogil:
    """Write the last sine of an odd width, which has no cosine."""
    cdef Py_ssize_t k = encoding.width // 2
    cdef char* out = row + (encoding.sin_at + k if encoding.gap else 2 * k) * encoding.item_bytes
    cdef double s, c
    evaluate(position, encoding.high + k, encoding.low + k, &s, &c, 1)
    store_one(out, s, encoding.element)


cdef inline double position_at(Encoding* encoding, Py_ssize_t row) noexcept nogil:
    return <double>(encoding.start + row) if encoding.positions == NULL else encoding.positions[row]


cdef inline Py_ssize_t run_length(
    Encoding* encoding, Py_ssize_t row, Py_ssize_t most
) noexcept nogil:
    cdef double last = position_at(encoding, row), following
    cdef Py_ssize_t length = 1
    if most > 1 and last == floor(last):
        while length < most:
            following = position_at(encoding, row + length)
            # 2^53 + 1 rounds to 2^53, so a repeat there would pass for a step.
            if following != last + 1.0 or following == last or following == 0.0:
                break
            last = following
            length += 1
    return length


cdef void fill_wide(Encoding* encoding, Py_ssize_t longest_run) noexcept nogil:
    cdef Tile memory
    cdef Tile* t = <Tile*>cache_aligned(<char*>&memory)
    cdef Py_ssize_t row = 0, rows, tile, first, i, pairs = encoding.width // 2
    cdef double position
    cdef char* out
    while row < encoding.rows:
        out = encoding.out + row * encoding.row_bytes
        rows = run_length(encoding, row, min(longest_run, encoding.rows - row))
        position = position_at(encoding, row)
        if fabs(position) < VANISHING:
            position = 0.0
        for tile in range((pairs + TILE - 1) // TILE):
            first = tile * TILE
            fill_tile(encoding, t, out, rows, position, first, min(pairs - first, <Py_ssize_t>TILE))
        if encoding.width & 1:
            for i in range(rows):
                fill_lone_sine(encoding, out + i * encoding.row_bytes, position + i)
        row += rows


cdef Status encode_rows(
    Encoding* encoding, Frequencies waves, int layout, Py_ssize_t longest_run
) noexcept nogil:
    cdef Py_ssize_t rows = encoding.rows, width = encoding.width
    # Rows that end inside a cache line lose by streaming.
    cdef uintptr_t edges = <uintptr_t>encoding.out | encoding.row_bytes | 2 * width
    encoding.stream = encoding.stream and (encoding.is_column_major or edges & 63 == 0)
    if layout == INTERLEAVED:
        encoding.sin_at, encoding.gap = 0, 0
    elif layout == SIN_COS:
        encoding.sin_at, encoding.gap = 0, (width + 1) // 2
    else:
        encoding.sin_at, encoding.gap = width // 2, -(width // 2)
    encoding.high = waves.values + HIGH * waves.pairs
    encoding.low = waves.values + LOW * waves.pairs
    encoding.step_sin = waves.values + STEP_SIN * waves.pairs
    encoding.step_cos = waves.values + STEP_COS * waves.pairs
    encoding.shortcut_reach = 0.0
    cdef bint by_columns = rows >= NARROW_ROWS and width <= NARROW_WIDTH
    if encoding.is_column_major:
        by_columns = True
    elif by_columns and width % WHOLE_WIDTH == 0:  # a single run is faster in rows
        by_columns = encoding.positions != NULL and run_length(encoding, 0, rows) < rows
    cdef bint may_lack_runs = by_columns or encoding.positions != NULL
    if longest_run > 1 and encoding.element != FLOAT64 and may_lack_runs:
        encoding.shortcut_reach = shortcut_reach(encoding.high, waves.pairs)
    cdef char* block
    if by_columns:
        block = <char*>malloc(sizeof(Block) + 63)
        if block == NULL:
            return NO_MEMORY
        fill_columns(encoding, <Block*>cache_aligned(block))
        free(block)
    else:
        fill_wide(encoding, longest_run)
    if encoding.stream:
        end_streaming()
    return DONE


cdef Frequencies read_waves(waves) except *:
    return Frequencies(<double*>PyArray_BYTES(fields(waves)), PyArray_DIM(fields(waves), 1))


cdef set_rows(Encoding* encoding, PyArrayObject* out, int element):
    encoding.element, encoding.item_bytes = element, bytes_of(element)
    encoding.out, encoding.row_bytes = PyArray_BYTES(out), PyArray_STRIDE(out, 0)
    encoding.rows, encoding.width = PyArray_DIM(out, 0), PyArray_DIM(out, 1)
    encoding.column_bytes = PyArray_STRIDE(out, 1) if encoding.width > 1 else encoding.item_bytes
    encoding.is_column_major = encoding.column_bytes != encoding.item_bytes


cdef encode(out, positions, waves, int layout, int element, Py_ssize_t longest_run, bint stream):
    cdef Frequencies frequencies = read_waves(waves)
    cdef Encoding encoding
    set_rows(&encoding, fields(out), element)
    if layout != INTERLEAVED and layout != SIN_COS and layout != COS_SIN:
        raise ValueError(f"unknown layout {layout}; use INTERLEAVED, SIN_COS or COS_SIN")
    encoding.stream = stream
    if type(positions) is range:
        encoding.positions = NULL
        encoding.start = positions.start
    else:
        encoding.positions = <double*>PyArray_BYTES(fields(positions))
    cdef Status status
    if encoding.rows * encoding.width < BRIEF_VALUES:
        status = encode_rows(&encoding, frequencies, layout, longest_run)
    else:
        with nogil:
            status = encode_rows(&encoding, frequencies, layout, longest_run)
    check_status(status)


def direct(out, positions, waves, int layout, int element, bint stream=False, /):
    encode(out, positions, waves, layout, element, 1, stream)


def recurrence(out, positions, waves, int layout, int element, bint stream=False, /):
    encode(out, positions, waves, layout, element, RUN_ROWS, stream)
