# The M_1 recurrence and its guard, for one tile of pairs.

cdef double DRIFT = contract.DRIFT
cdef double SINE_SLOPE = contract.SINE_SLOPE
cdef int GUARD_BIT = contract.GUARD_BIT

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
    float staged[BAND][2 * TILE]  # rows before they are streamed, or rounded to a half type
    double patch_sin[PATCH]
    double patch_cos[PATCH]
    char slack[64]  # room to slide the tile to the start of a cache line

cdef struct Band:  # where its rows go; a NULL `cos` interleaves the pairs in `sin`
    float* sin[BAND]
    float* cos[BAND]

cdef struct Pair:
    double sin, cos
    uint64_t doubt  # the bits that drift may have changed


cdef inline double multiply_add(double a, double b, double c) noexcept nogil:
    return fma(a, b, c) if HAS_FMA else a * b + c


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
    Tile* t, Py_ssize_t n, double reach, double* high, double* step_sin, double* step_cos
) noexcept nogil:
    """Load M_1, and the sines' margins for positions no larger in size than `reach`."""
    cdef Py_ssize_t k
    cdef double share
    for k in range(n):
        t.step_sin[k] = step_sin[k]
        t.step_cos[k] = step_cos[k]
        share = SINE_SLOPE * reach * fabs(high[k]) * DRIFT
        t.margin[k] = share if share < DRIFT else DRIFT
