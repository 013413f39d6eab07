# The `add` and `rotate` kernels, which run sweeps on one thread or on a team.

cdef struct Sweeps:
    Sweep* each
    int count


cdef Axis* axis_to_cut(Sweep* sweep, int parts) noexcept nogil:
    """Return the outermost axis that divides about evenly, or else the longest."""
    cdef Axis* longest = sweep.axes
    cdef int a
    for a in range(sweep.count):
        if sweep.axes[a].length % parts == 0 or sweep.axes[a].length >= 8 * parts:
            return &sweep.axes[a]
        if sweep.axes[a].length > longest.length:
            longest = &sweep.axes[a]
    return longest


cdef bint sweep_part(Sweep sweep, int part, int parts) noexcept nogil:
    if parts == 1 or not sweep.count:
        return part != 0 or run_sweep(&sweep)
    cdef Axis axes[MOST_AXES]
    memcpy(axes, sweep.axes, sweep.count * sizeof(Axis))
    sweep.axes = axes
    cdef Axis* cut = axis_to_cut(&sweep, parts)
    cdef Py_ssize_t first = cut.length * part // parts
    cut.length = cut.length * (part + 1) // parts - first
    sweep.out += first * cut.out_step
    sweep.x += first * cut.x_step
    sweep.rows += first * cut.rows_step
    return cut.length == 0 or run_sweep(&sweep)


cdef bint sweep_parts(void* shared, int part, int parts) noexcept nogil:
    cdef Sweeps* sweeps = <Sweeps*>shared
    cdef int i
    for i in range(sweeps.count):
        if not sweep_part(sweeps.each[i], part, parts):
            return False
    return True


cdef Status run_sweeps(Sweep* each, int count, Team team) noexcept nogil:
    cdef Sweeps sweeps = Sweeps(each, count)
    return run_parts(sweep_parts, &sweeps, team)


cdef Operation read_operation(record) except *:
    kernel = record.kernel
    if kernel == "add":
        return adding(record.scale)
    if kernel == "rotate":
        return rotating(record.pairing)
    raise ValueError(f"unknown kernel {kernel!r}; use 'add' or 'rotate'")


def apply(out, x, table, rows, operation, int element, bint stream=False, team=None, /):
    cdef PyArrayObject* target = fields(out)
    cdef PyArrayObject* source = fields(x)
    cdef PyArrayObject* index = fields(rows)
    cdef Team threads = read_team(team)
    cdef Axis axes[MOST_AXES]
    cdef int a, last = PyArray_NDIM(source) - 1
    cdef Sweep sweep
    bytes_of(element)
    sweep.operation, sweep.element, sweep.stream = read_operation(operation), element, stream
    sweep.out, sweep.x = PyArray_BYTES(target), PyArray_BYTES(source)
    sweep.table, sweep.rows = PyArray_BYTES(fields(table)), PyArray_BYTES(index)
    sweep.width, sweep.has_half_table = PyArray_DIM(fields(table), 1), False
    sweep.channels = sweep.values = PyArray_DIM(source, last)
    sweep.channel_step, sweep.axes, sweep.count = PyArray_STRIDE(source, last), axes, 0
    for a in range(last):
        add_axis(
            &sweep, PyArray_DIM(source, a), PyArray_STRIDE(target, a), PyArray_STRIDE(source, a),
            PyArray_STRIDE(index, a) if PyArray_DIM(index, a) > 1 else 0,
        )
    cdef Status status
    if sweep.values < BRIEF_VALUES:
        status = run_sweeps(&sweep, 1, threads)
    else:
        with nogil:
            status = run_sweeps(&sweep, 1, threads)
    check_status(status)


add = rotate = apply  # `apply` reads the kernel's name from `operation`
