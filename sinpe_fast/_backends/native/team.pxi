# Run a job in equal parts, on the threads of a parallel loop that the caller lends.

# Does one of so many parts of a job, and returns whether there was the memory for it.
ctypedef bint (*Part)(void* job, int part, int parts) noexcept nogil

cdef struct SharedJob:
    Part run
    void* job
    int parts
    bint lacks_memory


cdef void run_own_parts(int64_t begin, int64_t end, void* shared) noexcept nogil:
    cdef SharedJob* work = <SharedJob*>shared
    cdef fenv_t own_mode  # the thread may flush subnormals, or round another way
    cdef bint switches = not has_default_floats()
    cdef int part
    if switches:
        fegetenv(&own_mode)
        fesetenv(FE_DFL_ENV)
    for part in range(begin, end):
        if not work.run(work.job, part, work.parts):
            work.lacks_memory = True
    if switches:
        fesetenv(&own_mode)


cdef Status run_parts(Part run, void* job, Team team) noexcept nogil:
    """Give each thread a part. The calling thread must be in the default floating-point mode."""
    if team.threads == 1:
        return DONE if run(job, 0, 1) else NO_MEMORY
    cdef SharedJob work = SharedJob(run, job, team.threads, False)
    if team.loop(0, team.threads, 1, run_own_parts, &work):
        return NO_THREADS
    return NO_MEMORY if work.lacks_memory else DONE
