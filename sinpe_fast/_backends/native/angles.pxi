# The sines and cosines of `position * frequency + phase`, for the `fourier` kernel.
#
# From one lane to the next, the angle may change, or the position, or both. So each loop takes
# `Moves`, whose fields are a literal 1 or 0 once it is inlined.

cdef double RADIAN_HIGH, RADIAN_LOW, L0, L1, L2, L3, L4, L5, L6
RADIAN_HIGH, RADIAN_LOW = contract.RADIAN
L0, L1, L2, L3, L4, L5, L6 = contract.LONE_SINE
cdef double LONE_SINE_SHARE = contract.LONE_SINE_SHARE, PHASE_SHARE = contract.PHASE_SHARE
cdef double ANGLE_SHARE = contract.ANGLE_SHARE, LEAST_QUICK, MOST_QUICK
LEAST_QUICK, MOST_QUICK = contract.QUICK_ANGLES
cdef double MOST_ANGLE = contract.MOST_ANGLE, LEAST_UNIT = contract.LEAST_UNIT
cdef uint64_t EXPONENT_BITS = contract.EXPONENT_BITS

cdef enum:
    MOST_LANES = 512
    VECTOR = 16  # the lanes are padded to a multiple of this, so that no loop has a scalar tail
    ROOM = MOST_LANES + VECTOR  # it also keeps the arrays out of each other's sets in the cache

cdef struct Moves:
    Py_ssize_t angle, position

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
    uint64_t least, most  # the bits of the sizes of position that may take the shortcut, as 0 may
    int quarters
    bint has_shortcut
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


cdef inline bint are_within(double* x, Py_ssize_t n, uint64_t least, uint64_t most) noexcept nogil:
    """Return whether each size is zero, or between two whose bits are given. NaN is not."""
    cdef Py_ssize_t j
    cdef uint64_t signs = 0, size
    for j in range(n):  # the bits of positive doubles are in the order of their values
        size = bits_of(fabs(x[j]))
        signs |= (most - size) | (size - least if size else 0)
    return signs >> 63 == 0


cdef void find_reach(Lanes* w, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t k
    cdef uint64_t slowest = bits_of(1.0), fastest = bits_of(LEAST_QUICK), size
    for k in range(n):
        size = bits_of(fabs(w.frequency[k]))
        slowest, fastest = min(slowest, size if size else bits_of(1.0)), max(fastest, size)
    w.least = bits_of(LEAST_QUICK / double_of(slowest))
    w.most = bits_of(MOST_QUICK / double_of(fastest))
    w.has_shortcut = (
        HAS_FMA and not w.is_wide and fastest < bits_of(MOST_ANGLE)
        and are_within(w.phase, n, bits_of(LEAST_QUICK), bits_of(MOST_QUICK))
    )


cdef void prepare_angles(Lanes* w, Py_ssize_t n) noexcept nogil:
    """Derive the rest from the first n of `frequency` and `phase`."""
    cdef Py_ssize_t k
    cdef Sum rate, shift
    cdef double unit, phase, odd = w.quarters & 1 if w.is_lone else 0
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
        w.floor[k] = PHASE_SHARE * (4.0 * fabs(shift.high) + odd)
    find_reach(w, padded(n))


cdef inline bint is_within_reach(Lanes* w, Py_ssize_t n) noexcept nogil:
    """Return whether the first n positions may all take the shortcut."""
    return w.has_shortcut and are_within(w.positions, n, w.least, w.most)


cdef inline inlined evaluate_lanes(
    Lanes* w, Py_ssize_t angle, Moves moves, Py_ssize_t n
) noexcept nogil:
    """Evaluate n lanes directly, with the operations of `arithmetic`, in their order."""
    cdef Py_ssize_t j, k
    cdef Sum part, total
    cdef double rest, quadrant, position, product, sine, cosine, quarters = w.quarters
    cdef bint is_inside
    for j in range(n):
        k, position = angle + j * moves.angle, w.positions[j * moves.position]
        part = part_of_turn(unless_vanishing(position * w.unit[k]), w.high[k], w.low[k])
        total = exact_sum(part.high, w.phase_high[k])
        reduce_part(Sum(total.high, part.low + (total.low + w.phase_low[k])), &rest, &quadrant)
        w.sin[j], w.cos[j] = rest, quadrant + quarters
    finish(w.sin, w.cos, n)
    for j in range(n):
        k, sine, cosine = angle + j * moves.angle, w.sin[j], w.cos[j]
        product = w.positions[j * moves.position] * w.frequency[k]
        is_inside = (fabs(product) < MOST_ANGLE) & (fabs(product + w.phase[k]) < MOST_ANGLE)
        w.sin[j], w.cos[j] = sine if is_inside else NAN, cosine if is_inside else NAN


cdef struct Reduced:  # an angle in quarter turns
    double rounded  # with the rounder still added
    double rest, floor


cdef inline Reduced reduce_lane(
    Lanes* w, Py_ssize_t k, double position, double rounder
) noexcept nogil:
    cdef double angle = fma(position, w.quick_high[k], w.quick_phase[k])
    cdef double rounded = angle + rounder
    cdef double rest = fma(position, w.quick_high[k], rounder - rounded) + w.quick_phase[k]
    rest = fma(position, w.quick_low[k], rest)
    return Reduced(rounded, rest, fma(fabs(angle), ANGLE_SHARE, w.floor[k]))


cdef inline uint64_t quick_sine(double r, double rounded, double floor, float* sine) noexcept nogil:
    """Do as `quick_pair` for an angle that is reduced by half turns."""
    cdef double z = r * r
    cdef double z2 = z * z
    cdef double s = fma(z2, fma(z2, L6, fma(z, L5, L4)), fma(z, L3, L2))
    s = r * fma(z2, s, fma(z, L1, L0))
    sine[0] = <float>double_of(bits_of(s) ^ (bits_of(rounded) << 63))
    return spread(s, fma(fabs(s), LONE_SINE_SHARE, floor))


cdef inline inlined shortcut_lanes(
    Lanes* w, Py_ssize_t angle, Moves moves, floats sines, floats cosines, Py_ssize_t n,
    bint* is_sure,
) noexcept nogil:
    cdef Py_ssize_t j, k
    cdef uint64_t doubt = 0
    cdef Reduced turned
    cdef float sine, cosine, zero = 0
    # Twice ROUNDER rounds to half turns. The quarters that it holds show in the quadrant alone.
    cdef double rounder = 2 * ROUNDER + (w.quarters & 2) if w.is_lone else ROUNDER + w.quarters
    if w.is_lone:
        for j in range(n):
            k = angle + j * moves.angle
            turned = reduce_lane(w, k, w.positions[j * moves.position], rounder)
            doubt |= quick_sine(turned.rest, turned.rounded, turned.floor, &sine)
            sines[j] = sine + zero  # this turns -0 into +0
    else:
        for j in range(n):
            k = angle + j * moves.angle
            turned = reduce_lane(w, k, w.positions[j * moves.position], rounder)
            doubt |= quick_pair(turned.rest, turned.rounded, turned.floor, &sine, &cosine)
            sines[j], cosines[j] = sine + zero, cosine + zero
    is_sure[0] = doubt >> GUARD_BIT == 0


cdef inline inlined fill_lanes(
    Lanes* w, Py_ssize_t angle, Moves moves, bint quick, floats sines, floats cosines, Py_ssize_t n
) noexcept nogil:
    """Compute n lanes and their padding."""
    cdef bint is_sure = False
    n = padded(n)
    if quick:
        shortcut_lanes(w, angle, moves, sines, cosines, n, &is_sure)
    if not is_sure:
        evaluate_lanes(w, angle, moves, n)
        if not w.is_wide:
            store[floats](sines, cosines, w.sin, w.cos, n)


cdef apart fill_angles(Lanes* w, floats sines, floats cosines, Py_ssize_t n) noexcept nogil:
    """Compute the first n angles, each at its own position."""
    pad(w.positions, n)
    fill_lanes(w, 0, Moves(1, 1), is_within_reach(w, padded(n)), sines, cosines, n)


cdef apart fill_position(Lanes* w, floats sines, floats cosines, Py_ssize_t n) noexcept nogil:
    """Compute the first n angles at the first position."""
    fill_lanes(w, 0, Moves(1, 0), is_within_reach(w, 1), sines, cosines, n)


cdef apart fill_angle(
    Lanes* w, Py_ssize_t angle, bint quick, floats sines, floats cosines, Py_ssize_t n
) noexcept nogil:
    """Compute one angle at n positions, which are already padded."""
    fill_lanes(w, angle, Moves(0, 1), quick, sines, cosines, n)
