# The `direct` and `recurrence` kernels: cut the rows into runs and tiles, and fill each.

from libc.math cimport fabs, floor
from libc.stdlib cimport free, malloc

cdef int RUN_ROWS = contract.RUN_ROWS
cdef int HIGH = contract.HIGH
cdef int LOW = contract.LOW
cdef int STEP_SIN = contract.STEP_SIN
cdef int STEP_COS = contract.STEP_COS


cdef void fill_tile(
    Job* job, Tile* t, char* run, Py_ssize_t rows, double position, Py_ssize_t first, Py_ssize_t n
) noexcept nogil:
    """Fill pairs first to first + n for a run of rows, of which the first is direct."""
    cdef double* high = job.high + first
    cdef double* low = job.low + first
    cdef bint half = is_half(job.element), split = job.gap != 0
    cdef Py_ssize_t row = 0, count = 1, i
    cdef char* out = run + (job.sin_at + (first if split else 2 * first)) * job.item_bytes
    cdef double* wide
    cdef double reach
    cdef Band band

    if rows > 1:
        reach = max(fabs(position), fabs(position + (rows - 1)))
        begin_run(t, n, reach, high, job.step_sin + first, job.step_cos + first)
    if job.element == FLOAT64:
        evaluate(position, high, low, t.sin, t.cos, n)
        for row in range(rows):
            if row:
                advance_unguarded(t, n)
            wide = <double*>(out + row * job.row_bytes)
            store[doubles](wide, wide + job.gap if split else NULL, t.sin, t.cos, n)
        return

    while row < rows:
        for i in range(BAND):
            if half or job.stream or i >= count:  # rows past the run's end are staged and dropped
                band.sin[i] = &t.staged[i][0]
                band.cos[i] = band.sin[i] + TILE if split else NULL
            else:
                band.sin[i] = <float*>(out + i * job.row_bytes)
                band.cos[i] = band.sin[i] + job.gap if split else NULL
        if row:
            if advance(t, n, &band):
                repair(t, n, &band, count, position + row, high, low)
        elif (
            rows > 1
            or not HAS_FMA
            or not fabs(position) < job.shortcut_reach
            or not shortcut(t, position, high, low, band.sin[0], band.cos[0], n)
        ):
            evaluate(position, high, low, t.sin, t.cos, n)
            store[floats](band.sin[0], band.cos[0], t.sin, t.cos, n)
        for i in range(count):
            if half:
                store_half(out, band.sin[i], n if split else 2 * n, job.element, True)
                if split:
                    store_half(out + job.gap * job.item_bytes, band.cos[i], n, job.element, True)
            elif job.stream:
                stream_bytes(out, <char*>band.sin[i], 4 * n if split else 8 * n)
                if split:
                    stream_bytes(out + 4 * job.gap, <char*>band.cos[i], 4 * n)
            out += job.row_bytes
        row += count
        count = min(rows - row, <Py_ssize_t>BAND)


cdef void fill_lone_sine(Job* job, char* row, double position) noexcept nogil:
    """Write the last sine of an odd width, which has no cosine."""
    cdef Py_ssize_t k = job.width // 2
    cdef char* out = row + (job.sin_at + k if job.gap else 2 * k) * job.item_bytes
    cdef double s, c
    evaluate(position, job.high + k, job.low + k, &s, &c, 1)
    cdef float single = <float>s
    if job.element == FLOAT64:
        (<double*>out)[0] = s
    elif job.element == FLOAT32:
        (<float*>out)[0] = single
    else:
        store_half(out, &single, 1, job.element, True)


cdef inline double position_at(Job* job, Py_ssize_t row) noexcept nogil:
    return <double>(job.start + row) if job.positions == NULL else job.positions[row]


cdef inline Py_ssize_t run_length(Job* job, Py_ssize_t row, Py_ssize_t most) noexcept nogil:
    cdef double last = position_at(job, row), following
    cdef Py_ssize_t length = 1
    if most > 1 and last == floor(last):
        while length < most:
            following = position_at(job, row + length)
            # 2^53 + 1 rounds to 2^53, so a repeat there would pass for a step.
            if following != last + 1.0 or following == last or following == 0.0:
                break
            last = following
            length += 1
    return length


cdef void fill_wide(Job* job, Py_ssize_t longest_run) noexcept nogil:
    cdef Tile memory
    cdef Tile* t = <Tile*>cache_aligned(<char*>&memory)
    cdef Py_ssize_t row = 0, rows, tile, first, i, pairs = job.width // 2
    cdef double position
    cdef char* out
    while row < job.rows:
        out = job.out + row * job.row_bytes
        rows = run_length(job, row, min(longest_run, job.rows - row))
        position = position_at(job, row)
        if fabs(position) < VANISHING:
            position = 0.0
        for tile in range((pairs + TILE - 1) // TILE):
            first = tile * TILE
            fill_tile(job, t, out, rows, position, first, min(pairs - first, <Py_ssize_t>TILE))
        if job.width & 1:
            for i in range(rows):
                fill_lone_sine(job, out + i * job.row_bytes, position + i)
        row += rows


cdef void fill(Job* job, char* block, Py_ssize_t longest_run) noexcept nogil:
    if block == NULL:
        fill_wide(job, longest_run)
        if job.stream:
            end_streaming()
    else:
        fill_narrow(job, <Block*>cache_aligned(block))


cdef encode(out, positions, waves, int layout, int element, Py_ssize_t longest_run, bint stream):
    cdef PyArrayObject* matrix = fields(out)
    cdef double* wave_rows = <double*>PyArray_BYTES(fields(waves))
    cdef Py_ssize_t pairs = PyArray_DIM(fields(waves), 1)
    cdef Job job
    if type(positions) is range:
        job.positions = NULL
        job.start = positions.start
    else:
        job.positions = <double*>PyArray_BYTES(fields(positions))
    job.out = PyArray_BYTES(matrix)
    job.rows = PyArray_DIM(matrix, 0)
    job.width = PyArray_DIM(matrix, 1)
    job.row_bytes = PyArray_STRIDE(matrix, 0)
    job.item_bytes = item_bytes(element)
    job.element = element
    # Rows that end inside a cache line lose by streaming.
    job.stream = stream and (<uintptr_t>job.out | job.row_bytes | 2 * job.width) & 63 == 0
    job.sin_at = 0 if layout == INTERLEAVED or layout == SIN_COS else job.width // 2
    job.gap = (job.width + 1) // 2 if layout == SIN_COS else -job.sin_at
    job.high = wave_rows + HIGH * pairs
    job.low = wave_rows + LOW * pairs
    job.step_sin = wave_rows + STEP_SIN * pairs
    job.step_cos = wave_rows + STEP_COS * pairs
    job.shortcut_reach = 0.0
    cdef bint narrow = job.rows >= NARROW_ROWS and job.width <= NARROW_WIDTH
    if narrow and job.width % WHOLE_WIDTH == 0:  # one run, as a sequence's ids are, goes wide
        narrow = job.positions != NULL and run_length(&job, 0, job.rows) < job.rows
    if longest_run > 1 and element != FLOAT64 and (narrow or job.positions != NULL):
        job.shortcut_reach = shortcut_reach(job.high, pairs)
    cdef char* block = NULL
    if narrow:
        block = <char*>malloc(sizeof(Block) + 63)
        if block == NULL:
            raise MemoryError
    if job.rows * job.width < BRIEF_VALUES:
        fill(&job, block, longest_run)
    else:
        with nogil:
            fill(&job, block, longest_run)
    free(block)


def direct(out, positions, waves, int layout, int element, bint stream=False, /):
    encode(out, positions, waves, layout, element, 1, stream)


def recurrence(out, positions, waves, int layout, int element, bint stream=False, /):
    encode(out, positions, waves, layout, element, RUN_ROWS, stream)
