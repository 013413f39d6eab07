# The sweeps of a module's call, from its tensors to new ones, in one call from Python.


cdef struct SweepPlan:
    int ndim, element, item_bytes
    bint stream
    int order[MOST_TENSOR_AXES]  # of the sweep over all axes but the last


cdef class TensorSweep:
    """Applies one table to tensors that fit a description.

    Each of `plans` is the order of a sweep, an element format, whether to stream, and a function
    that allocates the result, of which `wrap` makes a tensor. `loop` is the address of torch's
    parallel loop, or 0.
    """

    cdef Exchange exchange
    cdef bytes description
    cdef SweepPlan plans[MOST_TENSORS]
    cdef list allocators
    cdef object wrap
    cdef ParallelFor loop

    def __cinit__(
        self, Exchange exchange not None, bytes description not None, plans, wrap, uintptr_t loop
    ):
        cdef int i, a
        self.exchange, self.description = exchange, description
        self.allocators, self.wrap = [], wrap
        self.loop = <ParallelFor>loop
        for i, (order, element, stream, allocate) in enumerate(plans):
            self.plans[i].ndim = len(order) + 1
            self.plans[i].element, self.plans[i].stream = element, stream
            self.plans[i].item_bytes = bytes_of(element)
            for a, axis in enumerate(order):
                self.plans[i].order[a] = axis
            self.allocators.append(allocate)

    def run(self, tuple xs not None, table, rows, record, int parts, /):
        """Return the results, or None if these are not such tensors or `rows` does not fit them.

        The rows follow the axes of x as they are. `parts` is the number of the loop's threads to
        use, and the other arguments are those of the kernel.
        """
        cdef Operation operation = read_operation(record)
        cdef Description described
        cdef Sweep sweeps[MOST_TENSORS]
        cdef Axis axes[MOST_TENSORS][MOST_TENSOR_AXES]
        cdef int i, count = len(xs)
        if count != len(self.allocators):
            return None
        outs = [allocate() for allocate in self.allocators]

        if (
            not self.exchange.fill(&described, xs)
            or described.length * sizeof(int64_t) != <size_t>len(self.description)
            or memcmp(described.words, <char*>self.description, len(self.description))
        ):
            return None
        cdef int64_t* words = described.words
        cdef SweepPlan* plan
        storages = []  # keeps the memory alive if another thread replaces a tensor's storage
        for i in range(count):
            plan = &self.plans[i]
            storages.append(checked_storage(xs[i], described.span[i], plan.item_bytes))
            if storages[i] is None:
                return None
            sweeps[i] = new_sweep(
                operation, plan.element, fields(outs[i]), described.data[i], fields(table),
                fields(rows), axes[i],
            )
            if not add_axes(&sweeps[i], plan, words + 2, fields(outs[i]), fields(rows)):
                return None
            settle(&sweeps[i], plan.stream)
            words += 2 + 2 * plan.ndim

        sweep_together(sweeps, count, self.loop, parts)
        return tuple([self.wrap(out) for out in outs])


cdef bint add_axes(
    Sweep* sweep, SweepPlan* plan, int64_t* shape, PyArrayObject* out, PyArrayObject* rows
) noexcept:
    """Add x's axes to the sweep, and return whether `rows` fits. `shape` ends with x's strides."""
    cdef int a, axis
    if PyArray_NDIM(rows) != plan.ndim - 1:
        return False
    for a in range(plan.ndim - 1):
        axis = plan.order[a]
        if PyArray_DIM(rows, axis) != 1 and PyArray_DIM(rows, axis) != shape[axis]:
            return False
        add_axis(sweep, out, shape[plan.ndim + axis], rows, axis)
    return True
