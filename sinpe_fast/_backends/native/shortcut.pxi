# A guarded shortcut to float32 for positions that belong to no run: fused operations and
# shorter polynomials, about two thirds of the work of direct evaluation.

from libc.math cimport fabs, fma
from libc.stdint cimport uint32_t

cdef extern from "machine.h" nogil:
    uint32_t bits_of_float "sinpe_float_bits"(float)
    float float_of "sinpe_float"(uint32_t)

# Chebyshev fits in quarter turns r, for |r| <= 0.5001 with z = r^2, lowest power first:
# the sine is r P(z) within 2^-47.5 of itself, and the cosine is Q(z) within 2^-43.5.
cdef double P0 = 1.57079632679489, P1 = -0.6459640975043052, P2 = 0.07969262615560158
cdef double P3 = -0.004681752589609673, P4 = 0.00016042925554107289, P5 = -3.556369369671492e-06
cdef double Q0 = 0.9999999999999443, Q1 = -1.2337005501201272, Q2 = 0.2536695071525107
cdef double Q3 = -0.020863467986971574, Q4 = 0.0009191616584317033, Q5 = -2.4850823803776478e-05
# The margins cover the fits and the roundings of both methods. Within MOST_TURNS, both
# reduce the angle to within 2^-73, besides an error in proportion to the rest.
cdef double SINE_SHARE = 2.0 ** -45, SINE_FLOOR = 2.0 ** -70, COSINE_MARGIN = 2.0 ** -43
cdef double MOST_TURNS = 2.0 ** 28


cdef double shortcut_reach(double* high, Py_ssize_t pairs) noexcept nogil:
    """Return the size of position below which the margins hold."""
    cdef Py_ssize_t k
    cdef uint64_t fastest = bits_of(1.0 / MOST_TURNS)
    for k in range(pairs):  # bit patterns order as the sizes do, and their maximum vectorises
        fastest = max(fastest, bits_of(fabs(high[k])))
    return MOST_TURNS / double_of(fastest) if HAS_FMA else 0.0


cdef inline uint64_t quick_pair(
    double r, double rounded, float* sine, float* cosine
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
    return spread(s, fma(fabs(s), SINE_SHARE, SINE_FLOOR)) | spread(c, COSINE_MARGIN)


cdef bint shortcut(
    Tile* t, double position, doubles high, doubles low, floats out_sin, floats out_cos,
    Py_ssize_t n,
) noexcept nogil:
    """Write n pairs as `store` does; return whether they are sure to have the direct bits."""
    cdef Py_ssize_t k
    cdef uint64_t doubt = 0
    cdef double quarters = 4.0 * position, rounded
    for k in range(n):  # a loop of its own, as in `evaluate`
        rounded = fma(quarters, high[k], ROUNDER)
        t.sin[k] = fma(quarters, low[k], fma(quarters, high[k], ROUNDER - rounded))
        t.cos[k] = rounded
    if out_cos == NULL:
        for k in range(n):
            doubt |= quick_pair(t.sin[k], t.cos[k], &out_sin[2 * k], &out_sin[2 * k + 1])
    else:
        for k in range(n):
            doubt |= quick_pair(t.sin[k], t.cos[k], &out_sin[k], &out_cos[k])
    return doubt >> GUARD_BIT == 0
