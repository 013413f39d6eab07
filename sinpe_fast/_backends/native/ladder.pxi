# A ladder of frequencies, in 192-bit arithmetic. It does as `powers` and `prepare` in
# _spec/frequencies.py, whose integers take most of the time of a Rope with a new base.

from libc.math cimport ldexp

cdef enum:
    LIMBS = 6

cdef struct Wide:  # limbs times 2^exponent; the last limb is the highest, and has its top bit set
    uint32_t limbs[LIMBS]
    int64_t exponent


cdef Wide read_wide(mantissa, int64_t exponent) except *:
    cdef Wide wide
    cdef int i, spare = 32 * LIMBS - mantissa.bit_length()
    cdef bytes digits = (mantissa << spare).to_bytes(4 * LIMBS, "little")
    cdef const uint8_t* byte = digits
    for i in range(LIMBS):
        wide.limbs[i] = byte[0] | byte[1] << 8 | byte[2] << 16 | <uint32_t>byte[3] << 24
        byte += 4
    wide.exponent = exponent - spare
    return wide


cdef Wide wide_product(Wide* a, Wide* b) noexcept nogil:
    cdef uint32_t full[2 * LIMBS]
    cdef uint64_t carry
    cdef int i, j
    memset(full, 0, sizeof(full))
    for i in range(LIMBS):
        carry = 0
        for j in range(LIMBS):
            carry += <uint64_t>a.limbs[i] * b.limbs[j] + full[i + j]
            full[i + j], carry = <uint32_t>carry, carry >> 32
        full[i + LIMBS] = <uint32_t>carry
    cdef int shift = 1 - (full[2 * LIMBS - 1] >> 31)
    cdef Wide product
    for i in range(LIMBS):
        product.limbs[i] = (<uint64_t>full[i + LIMBS] << 32 | full[i + LIMBS - 1]) >> (32 - shift)
    product.exponent = a.exponent + b.exponent + 32 * LIMBS - shift
    return product


cdef double nearest_double(uint64_t top, uint64_t middle, uint64_t bottom) noexcept nogil:
    """Round an integer of three words, the first of which is below 2^63."""
    cdef int shift = 0
    while top >> 62 == 0 and shift < 192:
        top, middle, bottom = top << 1 | middle >> 63, middle << 1 | bottom >> 63, bottom << 1
        shift += 1
    return ldexp(<double><int64_t>(top | ((middle | bottom) != 0)), 128 - shift)


cdef void split_wide(Wide* wide, double* high, double* low) noexcept nogil:
    """Write the nearest double and the nearest to the rest, or zeros if the number vanishes."""
    cdef uint64_t top = <uint64_t>wide.limbs[5] << 32 | wide.limbs[4]
    cdef uint64_t middle = <uint64_t>wide.limbs[3] << 32 | wide.limbs[2]
    cdef uint64_t bottom = <uint64_t>wide.limbs[1] << 32 | wide.limbs[0]
    cdef uint64_t up = top >> 10 & 1, flip = -up  # no frequency in turns is a tie
    cdef int exponent = <int>max(wide.exponent, -2000)
    high[0] = ldexp(<double><int64_t>((top >> 11) + up), exponent + 139)
    # Flipping the bits of the rest negates it, to within its last bit. It then moves up by 52 bits.
    top, middle, bottom = (top ^ flip) & 0x3ff, middle ^ flip, bottom ^ flip
    top, middle, bottom = top << 52 | middle >> 12, middle << 52 | bottom >> 12, bottom << 52
    cdef double rest = nearest_double(top, middle, bottom)
    low[0] = ldexp(-rest if up else rest, exponent - 52)
    if high[0] < VANISHING:
        high[0] = low[0] = 0.0


def ladder(waves, first, ratio, /):
    """Fill the HIGH and LOW rows with first * ratio^k. Each is a mantissa and a power of two."""
    cdef Frequencies out = read_waves(waves)
    cdef Wide value = read_wide(first[0], first[1]), factor = read_wide(ratio[0], ratio[1])
    cdef Py_ssize_t k
    for k in range(out.pairs):
        split_wide(&value, out.values + HIGH * out.pairs + k, out.values + LOW * out.pairs + k)
        value = wide_product(&value, &factor)
