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


cdef void fill_points(
    reals out, double* points, Py_ssize_t rows, Py_ssize_t coordinates, Py_ssize_t* axes,
    double* high, double* low, Py_ssize_t pairs,
) noexcept nogil:
    cdef double positions[TILE]
    cdef double sines[TILE]
    cdef double cosines[TILE]
    cdef double* point
    cdef double reach = shortcut_reach(high, pairs)
    cdef Py_ssize_t row, first, n, k, at
    cdef bint quick
    for row in range(rows):
        point, quick = points + row * coordinates, HAS_FMA
        for k in range(coordinates):  # an exact zero always fails the guard
            quick = quick and VANISHING <= fabs(point[k]) < reach
        first = 0
        while first < pairs:
            n, at = min(pairs - first, <Py_ssize_t>TILE), 2 * row * pairs + first
            for k in range(n):
                positions[k] = point[axes[first + k]]
            if reals is floats:
                if quick and shortcut_each(
                    positions, high + first, low + first, sines, cosines, out + at + pairs,
                    out + at, n,
                ):
                    first += n
                    continue
            evaluate_each(positions, high + first, low + first, sines, cosines, n)
            store(out + at + pairs, out + at, sines, cosines, n)
            first += n


cdef void fill_points_of(
    PyArrayObject* out, PyArrayObject* points, PyArrayObject* waves, PyArrayObject* axes,
    int element,
) noexcept nogil:
    cdef Py_ssize_t rows = PyArray_DIM(points, 0), coordinates = PyArray_DIM(points, 1)
    cdef Py_ssize_t pairs = PyArray_DIM(waves, 1)
    cdef double* given = <double*>PyArray_BYTES(points)
    cdef double* high = <double*>PyArray_BYTES(waves) + HIGH * pairs
    cdef double* low = <double*>PyArray_BYTES(waves) + LOW * pairs
    cdef Py_ssize_t* followed = <Py_ssize_t*>PyArray_BYTES(axes)
    cdef char* target = PyArray_BYTES(out)
    if element == FLOAT64:
        fill_points[doubles](<double*>target, given, rows, coordinates, followed, high, low, pairs)
    else:
        fill_points[floats](<float*>target, given, rows, coordinates, followed, high, low, pairs)


def at_points(out, points, waves, axes, int element, /):
    if element != FLOAT64 and element != FLOAT32:
        raise ValueError(f"unknown element {element} for at_points; use FLOAT64 or FLOAT32")
    cdef PyArrayObject* table = fields(out)
    cdef PyArrayObject* given = fields(points)
    cdef PyArrayObject* wave_rows = fields(waves)
    cdef PyArrayObject* followed = fields(axes)
    if PyArray_DIM(table, 0) * PyArray_DIM(table, 1) < BRIEF_VALUES:
        fill_points_of(table, given, wave_rows, followed, element)
    else:
        with nogil:
            fill_points_of(table, given, wave_rows, followed, element)
