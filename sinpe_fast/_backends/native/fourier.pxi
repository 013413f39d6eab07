# The `fourier` kernel: it brings each angle its coordinate, and each value to its channel.

cdef Py_ssize_t NOWHERE = contract.NOWHERE

cdef enum:
    COLUMN_VALUES = 1 << 13  # a block of columns, which stays in the L1 cache
    LONG_RUN = 48  # so many neighbouring angles fill the vectors of a row

cdef struct Workspace:
    Lanes lanes
    float sines[ROOM]
    float cosines[ROOM]
    float columns[COLUMN_VALUES]
    float staged[COLUMN_VALUES]  # half-type rows before their last rounding

cdef struct Runs:
    # A row's angles, as `count` runs of `length`. Each run goes along the bands or along the axes,
    # whichever are closer together in the row. The steps count channels.
    bint along_bands
    Py_ssize_t count, length, run_step, step

cdef struct Window:  # the part of the runs that the lanes hold
    Py_ssize_t run, count, first, length


cdef Runs runs_of(Fourier* job) noexcept nogil:
    cdef FourierLayout* layout = &job.layout
    if job.axes == 1 or (job.bands > 1 and layout.band_step < layout.axis_step):
        return Runs(True, job.axes, job.bands, layout.axis_step, layout.band_step)
    return Runs(False, job.bands, job.axes, layout.band_step, layout.axis_step)


cdef void load_angles(Fourier* job, Lanes* w, bint along_bands, Window window) noexcept nogil:
    cdef Py_ssize_t run, i, index, k = 0
    for run in range(window.run, window.run + window.count):
        for i in range(window.first, window.first + window.length):
            index = run * job.bands + i if along_bands else i * job.bands + run
            w.frequency[k], w.phase[k] = job.frequencies[index], job.phases[index]
            k += 1
    prepare_angles(w, k)


cdef inline inlined load_points(
    doubles out, Fourier* job, Py_ssize_t first, Py_ssize_t step, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t j
    cdef float* singles = <float*>job.points + first
    cdef double* wide = <double*>job.points + first
    if job.has_single_points:
        for j in range(n):
            out[j] = singles[j * step]
    else:
        for j in range(n):
            out[j] = wide[j * step]


cdef inline void load_inputs(Workspace* space, floats singles, Py_ssize_t n) noexcept nogil:
    """Make n positions ready to be stored as if they were sines."""
    cdef Py_ssize_t j
    cdef double value
    for j in range(n):
        value = space.lanes.positions[j]
        value = value if value == value else NAN
        space.lanes.sin[j], singles[j] = value, <float>value


cdef void fill_narrow(
    Fourier* job, Workspace* space, Py_ssize_t top, Py_ssize_t stop
) noexcept nogil:
    """Fill rows as columns.pxi does: each channel is computed as a column, and then transposed."""
    cdef Encoding* rows = &job.rows
    cdef FourierLayout layout = job.layout
    cdef Lanes* w = &space.lanes
    cdef Py_ssize_t height = min(COLUMN_VALUES // rows.width, <Py_ssize_t>BLOCK_ROWS) & -VECTOR
    if height > VECTOR:  # an odd number of cache lines spreads the columns over the cache's sets
        height = (height - VECTOR) | VECTOR
    cdef Py_ssize_t n, axis, band, channel, angle
    # While an angle is computed, its share of the block's rows comes into the cache.
    cdef Py_ssize_t share = height * rows.width * rows.item_bytes // (job.axes * job.bands)
    cdef bint quick
    cdef char* out
    cdef float* sines
    cdef float* cosines = space.cosines
    load_angles(job, w, True, Window(0, job.axes, 0, job.bands))
    while top < stop:
        n, out = min(height, stop - top), rows.out + top * rows.row_bytes
        for axis in range(job.axes):
            load_points(w.positions, job, top * job.axes + axis, job.axes, n)
            pad(w.positions, n)
            quick = is_within_reach(w, padded(n))
            if layout.inputs_at != NOWHERE:
                sines = space.columns + (layout.inputs_at + axis) * height
                load_inputs(space, sines, n)
                store_column(rows, out, layout.inputs_at + axis, sines, w.sin, n)
            for band in range(job.bands):
                channel = axis * layout.axis_step + band * layout.band_step
                sines = space.columns + (layout.sine_at + channel) * height
                if not w.is_lone:
                    cosines = space.columns + (layout.cosine_at + channel) * height
                angle = axis * job.bands + band
                prefetch(out + angle * share, share)
                fill_angle(w, angle, quick, sines, cosines, n)
                store_column(rows, out, layout.sine_at + channel, sines, w.sin, n)
                if not w.is_lone:
                    store_column(rows, out, layout.cosine_at + channel, cosines, w.cos, n)
        transpose_columns(rows, out, space.columns, height, space.staged, n, rows.width)
        top += n


cdef inline void store_run(
    Encoding* rows, char* out, float* singles, double* wide, Py_ssize_t n
) noexcept nogil:
    """Write n neighbouring channels: from `wide` for float64, and otherwise from `singles`."""
    if is_half(rows.element):
        store_half(out, singles, n, rows.element, True)
    elif rows.element == FLOAT64:
        copy_bytes(out, <char*>wide, 8 * n)
    else:
        copy_bytes(out, <char*>singles, 4 * n)


cdef inline void interleave(
    reals out, reals sines, reals cosines, bint cosine_first, Py_ssize_t n
) noexcept nogil:
    cdef Py_ssize_t k
    if cosine_first:
        for k in range(n):
            out[2 * k], out[2 * k + 1] = cosines[k], sines[k]
    else:
        for k in range(n):
            out[2 * k], out[2 * k + 1] = sines[k], cosines[k]


cdef void store_pairs(Fourier* job, Workspace* space, char* out, Py_ssize_t n) noexcept nogil:
    """Write the first n lanes where each sine is next to its cosine."""
    cdef int element = job.rows.element
    cdef bint cosine_first = job.layout.cosine_at < job.layout.sine_at
    if element == FLOAT64:
        interleave[doubles](<double*>out, space.lanes.sin, space.lanes.cos, cosine_first, n)
    elif element == FLOAT32:
        interleave[floats](<float*>out, space.sines, space.cosines, cosine_first, n)
    else:
        interleave[floats](space.staged, space.sines, space.cosines, cosine_first, n)
        store_half(out, space.staged, 2 * n, element, True)


cdef void fill_window(
    Fourier* job, Workspace* space, Runs runs, Window window, Py_ssize_t row
) noexcept nogil:
    cdef Encoding* rows = &job.rows
    cdef FourierLayout* layout = &job.layout
    cdef Lanes* w = &space.lanes
    cdef Py_ssize_t run, k, length = window.length, n = window.count * length
    cdef Py_ssize_t point = row * job.axes, item = rows.item_bytes
    cdef char* out = rows.out + row * rows.row_bytes
    out += (window.run * runs.run_step + window.first * runs.step) * item
    prefetch(out + 2 * rows.row_bytes, n * item * (1 if w.is_lone else 2))
    if runs.along_bands and window.count == 1:
        load_points(w.positions, job, point + window.run, 0, 1)
        fill_position(w, space.sines, space.cosines, n)
    else:
        for run in range(window.count):
            if runs.along_bands:
                load_points(&w.positions[run * length], job, point + window.run + run, 0, length)
            else:
                load_points(&w.positions[run * length], job, point + window.first, 1, length)
        fill_angles(w, space.sines, space.cosines, n)

    if window.count == 1 or runs.run_step == length * runs.step:  # the runs follow each other
        length = n
    if runs.step == 2:
        store_pairs(job, space, out + min(layout.sine_at, layout.cosine_at) * item, n)
        return
    for run in range(n // length):
        k = run * length
        store_run(rows, out + layout.sine_at * item, &space.sines[k], &w.sin[k], length)
        if not w.is_lone:
            store_run(rows, out + layout.cosine_at * item, &space.cosines[k], &w.cos[k], length)
        out += runs.run_step * item


cdef void copy_inputs(Fourier* job, Workspace* space, Py_ssize_t row) noexcept nogil:
    cdef Encoding* rows = &job.rows
    cdef Py_ssize_t first = 0, n
    cdef char* out = rows.out + row * rows.row_bytes + job.layout.inputs_at * rows.item_bytes
    while first < job.axes:
        n = min(job.axes - first, <Py_ssize_t>MOST_LANES)
        load_points(space.lanes.positions, job, row * job.axes + first, 1, n)
        load_inputs(space, space.sines, n)
        store_run(rows, out + first * rows.item_bytes, space.sines, space.lanes.sin, n)
        first += n


cdef void fill_by_rows(
    Fourier* job, Workspace* space, Runs runs, Py_ssize_t top, Py_ssize_t stop
) noexcept nogil:
    """Fill rows a window at a time. A window holds whole runs, or a part of one."""
    cdef Window window = Window(0, 0, 0, 0)
    cdef Py_ssize_t row
    while window.run < runs.count:
        window.count = min(max(MOST_LANES // runs.length, 1), runs.count - window.run)
        window.length = min(runs.length - window.first, <Py_ssize_t>MOST_LANES)
        load_angles(job, &space.lanes, runs.along_bands, window)
        for row in range(top, stop):
            fill_window(job, space, runs, window, row)
            if job.layout.inputs_at != NOWHERE and window.run == window.first == 0:
                copy_inputs(job, space, row)
        window.first += window.length
        if window.first == runs.length:
            window.run, window.first = window.run + window.count, 0


cdef bint fourier_part(void* shared, int part, int parts) noexcept nogil:
    cdef Fourier* job = <Fourier*>shared
    cdef Py_ssize_t top = job.rows.rows * part // parts, stop = job.rows.rows * (part + 1) // parts
    cdef char* memory = <char*>malloc(sizeof(Workspace) + 63)
    if memory == NULL:
        return False
    cdef Workspace* space = <Workspace*>cache_aligned(memory)
    cdef Runs runs = runs_of(job)
    space.lanes.quarters, space.lanes.is_lone = job.layout.quarters, job.layout.cosine_at == NOWHERE
    space.lanes.is_wide = job.rows.element == FLOAT64
    cdef bint is_narrow = runs.length < LONG_RUN and job.rows.width <= COLUMN_VALUES // VECTOR
    if is_narrow and stop - top >= VECTOR:
        fill_narrow(job, space, top, stop)
    else:
        fill_by_rows(job, space, runs, top, stop)
    free(memory)
    return True


cdef Status fill_fourier(Fourier* job, Team team) noexcept nogil:
    job.rows.is_column_major = job.rows.stream = False
    job.rows.column_bytes = job.rows.item_bytes
    return run_parts(fourier_part, job, team)


def fourier(out, points, bands, layout, int element, team=None, /):
    cdef Fourier job
    cdef Team threads = read_team(team)
    set_rows(&job.rows, fields(out), element)
    job.points, job.has_single_points = PyArray_BYTES(fields(points)), points.itemsize == 4
    job.axes, job.bands = PyArray_DIM(fields(bands), 1), PyArray_DIM(fields(bands), 2)
    job.frequencies = <double*>PyArray_BYTES(fields(bands))
    job.phases, job.layout = job.frequencies + job.axes * job.bands, read_layout(layout)
    cdef Status status
    if threads.threads == 1 and job.rows.rows * job.rows.width < BRIEF_VALUES:
        status = fill_fourier(&job, threads)
    else:
        with nogil:
            status = fill_fourier(&job, threads)
    check_status(status)
