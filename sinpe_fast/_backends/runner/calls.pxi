# Read a call's arguments. Its form goes into a key, and the values stay where they are.

from cpython.bytes cimport PyBytes_FromStringAndSize
from cpython.unicode cimport PyUnicode_AsUTF8AndSize
from libc.stdlib cimport getenv
from libc.string cimport strlen

cdef enum Meaning:
    # The values that may differ from one repeat to the next. Each has a view.
    PLACES
    FREQUENCIES
    PHASES
    START
    MASK
    X_SCALE
    QUERIES
    KEYS
    WEIGHTS
    XS
    SECOND_X
    OUT
    SECOND_OUT
    VIEWS
    # A Rope counts only by its form, an encoding by its identity, and a setting by its value.
    ROPE
    ENCODING
    SETTING

#: The meaning of each parameter, by its name. Any other is a setting.
cdef dict MEANINGS = {
    "xs": XS, "out": OUT, "weights": WEIGHTS, "start": START, "mask": MASK, "x_scale": X_SCALE,
    "positions": PLACES, "points": PLACES, "by": PLACES, "queries": QUERIES, "keys": KEYS,
    "frequencies": FREQUENCIES, "phases": PHASES, "rope": ROPE, "encoding": ENCODING,
}

cdef enum:
    KEY_BYTES = 8192  # enough for a list of 256 explicit frequencies

cdef struct Key:
    Py_ssize_t size  # beyond KEY_BYTES if something did not fit
    char data[KEY_BYTES]

cdef struct Call:
    View views[<int>VIEWS]
    int count  # of xs
    bint has_tensors, needs_gradient
    int differentiable  # has a bit for each meaning whose tensor may need a gradient
    # The arguments keep these alive.
    PyObject* rope
    PyObject* out
    Key key


cdef inline void append(Key* key, const void* data, Py_ssize_t size) noexcept:
    if key.size + size <= KEY_BYTES:
        memcpy(key.data + key.size, data, size)
    key.size += size


cdef inline void append_word(Key* key, int64_t word) noexcept:
    append(key, &word, 8)


cdef inline void append_tag(Key* key, char tag) noexcept:
    append(key, &tag, 1)


cdef inline void append_text(Key* key, const char* text, Py_ssize_t size) noexcept:
    append_word(key, size)
    append(key, text, size)


cdef inline void append_variable(Key* key, const char* name) noexcept:
    cdef const char* value = getenv(name)
    if value == NULL:
        append_tag(key, b"N")
    else:
        append_tag(key, b"s")
        append_text(key, value, strlen(value))


cdef inline void append_form(Key* key, View* view, bint with_steps) noexcept:
    append_tag(key, view.holder)
    cdef int32_t kind = view.dtype << 8 | view.ndim
    append(key, &kind, 4)
    append(key, view.shape, view.ndim * sizeof(Py_ssize_t))
    if with_steps:
        append(key, view.steps, view.ndim * sizeof(Py_ssize_t))


cdef bint read_view(Call* call, Meaning meaning, value, list held) except -1:
    """View an array, a tensor or a number. `held` keeps a tensor's memory alive during the call."""
    cdef View* view = &call.views[<int>meaning]
    if view.holder != ABSENT:  # as with both positions and points
        return False
    view.needs_gradient = False
    kind = type(value)
    if kind is ARRAY_TYPE:
        if not view_array(view, value) or (meaning >= OUT and not cnp.PyArray_ISWRITEABLE(value)):
            return False
    elif torch is not None and (kind is torch.tensor_type or kind is torch.parameter_type):
        if not call.has_tensors and torch.is_observed():
            return False
        call.has_tensors = True
        storage = torch.view(view, value)
        if storage is None or (view.needs_gradient and not call.differentiable >> meaning & 1):
            return False
        call.needs_gradient |= view.needs_gradient
        held.append(storage)
    elif meaning <= MASK and (kind is list or kind is tuple or kind is range):
        copy = view_sequence(view, value)
        if copy is None:
            return False
        held.append(copy)
    elif not view_number(view, value):
        return False
    append_form(&call.key, view, meaning >= WEIGHTS)  # Python's rules ignore the others' strides
    return view.ndim < MOST_AXES  # a result may have one more


cdef bint read_views(Call* call, Meaning meaning, tuple both, list held) except -1:
    """View the one or two arrays in a tuple."""
    cdef int i
    if not 1 <= len(both) <= 2:
        return False
    append_tag(&call.key, b"1" if len(both) == 1 else b"2")
    for i in range(len(both)):
        if not read_view(call, <Meaning>(meaning + i), both[i], held):
            return False
    return True


cdef bint append_setting(Key* key, value, list objects, int depth=2) except -1:
    """Append a setting as it was given, so that False, 0, 0.0 and -0.0 all differ.

    It may hold `depth` levels of lists, as the keywords of a convention do with their frequencies.
    """
    cdef Py_ssize_t size
    cdef const char* text
    kind = type(value)
    if kind is bool:
        append_tag(key, b"T" if value is True else b"F")
    elif kind is str:
        try:
            text = PyUnicode_AsUTF8AndSize(value, &size)
        except UnicodeError:
            return False
        append_tag(key, b"s")
        append_text(key, text, size)
    elif kind is tuple or kind is list:
        append_tag(key, b"[" if kind is list else b"(")
        for item in value:
            if not depth or key.size > KEY_BYTES:
                return False
            if item is None:
                append_tag(key, b"N")
            elif not append_setting(key, item, objects, depth - 1):
                return False
        append_tag(key, b"]")
    elif not append_numbers(key, value):
        is_dtype = isinstance(value, type) or isinstance(value, DTYPE_TYPE)
        if not (is_dtype or (torch is not None and kind in torch.setting_types)):
            return False
        append_tag(key, b"o")
        append_word(key, <uintptr_t><PyObject*>kind)
        objects.append(value)
    return True


cdef bint append_numbers(Key* key, value) except -1:
    """Append the contents of a number, or of a vector, which may since have been edited."""
    cdef View view
    if type(value) is ARRAY_TYPE:
        if not view_array(&view, value) or view.number == UNREADABLE or not is_contiguous(&view):
            return False
    elif not view_number(&view, value):
        return False
    append_form(key, &view, False)
    append(key, view.data, min(size_of(&view), KEY_BYTES + 1) * view.item_bytes)
    return True


cdef object read_call(Call* call, Meaning* meanings, tuple arguments, list held):
    """Return the key of a call's form, or None if the runner cannot read one of its arguments.

    `call.key` must already say which function this is.
    """
    cdef list objects = []  # the parts of the key that are not bytes
    cdef int i
    cdef Meaning meaning
    cdef bint is_read
    cdef bytes form
    for i in range(<int>VIEWS):
        call.views[i].holder = ABSENT
    call.count, call.needs_gradient, call.rope, call.out = 0, False, NULL, NULL
    append_variable(&call.key, "SINPE_BACKEND")

    for i in range(len(arguments)):
        value, meaning, is_read = arguments[i], meanings[i], True
        if value is None:
            append_tag(&call.key, b"N")
        elif meaning == SETTING:
            is_read = append_setting(&call.key, value, objects)
        elif meaning == ROPE:
            call.rope, form = <PyObject*>value, value._form
            append_text(&call.key, form, len(form))
        elif meaning == ENCODING:
            objects.append(value)
        elif meaning == XS:
            call.count, is_read = len(value), read_views(call, XS, value, held)
        elif meaning == OUT:
            call.out = <PyObject*>value
            if type(value) is tuple or type(value) is list:
                held.append(tuple(value))  # another thread could change a list
                call.out, is_read = <PyObject*>held[-1], read_views(call, OUT, held[-1], held)
            else:
                is_read = read_view(call, OUT, value, held)
        else:
            is_read = read_view(call, meaning, value, held)
        if not is_read:
            return None

    # Slices of one fused projection interleave. Whether they touch depends on their distance too.
    cdef View* outs = &call.views[<int>OUT]
    if outs[1].holder != ABSENT and may_overlap(&outs[0], &outs[1]):
        append_word(&call.key, outs[1].data - outs[0].data)
    if call.key.size > KEY_BYTES:
        return None
    form = PyBytes_FromStringAndSize(call.key.data, call.key.size)
    return (form, *objects) if objects else form
