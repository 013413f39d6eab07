# ALiBi's bias, for the runner. It has the bits of `diagonals` in _encodings/alibi.py.

from libc.math cimport INFINITY

cdef double LOWEST_HALF = contract.LOWEST_HALF


cdef inline inlined fill_line(reals line, Alibi* bias, double slope) noexcept nogil:
    """Write one head's bias for key - query from 1 - keys to queries - 1."""
    cdef double lowest = LOWEST_HALF if bias.element == FLOAT16 else -INFINITY, value
    cdef int32_t k, last = <int32_t>bias.keys - 1  # a wider integer's conversion is not vectorised
    for k in range(last + 1):
        value = 0.0 - slope * (last - k)
        line[k] = value if value > lowest else lowest
    if bias.causal:
        for k in range(1, bias.queries):
            line[last + k] = -INFINITY
    else:
        for k in range(1, bias.queries):
            line[last + k] = line[last - k]


cdef bint alibi_part(void* shared, int part, int parts) noexcept nogil:
    cdef Alibi* bias = <Alibi*>shared
    cdef Py_ssize_t length = bias.keys + bias.queries - 1, rows = bias.heads * bias.queries
    cdef Py_ssize_t item = size_of_element(bias.element)
    cdef Py_ssize_t row = rows * part // parts, stop = rows * (part + 1) // parts
    cdef Py_ssize_t head, first, query
    cdef char* line = <char*>malloc(8 * length)
    if line == NULL:
        return False
    cdef float* singles = <float*>line + (length if is_half(bias.element) else 0)
    while row < stop:
        head, first = row // bias.queries, row % bias.queries
        if bias.element == FLOAT64:
            fill_line[doubles](<double*>line, bias, bias.slopes[head])
        else:
            fill_line[floats](singles, bias, bias.slopes[head])
            store_half(line, singles, length, bias.element, True)
        for query in range(first, min(bias.queries, first + stop - row)):
            copy_bytes(
                bias.out + row * bias.keys * item, line + (bias.queries - 1 - query) * item,
                bias.keys * item,
            )
            row += 1
    free(line)
    return True


cdef Status fill_alibi(Alibi* bias, Team team) noexcept nogil:
    return run_parts(alibi_part, bias, team)
