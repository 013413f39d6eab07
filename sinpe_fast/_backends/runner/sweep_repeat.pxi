# Repeat a call on x, or on q and k, as _compute/running/apply.py makes it.

from libc.float cimport DBL_MAX, FLT_MAX

cdef struct Lookup:  # a table, and each token's row in it
    char* table
    Py_ssize_t* rows
    bint is_half  # otherwise the table is in the working type


cdef class SweepRepeat(Repeat):
    cdef tuple results
    cdef Grid grid
    cdef Operation operation
    cdef int working, weights_element
    cdef bint takes_half_weights
    cdef Py_ssize_t width, row_bytes, most_rows, most_kept_rows, call_values
    cdef int orders[2][MOST_AXES]
    cdef Py_ssize_t rows_steps[MOST_AXES]
    cdef object kept_kind

    def __cinit__(self, record):
        self.results = tuple([Result(*result) for result in record.results])
        self.grid = read_grid(record.grid)
        self.operation = adding(1.0) if record.pairing is None else rotating(record.pairing)
        self.table, self.rotation = record.source
        self.working = FLOAT64 if record.results[0].element == FLOAT64 else FLOAT32
        self.weights_element = record.weights_element or 0
        self.width, self.row_bytes = record.width, record.width * bytes_of(self.working)
        self.takes_half_weights = (
            self.kernels.adds_half_tables and self.width % 16 == 0 and is_half(self.weights_element)
            and self.weights_element == record.results[0].element
        )
        self.kept_kind, self.most_kept_rows, self.call_values = record.keeping
        self.most_rows = record.most_rows
        for i, order in enumerate(record.orders):
            for a, axis in enumerate(order):
                self.orders[i][a] = axis
        for a, step in enumerate(record.grid_steps):
            self.rows_steps[a] = step * sizeof(Py_ssize_t)
        self.set_threads(record.threads)

    cdef object run(self, Call* call, Scratch* scratch):
        cdef Operation operation = self.operation
        cdef Tokens tokens
        cdef Lookup lookup = Lookup(NULL, NULL, False)
        if self.needs_python or self.is_stale() or not self.can_sweep(call):
            return None
        if call.views[<int>X_SCALE].holder != ABSENT:
            operation.scale = read_one(&call.views[<int>X_SCALE])
            if not fabs(operation.scale) <= (DBL_MAX if self.working == FLOAT64 else FLT_MAX):
                return None
        if not locate(&tokens, call, &self.grid, scratch):
            return None
        if call.views[<int>WEIGHTS].holder != ABSENT:
            owner = self.look_up_weights(&lookup, call, &tokens, scratch)
        else:
            owner = self.look_up_sinusoid(&lookup, self.table_of(call), &tokens, scratch)
        if owner is None or lookup.rows == NULL:
            return None

        first = take_result(self.results[0], call, 0)
        second = first if call.count == 1 else take_result(self.results[1], call, 1)
        if first is None or second is None:
            return None
        self.sweep(call, operation, lookup)
        mark_written(call, 0, first)
        if call.count == 1:
            return (first,)
        mark_written(call, 1, second)
        return first, second

    cdef bint can_sweep(self, Call* call) noexcept:
        """Return whether each x fits, and no `out` overlaps an input other than its own x."""
        cdef View* xs = &call.views[<int>XS]
        cdef View* outs = &call.views[<int>OUT]
        cdef View* weights = &call.views[<int>WEIGHTS]
        cdef int i, j
        if call.count != len(self.results):
            return False
        for i in range(call.count):
            result = <Result>self.results[i]
            if not result.fits(&xs[i]) or (call.out != NULL and not result.fits(&outs[i])):
                return False
        for i in range(call.count if call.out != NULL else 0):
            if weights.holder != ABSENT and may_overlap(weights, &outs[i]):
                return False
            for j in range(0 if is_same(&xs[i], &outs[i]) else call.count):
                if may_overlap(&xs[i], &outs[j]):
                    return False
        return True

    # The next two return what keeps the look-up's table alive, or None to decline.

    cdef object look_up_sinusoid(self, Lookup* lookup, table, Tokens* tokens, Scratch* scratch):
        cdef Table sinusoid
        cdef Tokens needed
        cdef double extent = tokens.high + 1
        if table is None:
            return None
        if tokens.are_whole and 0 <= tokens.low and extent <= self.most_kept_rows:
            kept = find((table.identity, self.kept_kind))
            if kept is None:
                return None
            rows = kept.rows
            if rows is not None and extent <= cnp.PyArray_DIM(<cnp.ndarray?>rows, 0):
                lookup.table = cnp.PyArray_BYTES(rows)
                lookup.rows = rows_by_position(tokens, 0, scratch)
                return rows
            if kept.spent >= kept.due:  # Python will now keep more rows
                return None
            kept.spent += self.call_values + min(tokens.count, <Py_ssize_t>extent) * self.width

        if not read_table(&sinusoid, table, tokens, &self.grid) or sinusoid.dim != self.width:
            return None
        if not self.make_room(lookup, tokens, &needed, scratch):
            return None
        cdef Rows target = Rows(lookup.table, self.working, self.working != FLOAT64)
        compute(self.kernels, &sinusoid, &needed, target, scratch)
        return table

    cdef object look_up_weights(self, Lookup* lookup, Call* call, Tokens* tokens, Scratch* scratch):
        cdef View* weights = &call.views[<int>WEIGHTS]
        cdef Tokens needed
        cdef int axis = weights.ndim - 2
        cdef Py_ssize_t i, row
        if (
            axis < 0 or weights.shape[axis + 1] != self.width or not has_dense_rows(weights)
            or weights.item_bytes != bytes_of(self.weights_element)
            or not (tokens.are_whole and 0 <= tokens.low and tokens.high < weights.shape[axis])
        ):
            return None
        cdef View* x = &call.views[<int>XS]
        cdef bint in_place = call.out != NULL and call.views[<int>OUT].data == x.data
        cdef bint as_half = self.takes_half_weights and not in_place
        if (as_half or self.weights_element == self.working) and is_contiguous(weights):
            lookup[0] = Lookup(weights.data, rows_by_position(tokens, 0, scratch), as_half)
            return self
        if not self.make_room(lookup, tokens, &needed, scratch):
            return None
        for i in range(needed.count):
            row = <Py_ssize_t>(needed.low + i if needed.places == NULL else needed.places[i])
            source = weights.data + row * weights.steps[axis]
            self.convert(lookup.table + i * self.row_bytes, source)
        return self

    cdef bint make_room(
        self, Lookup* lookup, Tokens* tokens, Tokens* needed, Scratch* scratch
    ) noexcept:
        """Give the look-up a table for the `needed` places, which the caller must fill."""
        lookup.rows = fewest_rows(tokens, needed, scratch)
        if needed.count > self.most_rows:
            return False
        lookup.table = <char*>take(scratch, needed.count * self.row_bytes)
        return lookup.table != NULL

    cdef void convert(self, char* out, char* row) noexcept:
        """Copy a row of the weights into the working type."""
        cdef Py_ssize_t k
        cdef float single
        if self.weights_element == self.working:
            memcpy(out, row, self.row_bytes)
        elif self.weights_element == FLOAT64:
            for k in range(self.width):
                (<float*>out)[k] = <float>(<double*>row)[k]
        elif self.weights_element == FLOAT32:
            for k in range(self.width):
                (<double*>out)[k] = (<float*>row)[k]
        elif self.working == FLOAT32:
            self.kernels.load_half(<float*>out, row, self.width, self.weights_element)
        else:
            for k in range(self.width):
                self.kernels.load_half(&single, row + 2 * k, 1, self.weights_element)
                (<double*>out)[k] = single

    cdef int sweep(self, Call* call, Operation operation, Lookup lookup) except -1:
        cdef Sweep sweeps[2]
        cdef Axis axes[2][MOST_AXES]
        cdef Py_ssize_t values = 0
        cdef int i, a, axis
        for i in range(call.count):
            sweep, x, out = &sweeps[i], &call.views[<int>XS + i], &call.views[<int>OUT + i]
            sweep.operation, sweep.element = operation, (<Result>self.results[i]).element
            sweep.out, sweep.x, sweep.stream = out.data, x.data, False
            sweep.table, sweep.rows, sweep.width = lookup.table, <char*>lookup.rows, self.width
            sweep.has_half_table = lookup.is_half
            sweep.channels = sweep.values = x.shape[x.ndim - 1]
            sweep.channel_step, sweep.axes, sweep.count = x.steps[x.ndim - 1], axes[i], 0
            for a in range(x.ndim - 1):
                axis = self.orders[i][a]
                rows_step = self.rows_steps[axis]
                add_axis(sweep, x.shape[axis], out.steps[axis], x.steps[axis], rows_step)
            values += sweep.values
        cdef Status status
        if self.team.threads > 1:
            note_borrowing()
        elif values < BRIEF_VALUES:
            return check_status(self.kernels.sweep(sweeps, call.count, self.team))
        with nogil:
            status = self.kernels.sweep(sweeps, call.count, self.team)
        return check_status(status)
