# A guarded shortcut to float32 for positions that belong to no run: fused operations and
# shorter polynomials, about two thirds of the work of direct evaluation.

cdef double P0, P1, P2, P3, P4, P5, Q0, Q1, Q2, Q3, Q4, Q5
P0, P1, P2, P3, P4, P5 = contract.QUICK_SINE
Q0, Q1, Q2, Q3, Q4, Q5 = contract.QUICK_COSINE
cdef double SINE_SHARE = contract.SINE_SHARE, SINE_FLOOR = contract.SINE_FLOOR
cdef double COSINE_MARGIN = contract.COSINE_MARGIN, MOST_TURNS = contract.MOST_TURNS


cdef double shortcut_reach(double* high, Py_ssize_t pairs) noexcept nogil:
    """Return the size of position below which the margins hold."""
    cdef Py_ssize_t k
    cdef uint64_t fastest = bits_of(1.0 / MOST_TURNS)
    for k in range(pairs):  # comparing the bits gives the same order, and vectorises
        fastest = max(fastest, bits_of(fabs(high[k])))
    return MOST_TURNS / double_of(fastest)


cdef inline uint64_t quick_pair(
    double r, double rounded, double floor, float* sine, float* cosine
) noexcept nogil:
    """Write one pair from its reduced angle, and return the bits that are in doubt."""
    cdef double z = r * r
    cdef double z2 = z * z
    cdef double s = r * fma(z2, fma(z2, fma(z, P5, P4), fma(z, P3, P2)), fma(z, P1, P0))
    cdef double c = fma(z2, fma(z2, fma(z, Q5, Q4), fma(z, Q3, Q2)), fma(z, Q1, Q0))
    cdef uint32_t quadrant = <uint32_t>bits_of(rounded), one = 1, two = 2
    cdef uint32_t s_bits = bits_of_float(<float>s), c_bits = bits_of_float(<float>c)
    cdef uint32_t swap = (s_bits ^ c_bits) & -(quadrant & one)
    sine[0] = float_of(s_bits ^ swap ^ ((quadrant & two) << 30))
    cosine[0] = float_of(c_bits ^ swap ^ (((quadrant + one) & two) << 30))
    return spread(s, fma(fabs(s), SINE_SHARE, floor)) | spread(c, COSINE_MARGIN)


cdef inline void reduce_quickly(
    double position, double high, double low, double* rest, double* quadrant
) noexcept nogil:
    cdef double quarters = 4.0 * position, rounded = fma(quarters, high, ROUNDER)
    rest[0] = fma(quarters, low, fma(quarters, high, ROUNDER - rounded))
    quadrant[0] = rounded


cdef bint quick_pairs(
    doubles rests, doubles quadrants, floats out_sin, floats out_cos, Py_ssize_t n
) noexcept nogil:
    """Write n pairs as `store` does; return whether they are sure to have the direct bits."""
    cdef Py_ssize_t k
    cdef uint64_t doubt = 0
    if out_cos == NULL:
        for k in range(n):
            doubt |= quick_pair(
                rests[k], quadrants[k], SINE_FLOOR, &out_sin[2 * k], &out_sin[2 * k + 1]
            )
    else:
        for k in range(n):
            doubt |= quick_pair(rests[k], quadrants[k], SINE_FLOOR, &out_sin[k], &out_cos[k])
    return doubt >> GUARD_BIT == 0


cdef bint shortcut(
    Tile* t, double position, doubles high, doubles low, floats out_sin, floats out_cos,
    Py_ssize_t n,
) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(n):  # two short loops run faster than one long one
        reduce_quickly(position, high[k], low[k], &t.sin[k], &t.cos[k])
    return quick_pairs(t.sin, t.cos, out_sin, out_cos, n)


cdef bint shortcut_column(
    doubles positions, double high, double low, double* rests, double* quadrants, floats sines,
    floats cosines, Py_ssize_t n,
) noexcept nogil:
    cdef Py_ssize_t j
    for j in range(n):
        reduce_quickly(positions[j], high, low, &rests[j], &quadrants[j])
    return quick_pairs(rests, quadrants, sines, cosines, n)
