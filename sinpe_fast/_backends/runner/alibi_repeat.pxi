# Repeat a call of `alibi`.


cdef class AlibiRepeat(Repeat):
    cdef Alibi bias
    cdef object dtype
    cdef Py_ssize_t most_values, thread_values

    def __cinit__(self, record):
        cdef cnp.ndarray slopes = record.slopes
        self.bias.slopes, self.bias.heads = <double*>cnp.PyArray_DATA(slopes), len(slopes)
        self.bias.element, self.bias.causal = record.result.element, record.causal
        self.dtype = record.result.dtype
        self.most_values, self.thread_values = record.most_values, record.thread_values
        self.set_threads(record.threads)

    cdef object run(self, Call* call, Scratch* scratch):
        cdef View* out = &call.views[<int>OUT]
        cdef double queries = read_one(&call.views[<int>QUERIES]), keys = queries
        cdef Alibi bias = self.bias
        if call.views[<int>KEYS].holder != ABSENT:
            keys = read_one(&call.views[<int>KEYS])
        if not (1 <= queries <= keys and bias.heads * queries * keys <= self.most_values):
            return None
        bias.queries, bias.keys = <Py_ssize_t>queries, <Py_ssize_t>keys
        cdef Py_ssize_t values = bias.heads * bias.queries * bias.keys
        cdef Team team = Team(self.team.loop, max(values // self.thread_values, 1))
        if team.threads > 1 and (self.needs_python or self.is_stale()):
            return None
        team.threads = min(team.threads, self.team.threads)

        shape = bias.heads, bias.queries, bias.keys
        result = take_result(Result(shape, bias.element, self.dtype), call, 0)
        if result is None or not is_contiguous(out):
            return None
        bias.out = out.data
        cdef Status status
        if team.threads > 1:
            note_borrowing()
        if team.threads == 1 and values < BRIEF_VALUES:
            status = self.kernels.alibi(&bias, team)
        else:
            with nogil:
                status = self.kernels.alibi(&bias, team)
        check_status(status)
        mark_written(call, 0, result)
        return result
