# Direct evaluation, which defines every value. contract.py explains the constants.

cdef double S0, S1, S2, S3, S4, S5, C0, C1, C2, C3, C4, C5
S0, S1, S2, S3, S4, S5 = contract.SINE
C0, C1, C2, C3, C4, C5 = contract.COSINE
cdef double TWO_PI = contract.TWO_PI
cdef double ROUNDER = contract.ROUNDER
cdef double SPLITTER = contract.SPLITTER
cdef double VANISHING = contract.VANISHING


cdef inline double product_error(double a, double b, double product) noexcept nogil:
    """Return a * b - product, exactly."""
    if HAS_FMA:
        return fma(a, b, -product)
    cdef double a_top = a * SPLITTER - (a * SPLITTER - a)
    cdef double b_top = b * SPLITTER - (b * SPLITTER - b)
    cdef double a_rest = a - a_top, b_rest = b - b_top
    return a_top * b_top - product + a_top * b_rest + a_rest * b_top + a_rest * b_rest


cdef struct Sum:  # a number that is the sum of two doubles
    double high, low


# The next four repeat `arithmetic.reduced_sincos` operation for operation; the order fixes the
# bits. Two short loops keep more iterations in flight than one long one.

cdef inline Sum part_of_turn(double position, double high, double low) noexcept nogil:
    cdef double turns = position * high
    cdef double error = product_error(position, high, turns) + position * low
    return Sum(turns - ((turns + ROUNDER) - ROUNDER), error)


cdef inline void reduce_part(Sum part, double* angle, double* quadrant) noexcept nogil:
    cdef double rounded = 4.0 * (part.high + part.low) + ROUNDER
    angle[0] = ((part.high - 0.25 * (rounded - ROUNDER)) + part.low) * TWO_PI
    quadrant[0] = rounded


cdef inline void reduce(
    double position, double high, double low, double* angle, double* quadrant
) noexcept nogil:
    reduce_part(part_of_turn(position, high, low), angle, quadrant)


cdef void finish(doubles sines, doubles cosines, Py_ssize_t n) noexcept nogil:
    """Turn reduced angles and their quadrants into sines and cosines, in place."""
    cdef Py_ssize_t k
    cdef double x, z, z2, z4, s, c
    cdef uint64_t quadrant, swap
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


cdef void evaluate(
    double position, doubles high, doubles low, doubles sines, doubles cosines, Py_ssize_t n
) noexcept nogil:
    """Evaluate n pairs at one position, which is zero if it vanishes."""
    cdef Py_ssize_t k
    for k in range(n):
        reduce(position, high[k], low[k], &sines[k], &cosines[k])
    finish(sines, cosines, n)


cdef void evaluate_column(
    doubles positions, double high, double low, doubles sines, doubles cosines, Py_ssize_t n
) noexcept nogil:
    """Evaluate one pair at n positions."""
    cdef Py_ssize_t j
    cdef double position
    for j in range(n):
        position = 0.0 if fabs(positions[j]) < VANISHING else positions[j]
        reduce(position, high, low, &sines[j], &cosines[j])
    finish(sines, cosines, n)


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
