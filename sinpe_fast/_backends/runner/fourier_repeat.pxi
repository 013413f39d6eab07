# Repeat a call of `fourier`. Its frequencies and phases are values, and may be new each time.


cdef double* read_numbers(
    View* view, int ndim, Py_ssize_t* shape, Py_ssize_t count, Scratch* scratch
) noexcept nogil:
    """Return `count` doubles in a shape, or NULL. Python refuses an integer that would round."""
    cdef double* values = <double*>take(scratch, 8 * count)
    cdef Py_ssize_t i
    if values == NULL:
        return NULL
    if view.holder == ABSENT:
        memset(values, 0, 8 * count)
        return values
    if not read_values(values, view, ndim, shape):
        return NULL
    for i in range(count if view.number == INT64 else 0):
        if values[i] == INFINITY:
            return NULL
    return values


cdef class FourierRepeat(Repeat):
    cdef Result result
    cdef Fourier job
    cdef Py_ssize_t most_copied

    def __cinit__(self, record):
        cdef Encoding* rows = &self.job.rows
        self.result, self.most_copied = Result(*record.result), record.most_copied
        rows.element, rows.item_bytes = self.result.element, self.result.item_bytes
        rows.rows, rows.width = 1, record.result.shape[-1]
        rows.row_bytes = rows.width * rows.item_bytes
        for length in record.result.shape[:-1]:
            rows.rows *= length
        self.job.axes, self.job.bands = record.axes, record.bands
        self.job.layout = read_layout(record.layout)
        self.set_threads(record.threads)

    cdef object run(self, Call* call, Scratch* scratch):
        cdef Fourier job = self.job
        cdef View* out = &call.views[<int>OUT]
        if self.needs_python or self.is_stale() or not self.read_inputs(&job, call, scratch):
            return None
        result = take_result(self.result, call, 0)
        if result is None or not is_contiguous(out):
            return None
        job.rows.out = out.data
        cdef Status status
        if self.team.threads > 1:
            note_borrowing()
        if self.team.threads == 1 and job.rows.rows * job.rows.width < BRIEF_VALUES:
            status = self.kernels.fourier(&job, self.team)
        else:
            with nogil:
                status = self.kernels.fourier(&job, self.team)
        check_status(status)
        mark_written(call, 0, result)
        return result

    cdef bint read_inputs(self, Fourier* job, Call* call, Scratch* scratch) noexcept:
        """The points stay where they are if the kernel can read them there."""
        cdef View* points = &call.views[<int>PLACES]
        cdef Py_ssize_t count = job.rows.rows * job.axes, angles = job.axes * job.bands
        cdef Py_ssize_t shape[2]
        if not points.ndim or size_of(points) != count:
            return False
        shape[0], shape[1] = job.axes, job.bands
        job.frequencies = read_numbers(&call.views[<int>FREQUENCIES], 2, shape, angles, scratch)
        job.phases = read_numbers(&call.views[<int>PHASES], 2, shape, angles, scratch)
        cdef bint is_real = points.number == SINGLE or points.number == DOUBLE
        cdef bint overlaps = call.out != NULL and may_overlap(points, &call.views[<int>OUT])
        if is_real and is_contiguous(points) and not overlaps:
            job.points, job.has_single_points = points.data, points.number == SINGLE
        elif count <= self.most_copied:
            job.points = <char*>read_numbers(points, points.ndim, points.shape, count, scratch)
            job.has_single_points = False
        else:
            return False
        return job.points != NULL and job.frequencies != NULL and job.phases != NULL
