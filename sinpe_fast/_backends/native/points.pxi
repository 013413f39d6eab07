# The `at_points` kernel: each pair is evaluated at the coordinate that it follows.


cdef void evaluate_each(
    doubles positions, doubles high, doubles low, doubles sines, doubles cosines, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t k
    cdef double position
    for k in range(n):
        position = 0.0 if fabs(positions[k]) < VANISHING else positions[k]
        reduce(position, high[k], low[k], &sines[k], &cosines[k])
    finish(sines, cosines, n)


cdef bint shortcut_each(
    doubles positions, doubles high, doubles low, doubles rests, doubles quadrants, floats sines,
    floats cosines, Py_ssize_t n,
) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(n):
        reduce_quickly(positions[k], high[k], low[k], &rests[k], &quadrants[k])
    return quick_pairs(rests, quadrants, sines, cosines, n)


cdef inline bint may_take_shortcut(
    double* point, Py_ssize_t coordinates, double reach
) noexcept nogil:
    cdef Py_ssize_t k
    for k in range(coordinates):
        if not VANISHING <= fabs(point[k]) < reach:  # an exact zero always fails the guard
            return False
    return HAS_FMA


cdef void encode_points(
    Encoding* encoding, Frequencies waves, Py_ssize_t* axes, Py_ssize_t coordinates
) noexcept nogil:
    """Fill float32 or float64 rows. `encoding.positions` holds the points."""
    cdef double positions[TILE]
    cdef double sines[TILE]
    cdef double cosines[TILE]
    cdef Py_ssize_t row, tile, first, n, k, pairs = waves.pairs
    cdef double reach = shortcut_reach(waves.values + HIGH * pairs, pairs)
    cdef bint quick
    for row in range(encoding.rows):
        point = encoding.positions + row * coordinates
        quick = encoding.element == FLOAT32 and may_take_shortcut(point, coordinates, reach)
        for tile in range((pairs + TILE - 1) // TILE):
            first = tile * TILE
            n = min(pairs - first, <Py_ssize_t>TILE)
            high, low = waves.values + HIGH * pairs + first, waves.values + LOW * pairs + first
            out = encoding.out + row * encoding.row_bytes + first * encoding.item_bytes
            for k in range(n):
                positions[k] = point[axes[first + k]]
            if quick and shortcut_each(
                positions, high, low, sines, cosines, <float*>out + pairs, <float*>out, n
            ):
                continue
            evaluate_each(positions, high, low, sines, cosines, n)
            if encoding.element == FLOAT64:
                store[doubles](<double*>out + pairs, <double*>out, sines, cosines, n)
            else:
                store[floats](<float*>out + pairs, <float*>out, sines, cosines, n)


def at_points(out, points, waves, axes, int element, /):
    if element != FLOAT64 and element != FLOAT32:
        raise ValueError(f"unknown element {element} for at_points; use FLOAT64 or FLOAT32")
    cdef Frequencies frequencies = read_waves(waves)
    cdef Py_ssize_t* followed = <Py_ssize_t*>PyArray_BYTES(fields(axes))
    cdef Py_ssize_t coordinates = PyArray_DIM(fields(points), 1)
    cdef Encoding encoding
    set_rows(&encoding, fields(out), element)
    encoding.positions = <double*>PyArray_BYTES(fields(points))
    if encoding.rows * encoding.width < BRIEF_VALUES:
        encode_points(&encoding, frequencies, followed, coordinates)
    else:
        with nogil:
            encode_points(&encoding, frequencies, followed, coordinates)
