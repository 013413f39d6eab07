# The kernels for periodic features. They repeat ../phases.py, which explains them.

from libc.stdint cimport int64_t
from libc.stdlib cimport free, malloc

cdef int DIGIT_BITS = contract.DIGIT_BITS
cdef double RADIX = 2.0 ** DIGIT_BITS

cdef enum:
    WAVE_ROWS = 64
    MOST_REPAIRS = 4  # of a block's rows, one by one
    WAVE_COLUMNS = 64  # computed before they are transposed into place

cdef struct Waves:  # of one period, for a block of rows
    uint64_t high[WAVE_ROWS]
    uint64_t low[WAVE_ROWS]
    uint64_t doubts[WAVE_ROWS]
    double sin[WAVE_ROWS]
    double cos[WAVE_ROWS]
    double first_sin[WAVE_ROWS]
    double first_cos[WAVE_ROWS]
    float columns[WAVE_COLUMNS * WAVE_ROWS]
    float staged[WAVE_COLUMNS * WAVE_ROWS]


cdef inline int64_t floor_rest(int64_t a, int64_t b) noexcept nogil:
    cdef int64_t rest = a % b
    return rest + b if rest < 0 else rest


cdef inline int64_t next_digit(int64_t* rest, int64_t length, double scale) noexcept nogil:
    cdef int64_t digit = <int64_t>(rest[0] * scale)
    cdef int64_t left = <int64_t>((<uint64_t>rest[0] << DIGIT_BITS) - <uint64_t>digit * length)
    if <uint64_t>left >= <uint64_t>length:
        digit, left = (digit - 1, left + length) if left < 0 else (digit + 1, left - length)
    rest[0] = left
    return digit


cdef void divide_ticks(
    int64_t* out, int64_t* ticks, Py_ssize_t n, int64_t unit, int64_t* edges, Py_ssize_t count
) noexcept nogil:
    cdef Py_ssize_t i, index
    cdef int64_t rest = 0, length = unit, days, last = 0, step
    cdef double scale = RADIX / length
    cdef int64_t left
    for i in range(n):
        # A value in the same period as the one before it needs no division. Signs that differ
        # could make the step wrap.
        step = <int64_t>(<uint64_t>ticks[i] - <uint64_t>last)
        if i and (ticks[i] ^ last) >= 0 and -rest <= step < length - rest:
            rest += step
        else:
            rest = floor_rest(ticks[i], unit)
            if count > 0:
                days = floor_rest(ticks[i] // unit - (ticks[i] < 0 and rest != 0), edges[count])
                index = days * count // edges[count]
                index += (days >= edges[index + 1]) - (days < edges[index])
                rest += (days - edges[index]) * unit
                length = (edges[index + 1] - edges[index]) * unit
                scale = RADIX / length
        last, left = ticks[i], rest
        out[i] = next_digit(&left, length, scale)
        out[n + i] = next_digit(&left, length, scale)


def phases_of_ticks(out, ticks, int64_t length, edges, /):
    cdef int64_t* digits = <int64_t*>PyArray_BYTES(fields(out))
    cdef int64_t* given = <int64_t*>PyArray_BYTES(fields(ticks))
    cdef int64_t* starts = <int64_t*>PyArray_BYTES(fields(edges))
    cdef Py_ssize_t n = PyArray_DIM(fields(ticks), 0), count = PyArray_DIM(fields(edges), 0) - 1
    with nogil:
        divide_ticks(digits, given, n, length, starts, count)


cdef inline int64_t nearest_multiple(double* value, double length) noexcept nogil:
    cdef double rounded = value[0] / length + ROUNDER, count = rounded - ROUNDER
    cdef double product = count * length
    value[0] = ((value[0] - product) - product_error(count, length, product)) * RADIX
    return <int64_t>(bits_of(rounded) - bits_of(ROUNDER))


cdef void divide_reals(
    words first, words second, doubles values, double length, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t i
    cdef double rest
    cdef int64_t digit
    for i in range(n):
        rest = values[i]
        nearest_multiple(&rest, length)
        first[i] = nearest_multiple(&rest, length)
        digit = nearest_multiple(&rest, length)
        second[i] = digit - (bits_of(rest + 0.0) >> 63)


def phases_of_reals(out, values, double length, /):
    cdef uint64_t* digits = <uint64_t*>PyArray_BYTES(fields(out))
    cdef double* given = <double*>PyArray_BYTES(fields(values))
    cdef Py_ssize_t n = PyArray_DIM(fields(values), 0)
    with nogil:
        divide_reals(digits, digits + n, given, length, n)


cdef void evaluate_harmonic(
    words high, words low, uint64_t harmonic, doubles sines, doubles cosines, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t j
    cdef uint64_t turn, one = 1, word = (one << 32) - 1
    cdef double radians = TWO_PI * 2.0 ** -66, top, bottom
    for j in range(n):
        turn = harmonic * high[j] + ((harmonic * low[j] + (one << 31)) >> 32)
        cosines[j] = double_of((turn + (one << 61)) >> 62)
        # Before AVX-512 no vector converts an int64. Its halves go into two doubles' low bits.
        turn <<= 2
        top = double_of(bits_of(2.0 ** 84) | (turn >> 32 ^ one << 31)) - (2.0 ** 84 + 2.0 ** 63)
        bottom = double_of(bits_of(2.0 ** 52) | (turn & word)) - 2.0 ** 52
        sines[j] = (top + bottom) * radians
    finish(sines, cosines, n)


cdef uint64_t step_harmonic(
    doubles sines, doubles cosines, doubles first_sin, doubles first_cos, floats out_sin,
    floats out_cos, words doubts, Py_ssize_t n,
) noexcept nogil:
    """Turn each pair by its first harmonic; return how many may not have the direct bits."""
    cdef Py_ssize_t j
    cdef uint64_t count = 0
    cdef double s, c
    for j in range(n):
        s = multiply_add(sines[j], first_cos[j], cosines[j] * first_sin[j])
        c = multiply_add(cosines[j], first_cos[j], -(sines[j] * first_sin[j]))
        doubts[j] = (spread(s, DRIFT) | spread(c, DRIFT)) >> GUARD_BIT
        count += (0 - doubts[j]) >> 63
        sines[j], cosines[j], out_sin[j], out_cos[j] = s, c, <float>s, <float>c
    return count


cdef bint step_and_repair(Waves* w, uint64_t harmonic, float* sines, Py_ssize_t n) noexcept nogil:
    """Every exact zero fails the guard. Redo a few such rows; for many, return False."""
    cdef Py_ssize_t j = 0
    cdef uint64_t count = step_harmonic(
        w.sin, w.cos, w.first_sin, w.first_cos, sines, sines + WAVE_ROWS, w.doubts, n
    )
    if count > MOST_REPAIRS:
        return False
    while count:
        if w.doubts[j]:
            evaluate_harmonic(w.high + j, w.low + j, harmonic, w.sin + j, w.cos + j, 1)
            sines[j], sines[WAVE_ROWS + j] = <float>w.sin[j], <float>w.cos[j]
            count -= 1
        j += 1
    return True


cdef void fill_waves(
    Encoding* encoding, Waves* w, char* out, int64_t* digits, int64_t* counts, Py_ssize_t periods,
    Py_ssize_t n,
) noexcept nogil:
    """Fill n rows. Below float64, a harmonic is the last one turned, under the usual guard."""
    cdef Py_ssize_t period, harmonic, j, width = 0
    cdef int64_t* second
    cdef float* sines
    cdef double* wide
    cdef char* ahead = out
    cdef bint is_contiguous = encoding.row_bytes == encoding.width * encoding.item_bytes
    cdef Py_ssize_t share = 2 * n * encoding.item_bytes * is_contiguous
    for period in range(periods):
        second = digits + encoding.rows
        for j in range(n):
            w.high[j] = (<uint64_t>digits[j] << (64 - DIGIT_BITS)) + <uint64_t>(second[j] >> 32)
            w.low[j] = <uint32_t>second[j]
        digits = second + encoding.rows
        for harmonic in range(1, counts[period] + 1):
            sines = w.columns + width * WAVE_ROWS
            prefetch(ahead, share)  # a little at a time, so that memory works while we compute
            ahead += share
            if encoding.element == FLOAT64 or harmonic % RUN_ROWS == 1 or not step_and_repair(
                w, harmonic, sines, n
            ):
                evaluate_harmonic(w.high, w.low, harmonic, w.sin, w.cos, n)
                store[floats](sines, sines + WAVE_ROWS, w.sin, w.cos, n)
            if harmonic == 1:
                store[doubles](w.first_sin, w.first_cos, w.sin, w.cos, n)
            if encoding.element == FLOAT64:
                for j in range(n):
                    wide = <double*>(out + j * encoding.row_bytes) + width
                    wide[0], wide[1] = w.sin[j], w.cos[j]
            width += 2
            if width == WAVE_COLUMNS:
                store_columns(encoding, out, w.columns, WAVE_ROWS, w.staged, n, width)
                out, width = out + width * encoding.item_bytes, 0
    if width:
        store_columns(encoding, out, w.columns, WAVE_ROWS, w.staged, n, width)


def harmonics(out, digits, counts, int element, /):
    cdef Encoding encoding
    set_rows(&encoding, fields(out), element)
    cdef int64_t* given = <int64_t*>PyArray_BYTES(fields(digits))
    cdef int64_t* how_many = <int64_t*>PyArray_BYTES(fields(counts))
    cdef Py_ssize_t top = 0, periods = PyArray_DIM(fields(counts), 0)
    cdef char* memory = <char*>malloc(sizeof(Waves) + 63)
    if memory == NULL:
        raise MemoryError
    with nogil:
        while top < encoding.rows:
            fill_waves(
                &encoding, <Waves*>cache_aligned(memory), encoding.out + top * encoding.row_bytes,
                given + top, how_many, periods, min(encoding.rows - top, <Py_ssize_t>WAVE_ROWS),
            )
            top += WAVE_ROWS
    free(memory)
