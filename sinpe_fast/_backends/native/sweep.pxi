# One thread's sweep, which applies rows of a table to the rows of x.

cdef Py_ssize_t SHORT_BLOCK = contract.SHORT_BLOCK

cdef enum:
    MOST_AXES = 64  # NumPy's limit
    TRANSPOSED_BYTES = 2048  # written in a stretch, when x is read in another order
    CACHED_VALUES = 1 << 21  # a transposed x of up to this size is faster without prefetching
    GATHERED_BYTES = 64  # of each channel at a time, so that a transposed x is read in whole lines
    BLOCK_VALUES = 256  # short, so that reading and writing overlap
    STRETCH_VALUES = 1 << 17  # this many values of the table stay in the L2 cache


cdef inline void copy_rows(
    char* out, Py_ssize_t out_step, char* x, Py_ssize_t x_step, Py_ssize_t count, Py_ssize_t size
) noexcept nogil:
    cdef Py_ssize_t i
    if out_step == x_step == size:
        count, size = 1, count * size
    for i in range(count):
        memcpy(out + i * out_step, x + i * x_step, size)


ctypedef fused word:
    uint16_t
    uint32_t
    uint64_t


cdef inline void gather_words(
    word* out, char* x, Py_ssize_t x_step, Py_ssize_t channel_step, Py_ssize_t count, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t i, k
    for i in range(count):
        for k in range(n):
            out[i * n + k] = (<word*>(x + i * x_step + k * channel_step))[0]


cdef void gather_rows(Sweep* sweep, char* x, Py_ssize_t x_step, Py_ssize_t count) noexcept nogil:
    """Copy rows of an x whose channels are not adjacent, as after a convolution."""
    cdef Py_ssize_t step = sweep.channel_step, n = sweep.channels
    if sweep.item_bytes == 4 and x_step == 4:
        transpose(sweep.gathered, sweep.row_bytes, <float*>x, step // 4, count, n)
    elif sweep.item_bytes == 4:
        gather_words(<uint32_t*>sweep.gathered, x, x_step, step, count, n)
    elif sweep.item_bytes == 8:
        gather_words(<uint64_t*>sweep.gathered, x, x_step, step, count, n)
    else:
        gather_words(<uint16_t*>sweep.gathered, x, x_step, step, count, n)


cdef void apply_block(
    Sweep* sweep, Axis* along, char* out, char* x, char* rows, Py_ssize_t count
) noexcept nogil:
    """Apply the table to `count` rows along the innermost axis."""
    cdef Py_ssize_t width = sweep.width, item = sweep.item_bytes, changed = width * item
    cdef Py_ssize_t x_step = along.x_step, out_step = along.out_step
    cdef Py_ssize_t kept
    cdef Steps steps
    cdef float* staged
    if sweep.gathered != NULL:
        gather_rows(sweep, x, x_step, count)
        x, x_step = sweep.gathered, sweep.row_bytes
    if out != x and sweep.channels > width:
        kept = sweep.channels * item - changed
        copy_rows(out + changed, out_step, x + changed, x_step, count, kept)
    # Prefetch later rows, or the memory would be idle while the staged ones are worked on.
    if sweep.scratch != NULL and x_step == changed:
        prefetch_ahead(x, count * changed)
    if sweep.in_registers:
        steps = Steps(out_step // 2, x_step // 2, along.rows_step, count)
        if sweep.element == BFLOAT16:  # a literal gives each type its own loops
            apply_half_rows(sweep, <uint16_t*>out, <uint16_t*>x, rows, steps, True)
        else:
            apply_half_rows(sweep, <uint16_t*>out, <uint16_t*>x, rows, steps, False)
        return
    if is_half(sweep.element):
        staged = <float*>sweep.scratch + count * width
        load_half_rows(<float*>sweep.scratch, x, x_step, count, width, sweep.element)
        apply_rows[floats](
            sweep, staged, width, <float*>sweep.scratch, width, rows, along.rows_step, count
        )
        store_half_rows(
            out, out_step, staged, count, width, sweep.element, sweep.operation.is_nan_safe
        )
        return
    if out == x and not sweep.operation.may_overlap:
        copy_rows(sweep.scratch, changed, x, x_step, count, changed)
        x, x_step = sweep.scratch, changed
    cdef char* target = sweep.scratch if sweep.stream else out
    if sweep.element == FLOAT64:
        apply_rows[doubles](
            sweep, <double*>target, out_step // 8, <double*>x, x_step // 8, rows, along.rows_step,
            count
        )
    else:
        apply_rows[floats](
            sweep, <float*>target, out_step // 4, <float*>x, x_step // 4, rows, along.rows_step,
            count
        )
    if sweep.stream:
        stream_bytes(out, target, count * changed)


cdef inline bint is_transposed(Sweep* sweep) noexcept nogil:
    """Return whether out runs along the second axis from the end, where x runs along the last."""
    cdef Axis* last = &sweep.axes[sweep.count - 1]
    return sweep.count > 1 and last[-1].out_step == sweep.row_bytes != last.out_step


cdef inline void sweep_plane(
    Sweep* sweep, Axis* along, Axis* across, Py_ssize_t height, char* out, char* x, char* rows
) noexcept nogil:
    """Take a few tokens at a time through all heads, so that x is read once and in order."""
    cdef Py_ssize_t top = 0, i, _, head
    cdef char* ahead
    while top < along.length:
        ahead, head = x + (top + height) * along.x_step, 0
        for i in range(across.length):
            for _ in range(height * sweep.looks_ahead):  # the hardware cannot foresee this order
                prefetch(ahead + head * across.x_step, sweep.row_bytes)
                head += 1
                if head == across.length:
                    ahead, head = ahead + along.x_step, 0
            apply_block(
                sweep, along, out + top * along.out_step + i * across.out_step,
                x + top * along.x_step + i * across.x_step,
                rows + top * along.rows_step + i * across.rows_step,
                min(height, along.length - top),
            )
        top += height


cdef void visit_rows(Sweep* sweep) noexcept nogil:
    """Visit the rows of x, a block at a time."""
    cdef int outer = sweep.count - 1
    cdef Axis* along = &sweep.axes[outer]
    cdef Axis across = Axis(1, 0, 0, 0, 0)
    cdef bint transposed = is_transposed(sweep)
    # If the last axis is too short to be worth a loop, blocks run along the axis before it.
    # A streamed block cannot: it is staged with the result's steps, so its rows must be adjacent.
    cdef bint is_short = along.length * sweep.width < SHORT_BLOCK and not sweep.stream
    if transposed or (is_short and outer and along[-1].length > along.length):
        outer -= 1
        across, along = along[0], &sweep.axes[outer]
    cdef Axis* axis
    cdef char* out = sweep.out
    cdef char* x = sweep.x
    cdef char* rows = sweep.rows
    cdef Py_ssize_t height = sweep.height if transposed else max(sweep.height // across.length, 1)
    cdef int a
    while True:
        sweep_plane(sweep, along, &across, height, out, x, rows)

        # Move along the outer axes as an odometer does.
        for a in range(outer - 1, -1, -1):
            axis = &sweep.axes[a]
            if axis.index + 1 < axis.length:
                axis.index += 1
                out += axis.out_step
                x += axis.x_step
                rows += axis.rows_step
                break
            out -= axis.index * axis.out_step
            x -= axis.index * axis.x_step
            rows -= axis.index * axis.rows_step
            axis.index = 0
        else:
            if sweep.stream:
                end_streaming()
            return


cdef void visit_stretches(Sweep* sweep) noexcept nogil:
    """Take a stretch of tokens through all samples and heads, so that the table is read once."""
    cdef Axis* tokens = &sweep.axes[sweep.count - 1]
    cdef Py_ssize_t left = tokens.length, most = left
    if sweep.count > 1 and tokens.rows_step and not is_transposed(sweep):
        most = max(STRETCH_VALUES // sweep.width, 1)
    while left:
        tokens.length = min(left, most)
        visit_rows(sweep)
        sweep.out += tokens.length * tokens.out_step
        sweep.x += tokens.length * tokens.x_step
        sweep.rows += tokens.length * tokens.rows_step
        left -= tokens.length


cdef inline bint needs_gathering(Sweep* sweep) noexcept nogil:
    return sweep.channels > 1 and sweep.channel_step != sweep.item_bytes


cdef void settle(Sweep* sweep) noexcept nogil:
    """Choose how the sweep stages and writes its blocks."""
    sweep.item_bytes = size_of_element(sweep.element)
    sweep.row_bytes = sweep.channels * sweep.item_bytes
    if not sweep.count:
        sweep.axes[0] = Axis(1, 0, 0, 0, 0)
        sweep.count = 1
    cdef bint half = is_half(sweep.element), in_place = sweep.out == sweep.x
    # Streaming pays where whole blocks are written, and not read first.
    cdef Axis* written = &sweep.axes[sweep.count - 1 - is_transposed(sweep)]
    sweep.stream = (
        sweep.stream and not half and not in_place and sweep.width == sweep.channels
        and written.out_step == sweep.row_bytes and written.length * sweep.width >= BLOCK_VALUES
    )
    sweep.in_registers = not in_place and fits_registers(sweep)
    sweep.is_staged = (half and not sweep.in_registers) or in_place or sweep.stream
    sweep.looks_ahead = is_transposed(sweep) and (half or sweep.values > CACHED_VALUES)
    if is_transposed(sweep):
        sweep.height = max(TRANSPOSED_BYTES * (1 if sweep.looks_ahead else 2) // sweep.row_bytes, 1)
    else:
        sweep.height = max(BLOCK_VALUES // sweep.width, 1 if sweep.is_staged else 32)
    if needs_gathering(sweep):
        sweep.looks_ahead = False
        sweep.height = min(GATHERED_BYTES // sweep.item_bytes, STRETCH_VALUES // sweep.channels + 1)


cdef bint run_sweep(Sweep* sweep) noexcept nogil:
    """Return whether there was the memory to run."""
    cdef char* scratch = NULL
    settle(sweep)
    cdef Py_ssize_t staged = 2 * sweep.height * sweep.width * sizeof(double) * sweep.is_staged
    cdef Py_ssize_t gathered = sweep.height * sweep.row_bytes * needs_gathering(sweep)
    if staged or gathered:
        scratch = <char*>malloc(staged + gathered + 127)
        if scratch == NULL:
            return False
    sweep.scratch = cache_aligned(scratch) if staged else NULL
    sweep.gathered = cache_aligned(cache_aligned(scratch) + staged) if gathered else NULL
    visit_stretches(sweep)
    free(scratch)
    return True
