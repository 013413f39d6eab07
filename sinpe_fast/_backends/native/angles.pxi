# The sines and cosines of `position * frequency + phase`, for the `fourier` kernel.
#
# The lanes hold either a run of angles, each at its own position, or one angle at many positions.
# So each loop takes a `step` through the angles, which is a literal 1 or 0 once it is inlined.

cdef double RADIAN_HIGH, RADIAN_LOW, L0, L1, L2, L3, L4, L5, L6
RADIAN_HIGH, RADIAN_LOW = contract.RADIAN
L0, L1, L2, L3, L4, L5, L6 = contract.LONE_SINE
cdef double LONE_SINE_SHARE = contract.LONE_SINE_SHARE, PHASE_SHARE = contract.PHASE_SHARE
cdef double MOST_ANGLE = contract.MOST_ANGLE, LEAST_UNIT = contract.LEAST_UNIT
cdef uint64_t EXPONENT_BITS = contract.EXPONENT_BITS

cdef enum:
    MOST_LANES = 512
    VECTOR = 16  # the lanes are padded to a multiple of this, so that no loop has a scalar tail
    ROOM = MOST_LANES + VECTOR  # it also keeps the arrays out of each other's sets in the cache

cdef struct Lanes:
    # The angles. `unit` is the frequency's power of two, which the direct evaluation moves to the
    # position so that no exact product can overflow. `high` and `low` are the rest, in turns.
    double frequency[ROOM]
    double phase[ROOM]
    double unit[ROOM]
    double high[ROOM]
    double low[ROOM]
    double phase_high[ROOM]
    double phase_low[ROOM]
    # The same for the shortcut, in quarter turns.
    double quick_high[ROOM]
    double quick_low[ROOM]
    double quick_phase[ROOM]
    double floor[ROOM]
    # The positions, and their results.
    double positions[ROOM]
    double sin[ROOM]
    double cos[ROOM]
    uint64_t doubt[ROOM]
    double reach  # below this size a position may take the shortcut
    int quarters
    bint is_lone  # no cosine is wanted
    bint is_wide  # the results are for float64, and stay in `sin` and `cos`


cdef inline Py_ssize_t padded(Py_ssize_t n) noexcept nogil:
    return n + (-n & (VECTOR - 1))


cdef inline void pad(double* lanes, Py_ssize_t n) noexcept nogil:
    """Repeat the last of n lanes, so that the padding is no more in doubt than that lane."""
    cdef Py_ssize_t j
    cdef double last = lanes[n - 1]
    for j in range(VECTOR):
        lanes[n + j] = last


cdef inline double unless_vanishing(double x) noexcept nogil:
    return 0.0 if fabs(x) < VANISHING else x


cdef inline Sum exact_sum(double a, double b) noexcept nogil:
    cdef double total = a + b
    cdef double late = total - a
    return Sum(total, (a - (total - late)) + (b - late))


cdef inline Sum in_turns(double radians) noexcept nogil:
    cdef double high = radians * RADIAN_HIGH
    return exact_sum(high, product_error(radians, RADIAN_HIGH, high) + radians * RADIAN_LOW)


cdef void prepare_angles(Lanes* w, Py_ssize_t n) noexcept nogil:
    """Derive the rest from the first n of `frequency` and `phase`."""
    cdef Py_ssize_t k
    cdef Sum rate, shift
    cdef double unit, phase, odd = w.quarters & 1 if w.is_lone else 0
    cdef uint64_t has_nan = 0
    pad(w.frequency, n)
    pad(w.phase, n)
    for k in range(padded(n)):
        unit = max(double_of(bits_of(w.frequency[k]) & EXPONENT_BITS), LEAST_UNIT)
        phase = unless_vanishing(w.phase[k]) if fabs(w.phase[k]) < MOST_ANGLE else NAN
        rate, shift = in_turns(w.frequency[k] / unit), in_turns(phase)
        shift = exact_sum(shift.high - ((shift.high + ROUNDER) - ROUNDER), shift.low)
        w.phase[k], w.unit[k], w.high[k], w.low[k] = phase, unit, rate.high, rate.low
        w.phase_high[k], w.phase_low[k] = shift.high, shift.low
        w.quick_high[k], w.quick_low[k] = 4.0 * rate.high * unit, 4.0 * rate.low * unit
        w.quick_phase[k] = 4.0 * shift.high + odd
        w.floor[k] = SINE_FLOOR + PHASE_SHARE * (4.0 * fabs(shift.high) + odd)
        has_nan |= bits_of(MOST_ANGLE) - bits_of(fabs(phase))
    w.reach = 0.0 if has_nan >> 63 else 4.0 * shortcut_reach(w.quick_high, n)


cdef bint is_within_reach(Lanes* w, Py_ssize_t n) noexcept nogil:
    """Pad the first n positions, and return whether all may take the shortcut."""
    cdef Py_ssize_t j
    cdef uint64_t signs = 0, most = bits_of(w.reach)
    pad(w.positions, n)
    if w.is_wide or not HAS_FMA or not w.reach > 0:
        return False
    for j in range(padded(n)):  # the bits of positive doubles are in the order of their values
        signs |= most - bits_of(fabs(w.positions[j]))
    return signs >> 63 == 0


cdef inline inlined evaluate_lanes(
    Lanes* w, Py_ssize_t angle, Py_ssize_t step, Py_ssize_t first, Py_ssize_t stop
) noexcept nogil:
    """Evaluate some lanes directly, with the operations of `arithmetic`, in their order."""
    cdef Py_ssize_t j, k
    cdef Sum part, total
    cdef double rest, quadrant, product, quarters = w.quarters
    cdef bint is_inside
    for j in range(first, stop):
        k = angle + j * step
        part = part_of_turn(unless_vanishing(w.positions[j] * w.unit[k]), w.high[k], w.low[k])
        total = exact_sum(part.high, w.phase_high[k])
        reduce_part(Sum(total.high, part.low + (total.low + w.phase_low[k])), &rest, &quadrant)
        w.sin[j], w.cos[j] = rest, quadrant + quarters
    finish(&w.sin[first], &w.cos[first], stop - first)
    for j in range(first, stop):
        k = angle + j * step
        product = w.positions[j] * w.frequency[k]
        is_inside = (fabs(product) < MOST_ANGLE) & (fabs(product + w.phase[k]) < MOST_ANGLE)
        rest, quadrant = w.sin[j], w.cos[j]
        w.sin[j], w.cos[j] = rest if is_inside else NAN, quadrant if is_inside else NAN


cdef inline uint64_t quick_sine(double r, double rounded, double floor, float* sine) noexcept nogil:
    """Do as `quick_pair` for an angle that is reduced by half turns."""
    cdef double z = r * r
    cdef double z2 = z * z
    cdef double s = fma(z2, fma(z2, L6, fma(z, L5, L4)), fma(z, L3, L2))
    s = r * fma(z2, s, fma(z, L1, L0))
    sine[0] = <float>double_of(bits_of(s) ^ (bits_of(rounded) << 63))
    return spread(s, fma(fabs(s), LONE_SINE_SHARE, floor))


cdef inline inlined shortcut_lanes(
    Lanes* w, Py_ssize_t angle, Py_ssize_t step, floats sines, floats cosines, Py_ssize_t n,
    uint64_t* any_doubt,
) noexcept nogil:
    cdef Py_ssize_t j, k
    cdef uint64_t doubt = 0, own
    cdef double position, rounded, rest
    # Twice ROUNDER rounds to half turns. The quarters that it holds show in the quadrant alone.
    cdef double rounder = 2 * ROUNDER + (w.quarters & 2) if w.is_lone else ROUNDER + w.quarters
    for j in range(n):
        position, k = w.positions[j], angle + j * step
        rounded = fma(position, w.quick_high[k], w.quick_phase[k]) + rounder
        rest = fma(position, w.quick_high[k], rounder - rounded) + w.quick_phase[k]
        w.sin[j], w.cos[j] = fma(position, w.quick_low[k], rest), rounded
    if w.is_lone:
        for j in range(n):
            w.doubt[j] = own = quick_sine(w.sin[j], w.cos[j], w.floor[angle + j * step], &sines[j])
            doubt |= own
    else:
        for j in range(n):
            k = angle + j * step
            w.doubt[j] = own = quick_pair(w.sin[j], w.cos[j], w.floor[k], &sines[j], &cosines[j])
            doubt |= own
    any_doubt[0] = doubt


cdef inline bint is_in_doubt(uint64_t* doubts) noexcept nogil:
    cdef uint64_t doubt = 0
    cdef int j
    for j in range(VECTOR):
        doubt |= doubts[j]
    return doubt >> GUARD_BIT != 0


cdef inline inlined fill_lanes(
    Lanes* w, Py_ssize_t angle, Py_ssize_t step, bint quick, floats sines, floats cosines,
    Py_ssize_t n,
) noexcept nogil:
    """Compute n lanes and their padding. A zero is always in doubt, so only a vector is redone."""
    cdef Py_ssize_t first = 0, stop = padded(n), redone = VECTOR if quick else stop
    cdef uint64_t doubt
    if quick:
        shortcut_lanes(w, angle, step, sines, cosines, stop, &doubt)
        if doubt >> GUARD_BIT == 0:
            return
    while first < stop:
        if not quick or is_in_doubt(&w.doubt[first]):
            evaluate_lanes(w, angle, step, first, first + redone)
            if not w.is_wide:
                store[floats](sines + first, cosines + first, &w.sin[first], &w.cos[first], redone)
        first += redone


cdef void fill_angles(
    Lanes* w, bint quick, floats sines, floats cosines, Py_ssize_t n
) noexcept nogil:
    """Compute the first n angles, each at its own position."""
    fill_lanes(w, 0, 1, quick, sines, cosines, n)


cdef void fill_angle(
    Lanes* w, Py_ssize_t angle, bint quick, floats sines, floats cosines, Py_ssize_t n
) noexcept nogil:
    """Compute one angle at n positions."""
    fill_lanes(w, angle, 0, quick, sines, cosines, n)
