# Sweeps in equal parts, on the threads of a parallel loop that the caller lends.

cdef extern from "<fenv.h>" nogil:
    ctypedef struct fenv_t:
        pass
    const fenv_t* FE_DFL_ENV
    int fegetenv(fenv_t*)
    int fesetenv(const fenv_t*)

ctypedef void (*LoopBody)(int64_t, int64_t, void*) noexcept nogil
# Its arguments are the first index, the end, the grain, the body, and the body's last argument.
ctypedef int32_t (*ParallelFor)(int64_t, int64_t, int64_t, LoopBody, void*) noexcept nogil

cdef struct Team:
    Sweep* sweeps
    int count, parts
    bint lacks_memory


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


cdef void sweep_parts(int64_t begin, int64_t end, void* shared) noexcept nogil:
    cdef Team* team = <Team*>shared
    cdef fenv_t own_mode  # the thread may flush subnormals, or round another way
    cdef int part, i
    fegetenv(&own_mode)
    fesetenv(FE_DFL_ENV)
    for part in range(begin, end):
        for i in range(team.count):
            if not sweep_part(team.sweeps[i], part, team.parts):
                team.lacks_memory = True
    fesetenv(&own_mode)


cdef sweep_together(Sweep* sweeps, int count, ParallelFor loop, int parts):
    """Run the sweeps on `parts` threads, each in the standard floating-point mode."""
    cdef Team team = Team(sweeps, count, parts, False)
    cdef bint failed = False
    if parts > 1:
        with nogil:
            failed = loop(0, parts, 1, sweep_parts, &team)
    elif sweeps.values < BRIEF_VALUES and sweeps[count - 1].values < BRIEF_VALUES:
        sweep_parts(0, 1, &team)
    else:
        with nogil:
            sweep_parts(0, 1, &team)
    if team.lacks_memory:
        raise MemoryError
    if failed:
        raise RuntimeError("torch's threads could not run; set SINPE_NUM_THREADS=1")
