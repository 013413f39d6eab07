# The kernels for periodic features. ../phases.py explains them.

cdef int DIGIT_BITS = contract.DIGIT_BITS
cdef double RADIX = 2.0 ** DIGIT_BITS
cdef double MOST_GUESS = contract.MOST_GUESS

cdef enum:
    WAVE_ROWS = 256
    WAVE_PATCH = 64  # rows that are stepped and guarded together
    MOST_REPAIRS = 4  # of a patch's rows, one by one
    WAVE_VALUES = 4096  # computed before they are transposed into place

cdef struct Waves:  # of one period, for a block of rows
    uint64_t high[WAVE_ROWS]
    uint64_t low[WAVE_ROWS]
    uint64_t doubts[WAVE_PATCH]
    double sin[WAVE_ROWS]
    double cos[WAVE_ROWS]
    double first_sin[WAVE_ROWS]
    double first_cos[WAVE_ROWS]
    float columns[WAVE_VALUES]
    float staged[WAVE_VALUES]

cdef struct Division:
    int64_t quotient, rest


cdef inline int64_t nearest_integer(double x) noexcept nogil:
    return <int64_t>(bits_of(x + ROUNDER) - bits_of(ROUNDER))


cdef inline Division divide_near(uint64_t dividend, uint64_t divisor, double guess) noexcept nogil:
    """Divide, rounding down, given the quotient to within a half. The dividend may have wrapped."""
    cdef uint64_t quotient = nearest_integer(guess), rest = dividend - quotient * divisor
    cdef uint64_t under = rest >> 63
    return Division(<int64_t>(quotient - under), <int64_t>(rest + (divisor & -under)))


cdef void divide_all(
    integers quotients, integers rests, integers values, int64_t divisor, Py_ssize_t n
) noexcept nogil:
    """Divide, rounding down. Integer division does not vectorise, so doubles are tried first."""
    cdef Py_ssize_t j
    cdef double guess, inverse = 1.0 / divisor
    cdef uint64_t signs = 0
    cdef Division step
    for j in range(n):
        guess = as_double(values[j]) * inverse
        signs |= bits_of(MOST_GUESS - fabs(guess))
        step = divide_near(values[j], divisor, guess)
        quotients[j], rests[j] = step.quotient, step.rest
    if signs >> 63:
        for j in range(n):
            quotients[j], rests[j] = values[j] // divisor, values[j] % divisor
            if rests[j] < 0:
                quotients[j], rests[j] = quotients[j] - 1, rests[j] + divisor


cdef inline Division next_digit(int64_t rest, int64_t length, double scale) noexcept nogil:
    return divide_near(<uint64_t>rest << DIGIT_BITS, length, as_double(rest) * scale)


cdef void divide_fixed(
    integers first, integers second, integers ticks, int64_t length, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t j
    cdef double scale = RADIX / length
    cdef Division step
    divide_all(first, second, ticks, length, n)
    for j in range(n):
        step = next_digit(second[j], length, scale)
        first[j], second[j] = step.quotient, step.rest
    for j in range(n):  # two short loops run faster than one long one
        second[j] = next_digit(second[j], length, scale).quotient


cdef void divide_calendar(
    integers first, integers second, integers ticks, int64_t day, integers edges,
    Py_ssize_t count, Py_ssize_t n,
) noexcept nogil:
    cdef int64_t days[WAVE_ROWS]
    cdef int64_t lengths[WAVE_ROWS]
    cdef double scales[WAVE_ROWS]
    cdef Py_ssize_t j, index
    cdef int64_t rate = (<int64_t>count << 32) // edges[count], half = <int64_t>1 << 31
    cdef Division step
    divide_all(first, second, ticks, day, n)
    divide_all(lengths, days, first, edges[count], n)
    for j in range(n):
        index = (days[j] * rate + half) >> 32  # the nearest edge, were they evenly spaced
        index -= days[j] < edges[index]
        days[j], lengths[j] = days[j] - edges[index], edges[index + 1] - edges[index]
    for j in range(n):
        lengths[j] *= day
        scales[j] = RADIX / as_double(lengths[j])
        second[j] += days[j] * day
    for j in range(n):
        step = next_digit(second[j], lengths[j], scales[j])
        first[j], second[j] = step.quotient, step.rest
    for j in range(n):
        second[j] = next_digit(second[j], lengths[j], scales[j]).quotient


cdef void divide_ticks(
    int64_t* digits, int64_t* ticks, int64_t length, int64_t* edges, Py_ssize_t count, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t top = 0, rows
    while top < n:
        rows = min(n - top, <Py_ssize_t>WAVE_ROWS)
        if count > 0:
            divide_calendar(digits + top, digits + n + top, ticks + top, length, edges, count, rows)
        else:
            divide_fixed(digits + top, digits + n + top, ticks + top, length, rows)
        top += rows


def phases_of_ticks(out, ticks, int64_t length, edges, /):
    cdef int64_t* digits = <int64_t*>PyArray_BYTES(fields(out))
    cdef int64_t* given = <int64_t*>PyArray_BYTES(fields(ticks))
    cdef int64_t* starts = <int64_t*>PyArray_BYTES(fields(edges))
    cdef Py_ssize_t n = PyArray_DIM(fields(ticks), 0), count = PyArray_DIM(fields(edges), 0) - 1
    with nogil:
        divide_ticks(digits, given, length, starts, count, n)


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
    cdef uint64_t turn, one = 1
    cdef double radians = TWO_PI * 2.0 ** -66
    for j in range(n):
        turn = harmonic * high[j] + ((harmonic * low[j] + (one << 31)) >> 32)
        cosines[j] = double_of((turn + (one << 61)) >> 62)
        sines[j] = as_double(<int64_t>(turn << 2)) * radians
    finish(sines, cosines, n)


cdef bint step_harmonic(
    doubles sines, doubles cosines, doubles first_sin, doubles first_cos, floats out_sin,
    floats out_cos, words doubts, Py_ssize_t n,
) noexcept nogil:
    """Turn each pair by its first harmonic; return whether all are sure to have the direct bits."""
    cdef Py_ssize_t j
    cdef uint64_t doubt = 0
    cdef double s, c
    for j in range(n):
        s = multiply_add(sines[j], first_cos[j], cosines[j] * first_sin[j])
        c = multiply_add(cosines[j], first_cos[j], -(sines[j] * first_sin[j]))
        doubts[j] = spread(s, DRIFT) | spread(c, DRIFT)
        doubt |= doubts[j]
        sines[j], cosines[j], out_sin[j], out_cos[j] = s, c, <float>s, <float>c
    return doubt >> GUARD_BIT == 0


cdef bint step_and_repair(
    Waves* w, uint64_t harmonic, float* sines, float* cosines, Py_ssize_t top, Py_ssize_t n
) noexcept nogil:
    """Step to the next harmonic and redo the rows that fail the guard. If many do, return False."""
    cdef Py_ssize_t j
    cdef uint64_t count = 0
    if step_harmonic(
        w.sin + top, w.cos + top, w.first_sin + top, w.first_cos + top, sines + top, cosines + top,
        w.doubts, n,
    ):
        return True
    for j in range(n):
        count += (0 - (w.doubts[j] >> GUARD_BIT)) >> 63
    if count > MOST_REPAIRS:
        return False
    j = top
    while count:
        if w.doubts[j - top] >> GUARD_BIT:
            evaluate_harmonic(w.high + j, w.low + j, harmonic, w.sin + j, w.cos + j, 1)
            sines[j], cosines[j] = <float>w.sin[j], <float>w.cos[j]
            count -= 1
        j += 1
    return True


cdef void next_harmonic(
    Waves* w, uint64_t harmonic, float* sines, float* cosines, Py_ssize_t rows, int element
) noexcept nogil:
    """Compute the next harmonic. Below float64 it turns the previous one, under the guard."""
    cdef bint steps = element != FLOAT64 and harmonic % RUN_ROWS != 1
    cdef Py_ssize_t j = 0, n
    while j < rows:
        n = min(rows - j, <Py_ssize_t>WAVE_PATCH)
        if not (steps and step_and_repair(w, harmonic, sines, cosines, j, n)):
            evaluate_harmonic(w.high + j, w.low + j, harmonic, w.sin + j, w.cos + j, n)
            if element != FLOAT64:
                store[floats](sines + j, cosines + j, w.sin + j, w.cos + j, n)
        j += n
    if harmonic == 1:
        store[doubles](w.first_sin, w.first_cos, w.sin, w.cos, rows)


cdef void fill_waves(
    Encoding* encoding, Waves* w, char* out, int64_t* digits, int64_t* counts, Py_ssize_t periods,
    Py_ssize_t n, Py_ssize_t height,
) noexcept nogil:
    cdef Py_ssize_t period, harmonic, j, width = 0
    cdef int64_t* second
    cdef float* sines
    cdef float* cosines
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
            prefetch(ahead, share)  # a little at a time, so that memory works while we compute
            ahead += share
            sines = column_for(encoding, out, width, w.columns + width * height, n)
            cosines = column_for(encoding, out, width + 1, w.columns + (width + 1) * height, n)
            next_harmonic(w, harmonic, sines, cosines, n, encoding.element)
            store_column(encoding, out, width, sines, w.sin, n)
            store_column(encoding, out, width + 1, cosines, w.cos, n)
            width += 2
            if width * height == WAVE_VALUES or encoding.is_column_major:
                transpose_columns(encoding, out, w.columns, height, w.staged, n, width)
                out, width = out + width * encoding.column_bytes, 0
    if width:
        transpose_columns(encoding, out, w.columns, height, w.staged, n, width)


cdef void fill_harmonics(
    Encoding* encoding, Waves* w, int64_t* digits, int64_t* counts, Py_ssize_t periods
) noexcept nogil:
    cdef Py_ssize_t top = 0, height = WAVE_ROWS if encoding.is_column_major else WAVE_PATCH
    while top < encoding.rows:
        fill_waves(
            encoding, w, encoding.out + top * encoding.row_bytes, digits + top, counts, periods,
            min(encoding.rows - top, height), height,
        )
        top += height
    if encoding.stream:
        end_streaming()


def harmonics(out, digits, counts, int element, bint stream=False, /):
    cdef Encoding encoding
    set_rows(&encoding, fields(out), element)
    encoding.stream = stream
    cdef int64_t* given = <int64_t*>PyArray_BYTES(fields(digits))
    cdef int64_t* how_many = <int64_t*>PyArray_BYTES(fields(counts))
    cdef Py_ssize_t periods = PyArray_DIM(fields(counts), 0)
    cdef char* memory = <char*>malloc(sizeof(Waves) + 63)
    if memory == NULL:
        raise MemoryError
    with nogil:
        fill_harmonics(&encoding, <Waves*>cache_aligned(memory), given, how_many, periods)
    free(memory)
