# Periodic features of ticks in one pass, which reads the wall clock too and drops the GIL once.
# It accepts or declines, as the runner does. _features/fill.py has the steps that it stands for.

cdef int RULE_BITS = contract.RULE_BITS
cdef int64_t DAY_SECONDS = 86400
cdef int64_t MOST_TICKS = contract.MOST_TICKS

cdef enum:
    MOST_CYCLES = 8

cdef struct Cycle:
    int64_t length
    int64_t* edges
    Py_ssize_t count  # of the periods between the edges
    int64_t* start  # two digits, or NULL
    bint on_wall_clock

cdef struct Clock:
    int64_t offset  # in ticks, if there are no rules
    int64_t* rules
    int64_t first_day, days, per_second


cdef bint patch_ticks(integers out, integers ticks, uint8_t* absent, Py_ssize_t n) noexcept nogil:
    """Copy the ticks. A present one stands in for each absent one, since 0 would fail the guard."""
    cdef Py_ssize_t j, first = 0
    while absent[first]:
        first += 1
        if first == n:
            return False
    cdef int64_t present = ticks[first]
    for j in range(n):
        out[j] = present if absent[j] else ticks[j]
    return True


cdef bint read_clock(
    integers wall, integers seconds, integers ticks, Clock* clock, Py_ssize_t n
) noexcept nogil:
    """Return whether each day's rule is known. `seconds` is room to work in."""
    cdef Py_ssize_t j
    cdef uint64_t day, signs = 0
    cdef int64_t rule, per_second = clock.per_second, field = (<int64_t>1 << RULE_BITS) - 1
    for j in range(n):
        signs |= <uint64_t>ticks[j] + <uint64_t>MOST_TICKS
    if signs >> 63:  # an offset might overflow
        return False
    if clock.rules == NULL:
        for j in range(n):
            wall[j] = ticks[j] + clock.offset
        return True
    divide_all(wall, seconds, ticks, DAY_SECONDS * per_second, n)
    for j in range(n):
        day = wall[j] - clock.first_day
        rule = clock.rules[day] if day < <uint64_t>clock.days else 0
        if not rule:
            return False
        if seconds[j] < (rule >> 2 * RULE_BITS) * per_second:
            rule >>= RULE_BITS
        wall[j] = ticks[j] + ((rule & field) - DAY_SECONDS) * per_second
    return True


cdef void divide_cycle(int64_t* digits, int64_t* ticks, Cycle* cycle, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t j, place
    cdef int64_t start
    divide_ticks(digits, ticks, cycle.length, cycle.edges, cycle.count, n)
    for place in range(0 if cycle.start == NULL else 2):
        start = cycle.start[place]
        for j in range(place * n, place * n + n):
            digits[j] -= start


cdef inline int64_t* integers_of(array):
    return <int64_t*>PyArray_BYTES(fields(array))


def periodic_of_ticks(out, ticks, absent, group, offsets, int element, bint stream, /):
    """Fill `out` as `harmonics` would, and return True; or write nothing, and return False.

    `ticks` is int64, and `absent` is None or boolean; both are contiguous. `group` is a `Group`,
    and `offsets` is a number of ticks or the `Rules` of a zone.
    """
    cdef Cycle cycles[MOST_CYCLES]
    cdef Py_ssize_t p, periods = len(group.cycles)
    if periods > MOST_CYCLES:
        return False
    for p, cycle in enumerate(group.cycles):
        if not cycle.ticks:
            return False
        cycles[p].length, cycles[p].on_wall_clock = cycle.ticks, cycle.on_wall_clock
        cycles[p].edges, cycles[p].count = integers_of(cycle.edges), len(cycle.edges) - 1
        cycles[p].start = NULL if cycle.start is None else integers_of(cycle.start)
    cdef Clock clock = Clock(0, NULL, 0, 0, 0)
    if type(offsets) is int:
        clock.offset = offsets
    else:
        rules, first_day, per_second = offsets
        clock = Clock(0, integers_of(rules), first_day, len(rules), per_second)
    cdef Encoding encoding
    set_rows(&encoding, fields(out), element)
    encoding.stream = stream
    cdef Py_ssize_t n = encoding.rows
    cdef int64_t* given = integers_of(ticks)
    cdef uint8_t* marks = NULL if absent is None else <uint8_t*>PyArray_BYTES(fields(absent))
    cdef int64_t* counts = integers_of(group.harmonics)
    cdef char* memory = <char*>malloc(63 + sizeof(Waves) + 16 * (1 + periods) * n)
    if memory == NULL:
        raise MemoryError
    cdef Waves* waves = <Waves*>cache_aligned(memory)
    cdef int64_t* room = <int64_t*>(waves + 1)
    cdef int64_t* own = given if marks == NULL else room
    cdef int64_t* wall = room + n if clock.offset or clock.rules != NULL else own
    cdef int64_t* digits = room + 2 * n
    cdef bint accepts
    with nogil:
        accepts = marks == NULL or patch_ticks(own, given, marks, n)
        accepts = accepts and (wall == own or read_clock(wall, digits, own, &clock, n))
        if accepts:
            for p in range(periods):
                divide_cycle(
                    digits + 2 * p * n, wall if cycles[p].on_wall_clock else own, &cycles[p], n
                )
            fill_harmonics(&encoding, waves, digits, counts, periods)
    free(memory)
    return accepts
