# The runner's side of one Python function: key, repeat, check the values, allocate, run.

cdef enum:
    MOST_PARAMETERS = 24

cdef dict REPEATS = {
    repeats.SweepRepeat: SweepRepeat,
    repeats.FillRepeat: FillRepeat,
    repeats.FourierRepeat: FourierRepeat,
    repeats.AlibiRepeat: AlibiRepeat,
}


def compile_repeat(record):
    """Return the C form of a record in repeats.py."""
    return REPEATS[type(record)](record)


cdef class Entry:
    """The C half of `Entry` in _compute/running/entry.py, which explains the arguments."""

    cdef Meaning meanings[MOST_PARAMETERS]
    cdef Py_ssize_t parameters, serial
    cdef object in_python, with_gradient
    cdef bint is_torch, follows_float_mode
    cdef int differentiable

    def __cinit__(self, Py_ssize_t serial, names, in_python, options):
        if len(names) > MOST_PARAMETERS:
            raise ValueError(f"the runner takes up to {MOST_PARAMETERS} parameters, got {names}")
        self.serial, self.parameters, self.in_python = serial, len(names), in_python
        for i, name in enumerate(names):
            self.meanings[i] = MEANINGS.get(name, SETTING)
        self.is_torch, self.with_gradient = options.is_torch, options.with_gradient
        self.follows_float_mode = options.follows_float_mode
        for name in options.differentiable if self.with_gradient else ():
            self.differentiable |= (3 if name == "xs" else 1) << MEANINGS[name]  # xs has two views

    def run(self, *arguments):
        """Return the function's result: from C if this is a repeat, and otherwise from Python."""
        cdef Call call
        cdef list held = []
        key = self.read(&call, arguments, held)
        filed = None if key is None else find(key)
        result = None if filed is None else self.repeat(<Repeat?>(<tuple?>filed)[0], &call)
        if result is None:
            return self.in_python(*arguments)
        return self.with_gradient(result, *arguments) if call.needs_gradient else result

    def unknown_key(self, tuple arguments not None, /):
        """Return the key under which to file a repeat, or None if that would gain nothing."""
        cdef Call call
        key = self.read(&call, arguments, [])
        filed = None if key is None else find(key)
        return key if filed is None or (<Repeat?>(<tuple?>filed)[0]).is_stale() else None

    cdef object read(self, Call* call, tuple arguments, list held):
        if len(arguments) != self.parameters:
            return None
        if self.is_torch and (torch is None or torch.is_observed()):
            return None
        call.has_tensors, call.differentiable, call.key.size = self.is_torch, self.differentiable, 0
        append_word(&call.key, self.serial)
        return read_call(call, self.meanings, arguments, held)

    cdef object repeat(self, Repeat repeat, Call* call):
        """Run a repeat in the default floating-point mode."""
        cdef Scratch scratch
        cdef fenv_t callers_mode
        cdef bint switches = not has_default_floats()
        scratch.used = scratch.blocks = 0
        if switches:
            if self.follows_float_mode:
                return None
            fegetenv(&callers_mode)
            fesetenv(FE_DFL_ENV)
        try:
            return None if switches and not has_default_floats() else repeat.run(call, &scratch)
        finally:
            release(&scratch)
            if switches:
                fesetenv(&callers_mode)
