# Repeat a call that returns rows of a table, such as `table`, `encode` or `Rope.tables`.


cdef class FillRepeat(Repeat):
    cdef tuple results
    cdef Grid grid
    cdef bint by_recurrence

    def __cinit__(self, record):
        self.results = tuple([Result(*result) for result in record.results])
        self.grid, self.by_recurrence = read_grid(record.grid), record.by_recurrence
        self.table, self.rotation = record.source

    cdef object run(self, Call* call, Scratch* scratch):
        cdef Tokens tokens
        cdef Table sinusoid
        cdef Result result = self.results[0]
        cdef View* out = &call.views[<int>OUT]
        table = self.table_of(call)
        if (
            table is None or not locate(&tokens, call, &self.grid, scratch)
            or not read_table(&sinusoid, table, &tokens, &self.grid)
            or sinusoid.dim != len(self.results) * result.shape[result.ndim - 1]
        ):
            return None
        first = take_result(result, call, 0)
        if first is None or not is_contiguous(out):
            return None
        if len(self.results) == 2:
            second = take_result(self.results[1], call, 1)
            if second is None or not self.fill_halves(out, &sinusoid, &tokens, scratch):
                return None
            return first, second
        cdef Rows rows = Rows(out.data, result.element, self.by_recurrence)
        compute(self.kernels, &sinusoid, &tokens, rows, scratch)
        mark_written(call, 0, first)
        return first

    cdef bint fill_halves(
        self, View* outs, Table* sinusoid, Tokens* tokens, Scratch* scratch
    ) except -1:
        cdef int element = (<Result>self.results[0]).element, half
        cdef int working = FLOAT64 if element == FLOAT64 else FLOAT32
        cdef Py_ssize_t i, pairs = sinusoid.dim // 2, size = pairs * bytes_of(working)
        cdef char* rows = <char*>take(scratch, 2 * size * tokens.count)
        if rows == NULL:
            return False
        compute(self.kernels, sinusoid, tokens, Rows(rows, working, self.by_recurrence), scratch)
        for i in range(tokens.count):
            for half in range(2):
                target = outs[half].data + i * pairs * outs[half].item_bytes
                source = rows + (2 * i + half) * size
                if is_half(element):
                    self.kernels.store_half(target, <float*>source, pairs, element, True)
                else:
                    memcpy(target, source, size)
        return True
