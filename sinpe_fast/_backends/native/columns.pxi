# Column-major results, and narrow rows, whose few pairs cannot fill a vector. The lanes hold the
# rows of a block instead, so each channel is computed as a column.

cdef double TURN_ERROR = contract.TURN_ERROR
cdef Py_ssize_t NARROW_WIDTH = contract.NARROW_WIDTH
cdef Py_ssize_t WHOLE_WIDTH = contract.WHOLE_WIDTH
cdef Py_ssize_t NARROW_ROWS = contract.NARROW_ROWS

cdef enum:
    BLOCK_PAIRS = 1024  # a block's rows times its pairs, which then fit the L1 cache
    BLOCK_ROWS = 256

cdef struct Block:
    double positions[BLOCK_ROWS]
    double sin[BLOCK_ROWS]
    double cos[BLOCK_ROWS]
    double first_sin[BLOCK_ROWS]  # by pair, for the first row of a run
    double first_cos[BLOCK_ROWS]
    double offset_sin[BLOCK_PAIRS]  # by pair, then by j: the entries of M_j
    double offset_cos[BLOCK_PAIRS]
    float columns[2 * BLOCK_PAIRS]
    float staged[2 * BLOCK_PAIRS]  # half-type rows before their last rounding
    Py_ssize_t height, first_pair, pairs  # the block's rows, and the pairs that it holds


cdef bint turn_column(
    double s, double c, double margin, doubles offset_sin, doubles offset_cos, floats sines,
    floats cosines, Py_ssize_t n,
) noexcept nogil:
    """Turn one pair by M_j for each row j; return whether all are sure to have the direct bits."""
    cdef Py_ssize_t j
    cdef uint64_t doubt = 0
    cdef double sine, cosine
    for j in range(n):
        sine = multiply_add(s, offset_cos[j], c * offset_sin[j])
        cosine = multiply_add(c, offset_cos[j], -(s * offset_sin[j]))
        doubt |= spread(sine, margin) | spread(cosine, TURN_ERROR)
        sines[j] = <float>sine
        cosines[j] = <float>cosine
    return doubt >> GUARD_BIT == 0


cdef inline void count_from(double first, doubles positions, Py_ssize_t n) noexcept nogil:
    cdef int j
    for j in range(<int>n):
        positions[j] = first + j


cdef bint is_run(doubles positions, Py_ssize_t n) noexcept nogil:
    cdef double first = positions[0]
    cdef uint64_t differs = 0
    cdef int j
    # The last test is exact near 2^53, where a repeat would otherwise pass for a step.
    if first != floor(first) or positions[n - 1] - first != n - 1:
        return False
    for j in range(<int>n):
        differs |= bits_of(positions[j]) ^ bits_of(first + j)
    return differs == 0


cdef bint suit_shortcut(doubles positions, Py_ssize_t n, double reach) noexcept nogil:
    """Return whether all are within `reach`, and none is a zero, which always fails the guard."""
    cdef Py_ssize_t j
    cdef uint64_t signs = 0, least = bits_of(VANISHING), most = bits_of(reach), size
    for j in range(n):  # the bits of positive doubles are in the order of their values
        size = bits_of(fabs(positions[j]))
        signs |= (size - least) | (most - size)
    return signs >> 63 == 0


cdef void fill_block(
    Encoding* encoding, Block* b, char* out, double* positions, Py_ssize_t n, bint run
) noexcept nogil:
    """Fill n rows. With `run`, they count up from the first, and the offsets are ready."""
    cdef Py_ssize_t k, pair, sin_at, cos_at, height = b.height
    cdef bint quick = HAS_FMA and not run and suit_shortcut(positions, n, encoding.shortcut_reach)
    cdef bint is_done
    cdef double reach = max(fabs(positions[0]), fabs(positions[0] + (n - 1))), margin
    cdef double* high = encoding.high + b.first_pair
    cdef double* low = encoding.low + b.first_pair
    cdef float* sines
    cdef float* cosines
    if run:
        evaluate(positions[0], high, low, b.first_sin, b.first_cos, b.pairs)
    for k in range(b.pairs):
        pair = b.first_pair + k
        sin_at = encoding.sin_at + pair if encoding.gap else 2 * pair
        # The last sine of an odd width has its cosine in a spare column.
        cos_at = sin_at + (encoding.gap or 1) if 2 * pair + 1 < encoding.width else encoding.width
        if encoding.is_column_major:
            sines = column_for(encoding, out, sin_at, b.columns, n)
            cosines = column_for(encoding, out, cos_at, b.columns + height, n)
        else:
            sines, cosines = b.columns + sin_at * height, b.columns + cos_at * height
        if run:
            margin = TURN_ERROR * min(1.0, SINE_SLOPE * reach * fabs(high[k]))
            is_done = turn_column(
                b.first_sin[k], b.first_cos[k], margin, b.offset_sin + k * height,
                b.offset_cos + k * height, sines, cosines, n,
            )
        else:
            is_done = quick and shortcut_column(
                positions, high[k], low[k], b.sin, b.cos, sines, cosines, n
            )
        if not is_done:
            if run:
                count_from(positions[0], b.positions, n)
                positions = &b.positions[0]
            evaluate_column(positions, high[k], low[k], b.sin, b.cos, n)
            if encoding.element != FLOAT64:
                store[floats](sines, cosines, b.sin, b.cos, n)
        store_column(encoding, out, sin_at, sines, b.sin, n)
        if cos_at < encoding.width:
            store_column(encoding, out, cos_at, cosines, b.cos, n)
    transpose_columns(encoding, out, b.columns, height, b.staged, n, encoding.width)


cdef void fill_pairs(Encoding* encoding, Block* b) noexcept nogil:
    """Fill the block's pairs in all rows. A run of integers is its first row turned by each M_j."""
    cdef Py_ssize_t k, n, top = 0, height = b.height
    cdef bint run, have_offsets = False
    cdef double* positions
    cdef double first
    # An offset may lie farther out than any position, and must still be evaluated exactly.
    cdef bint guarded = height < encoding.shortcut_reach
    while top < encoding.rows:
        n = min(height, encoding.rows - top)
        if encoding.positions != NULL:
            positions = encoding.positions + top
            run = guarded and is_run(positions, n)
        else:
            first, run = encoding.start + top, guarded
            positions = &first if run else &b.positions[0]
            if not run:
                count_from(first, positions, n)
        if run and not have_offsets:
            have_offsets = True
            count_from(0.0, b.positions, height)
            for k in range(b.pairs):
                evaluate_column(
                    b.positions, encoding.high[b.first_pair + k], encoding.low[b.first_pair + k],
                    b.offset_sin + k * height, b.offset_cos + k * height, height,
                )
        fill_block(encoding, b, encoding.out + top * encoding.row_bytes, positions, n, run)
        top += n


cdef void fill_columns(Encoding* encoding, Block* b) noexcept nogil:
    """Fill `out` in blocks: of whole rows, or if it is column-major, of a few pairs each."""
    cdef Py_ssize_t pairs = (encoding.width + 1) // 2
    cdef Py_ssize_t tallest = BLOCK_ROWS if encoding.is_column_major else BLOCK_PAIRS // pairs
    # The offsets cost as much as a block, so a short call gets short blocks.
    b.height = min(tallest, BLOCK_ROWS, encoding.rows // 8 + 16) & ~15
    b.first_pair = 0
    while b.first_pair < pairs:
        b.pairs = min(BLOCK_PAIRS // b.height, pairs - b.first_pair)
        fill_pairs(encoding, b)
        b.first_pair += b.pairs
