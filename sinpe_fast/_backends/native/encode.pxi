# The `direct` and `recurrence` kernels. contract.py explains the constants.

from libc.math cimport fabs, floor, fma

cdef double S0, S1, S2, S3, S4, S5, C0, C1, C2, C3, C4, C5
S0, S1, S2, S3, S4, S5 = contract.SINE
C0, C1, C2, C3, C4, C5 = contract.COSINE
cdef double TWO_PI = contract.TWO_PI
cdef double ROUNDER = contract.ROUNDER
cdef double SPLITTER = contract.SPLITTER
cdef double VANISHING = contract.VANISHING
cdef double DRIFT = contract.DRIFT
cdef double SINE_SLOPE = contract.SINE_SLOPE
cdef int GUARD_BIT = contract.GUARD_BIT
cdef int RUN_ROWS = contract.RUN_ROWS
cdef int SIN_COS = contract.SIN_COS
cdef int HIGH = contract.HIGH
cdef int LOW = contract.LOW
cdef int STEP_SIN = contract.STEP_SIN
cdef int STEP_COS = contract.STEP_COS

cdef enum:
    TILE = 256  # pairs worked on at once; their state stays in the L1 cache
    BAND = 4  # rows stepped in one pass, with the state in registers
    PATCH = 8  # pairs redone around a value that fails the guard

cdef struct Tile:
    double sin[TILE]
    double cos[TILE]
    double step_sin[TILE]
    double step_cos[TILE]
    double margin[TILE]
    uint64_t doubt[TILE]
    float staged[BAND][2 * TILE]  # half-type rows before their last rounding
    double patch_sin[PATCH]
    double patch_cos[PATCH]
    char slack[64]  # room to slide the tile to the start of a cache line

cdef struct Band:  # where its rows go; a NULL `cos` interleaves the pairs in `sin`
    float* sin[BAND]
    float* cos[BAND]

cdef struct Pair:
    double sin, cos
    uint64_t doubt  # the bits that drift may have changed

cdef struct Job:
    char* out
    Py_ssize_t rows, row_bytes, item_bytes, width
    Py_ssize_t sin_at  # the channel of the first sine
    Py_ssize_t gap  # channels from a sine to its cosine, or 0 when they are interleaved
    int element
    double* positions  # NULL when they count up from `start`
    long long start
    double* high
    double* low
    double* step_sin
    double* step_cos


cdef inline double product_error(double a, double b, double product) noexcept nogil:
    """Return a * b - product, exactly."""
    if HAS_FMA:
        return fma(a, b, -product)
    cdef double a_top = a * SPLITTER - (a * SPLITTER - a)
    cdef double b_top = b * SPLITTER - (b * SPLITTER - b)
    cdef double a_rest = a - a_top, b_rest = b - b_top
    return a_top * b_top - product + a_top * b_rest + a_rest * b_top + a_rest * b_rest


cdef inline double multiply_add(double a, double b, double c) noexcept nogil:
    return fma(a, b, c) if HAS_FMA else a * b + c


cdef void evaluate(
    double position, doubles high, doubles low, doubles sines, doubles cosines, Py_ssize_t n
) noexcept nogil:
    """Repeat `arithmetic.reduced_sincos` operation for operation; the order fixes the bits."""
    cdef Py_ssize_t k
    cdef double turns, error, part, rounded, x, z, z2, z4, s, c
    cdef uint64_t quadrant, swap
    # Two short loops keep more iterations in flight than one long one. Between them the
    # outputs hold the reduced angle and the quadrant.
    for k in range(n):
        turns = position * high[k]
        error = product_error(position, high[k], turns) + position * low[k]
        part = turns - ((turns + ROUNDER) - ROUNDER)
        rounded = 4.0 * (part + error) + ROUNDER
        sines[k] = ((part - 0.25 * (rounded - ROUNDER)) + error) * TWO_PI
        cosines[k] = rounded
    for k in range(n):
        x = sines[k]
        quadrant = bits_of(cosines[k])
        z = x * x
        z2 = z * z
        z4 = z2 * z2
        s = x + (x * z) * (((S0 + z * S1) + z2 * (S2 + z * S3)) + z4 * (S4 + z * S5))
        c = 1.0 + (z2 * (((C0 + z * C1) + z2 * (C2 + z * C3)) + z4 * (C4 + z * C5)) - 0.5 * z)
        swap = (bits_of(s) ^ bits_of(c)) & -(quadrant & 1)
        sines[k] = double_of(bits_of(s) ^ swap ^ ((quadrant & 2) << 62)) + 0.0
        cosines[k] = double_of(bits_of(c) ^ swap ^ (((quadrant + 1) & 2) << 62)) + 0.0


cdef void store(
    reals out_sin, reals out_cos, doubles sines, doubles cosines, Py_ssize_t n
) noexcept nogil:
    """Write n pairs. A NULL `out_cos` interleaves them in `out_sin`."""
    cdef Py_ssize_t k
    if out_cos == NULL:
        for k in range(n):
            out_sin[2 * k] = sines[k]
            out_sin[2 * k + 1] = cosines[k]
    else:
        for k in range(n):
            out_sin[k] = sines[k]
            out_cos[k] = cosines[k]


cdef inline uint64_t spread(double x, double margin) noexcept nogil:
    return bits_of(x - margin) ^ bits_of(x + margin)


cdef inline Pair step(Pair pair, Tile* t, Py_ssize_t k) noexcept nogil:
    """Apply M_1 to pair k."""
    cdef double s = multiply_add(pair.sin, t.step_cos[k], pair.cos * t.step_sin[k])
    cdef double c = multiply_add(pair.cos, t.step_cos[k], -(pair.sin * t.step_sin[k]))
    return Pair(s, c, pair.doubt | spread(s, t.margin[k]) | spread(c, DRIFT))


cdef inline Pair emit(Pair pair, float* sine, float* cosine) noexcept nogil:
    sine[0] = <float>pair.sin
    cosine[0] = <float>pair.cos
    return pair


cdef inline uint64_t keep(Pair pair, Tile* t, Py_ssize_t k) noexcept nogil:
    t.sin[k] = pair.sin
    t.cos[k] = pair.cos
    t.doubt[k] = pair.doubt
    return pair.doubt


cdef uint64_t advance_interleaved(
    Tile* t, Py_ssize_t n, floats a, floats b, floats c, floats d
) noexcept nogil:
    cdef Py_ssize_t k
    cdef uint64_t doubt = 0
    cdef Pair pair
    for k in range(n):
        pair = Pair(t.sin[k], t.cos[k], 0)
        pair = emit(step(pair, t, k), &a[2 * k], &a[2 * k + 1])
        pair = emit(step(pair, t, k), &b[2 * k], &b[2 * k + 1])
        pair = emit(step(pair, t, k), &c[2 * k], &c[2 * k + 1])
        pair = emit(step(pair, t, k), &d[2 * k], &d[2 * k + 1])
        doubt |= keep(pair, t, k)
    return doubt


cdef uint64_t advance_split(
    Tile* t, Py_ssize_t n, floats a, floats b, floats c, floats d,
    floats a_cos, floats b_cos, floats c_cos, floats d_cos,
) noexcept nogil:
    cdef Py_ssize_t k
    cdef uint64_t doubt = 0
    cdef Pair pair
    for k in range(n):
        pair = Pair(t.sin[k], t.cos[k], 0)
        pair = emit(step(pair, t, k), &a[k], &a_cos[k])
        pair = emit(step(pair, t, k), &b[k], &b_cos[k])
        pair = emit(step(pair, t, k), &c[k], &c_cos[k])
        pair = emit(step(pair, t, k), &d[k], &d_cos[k])
        doubt |= keep(pair, t, k)
    return doubt


cdef inline bint advance(Tile* t, Py_ssize_t n, Band* band) noexcept nogil:
    """Step n pairs through a band of rows; return whether any value fails the guard."""
    cdef float** s = band.sin
    cdef float** c = band.cos
    if c[0] == NULL:
        return advance_interleaved(t, n, s[0], s[1], s[2], s[3]) >> GUARD_BIT != 0
    return advance_split(t, n, s[0], s[1], s[2], s[3], c[0], c[1], c[2], c[3]) >> GUARD_BIT != 0


cdef inline double clamp(double x) noexcept nogil:
    x = x if x < 1.0 else 1.0
    return x if x > -1.0 else -1.0


cdef void advance_unguarded(Tile* t, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t k
    cdef Pair pair
    for k in range(n):
        pair = step(Pair(t.sin[k], t.cos[k], 0), t, k)
        t.sin[k] = clamp(pair.sin)
        t.cos[k] = clamp(pair.cos)


cdef void repair(
    Tile* t, Py_ssize_t n, Band* band, Py_ssize_t rows, double position, double* high, double* low
) noexcept nogil:
    """Overwrite a band with direct values, in each patch where a value failed the guard."""
    cdef Py_ssize_t k = 0, i, count
    while k < n:
        if t.doubt[k] >> GUARD_BIT == 0:
            k += 1
            continue
        count = min(n - k, <Py_ssize_t>PATCH)
        for i in range(rows):
            evaluate(position + i, high + k, low + k, t.patch_sin, t.patch_cos, count)
            if band.cos[i] == NULL:
                store[floats](band.sin[i] + 2 * k, NULL, t.patch_sin, t.patch_cos, count)
            else:
                store[floats](band.sin[i] + k, band.cos[i] + k, t.patch_sin, t.patch_cos, count)
        k += count


cdef void begin_run(
    Job* job, Tile* t, Py_ssize_t first, Py_ssize_t n, double reach
) noexcept nogil:
    """Load M_1, and the sines' margins for positions no larger in size than `reach`."""
    cdef Py_ssize_t k
    cdef double share
    cdef double* step_sin = job.step_sin + first
    cdef double* step_cos = job.step_cos + first
    cdef double* high = job.high + first
    for k in range(n):
        t.step_sin[k] = step_sin[k]
        t.step_cos[k] = step_cos[k]
        share = SINE_SLOPE * reach * fabs(high[k]) * DRIFT
        t.margin[k] = share if share < DRIFT else DRIFT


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
    cdef Band band

    evaluate(position, high, low, t.sin, t.cos, n)
    if rows > 1:
        begin_run(job, t, first, n, max(fabs(position), fabs(position + (rows - 1))))
    if job.element == FLOAT64:
        for row in range(rows):
            if row:
                advance_unguarded(t, n)
            wide = <double*>(out + row * job.row_bytes)
            store[doubles](wide, wide + job.gap if split else NULL, t.sin, t.cos, n)
        return

    while row < rows:
        for i in range(BAND):
            if half or i >= count:  # rows past the end of the run are staged and dropped
                band.sin[i] = &t.staged[i][0]
                band.cos[i] = band.sin[i] + TILE if split else NULL
            else:
                band.sin[i] = <float*>(out + i * job.row_bytes)
                band.cos[i] = band.sin[i] + job.gap if split else NULL
        if row == 0:
            store[floats](band.sin[0], band.cos[0], t.sin, t.cos, n)
        elif advance(t, n, &band):
            repair(t, n, &band, count, position + row, high, low)
        for i in range(count):
            if half:
                store_half(out, band.sin[i], n if split else 2 * n, job.element)
                if split:
                    store_half(out + job.gap * job.item_bytes, band.cos[i], n, job.element)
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
        store_half(out, &single, 1, job.element)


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


cdef void fill(Job* job, Py_ssize_t longest_run) noexcept nogil:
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


cdef encode(out, positions, waves, int layout, int element, Py_ssize_t longest_run):
    cdef Py_buffer views[3]
    cdef int held = 0
    cdef Job job
    cdef Py_ssize_t pairs
    try:
        borrow(out, &views[0], True)
        held = 1
        borrow(waves, &views[1], False)
        held = 2
        if type(positions) is range:
            job.positions = NULL
            job.start = positions.start
        else:
            borrow(positions, &views[2], False)
            held = 3
            job.positions = <double*>views[2].buf
        job.out = <char*>views[0].buf
        job.rows = views[0].shape[0]
        job.width = views[0].shape[1]
        job.row_bytes = views[0].strides[0]
        job.item_bytes = views[0].itemsize
        job.element = element
        job.sin_at = 0 if layout == INTERLEAVED or layout == SIN_COS else job.width // 2
        job.gap = (job.width + 1) // 2 if layout == SIN_COS else -job.sin_at
        pairs = views[1].shape[1]
        job.high = <double*>views[1].buf + HIGH * pairs
        job.low = <double*>views[1].buf + LOW * pairs
        job.step_sin = <double*>views[1].buf + STEP_SIN * pairs
        job.step_cos = <double*>views[1].buf + STEP_COS * pairs
        with nogil:
            fill(&job, longest_run)
    finally:
        give_back(views, held)


def direct(out, positions, waves, int layout, int element, /):
    encode(out, positions, waves, layout, element, 1)


def recurrence(out, positions, waves, int layout, int element, /):
    encode(out, positions, waves, layout, element, RUN_ROWS)
